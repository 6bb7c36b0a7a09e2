"""The load stage: the dataset of each job. A file is read once, however many jobs use it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from deltasweep.checks import checked, sentences
from deltasweep.data import loading
from deltasweep.data.dataset import Dataset
from deltasweep.data.reading.table import Table
from deltasweep.data.two_files import with_test_file
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings, Settings
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import Listener, announce

Tables = Callable[[DataSettings], Table]  # reads a file, or takes the user's DataFrame

# These keys say what the cells mean, not how the file is read.
_ABOUT_MEANING: dict[str, Any] = dict.fromkeys(
    ("positive", "drop", "keep", "categorical", "missing", "not_missing"), ()
)


class DatasetKey(NamedTuple):
    data: DataSettings
    group: str | None
    time: str | None
    test_path: str | None


Datasets = dict[DatasetKey, Dataset]


def checked_dataset(table: Table, key: DatasetKey) -> Dataset:
    try:
        return checked(loading.load(table, key.data, key.group, key.time))
    except loading.NothingToLearnFrom as error:
        raise UserError(" ".join([str(error), *sentences(error.findings, cells=True)])) from None


def load(
    tables: Tables,
    jobs: Jobs,
    listeners: Sequence[Listener],
    dataset_in: Callable[[Table, DatasetKey], Dataset] = checked_dataset,
) -> Datasets:
    announce(listeners, "Reading the table")
    read = cache(tables)
    datasets: Datasets = {}
    for key in dict.fromkeys(dataset_key(job.settings) for job in jobs.listed):
        table = read(replace(key.data, **_ABOUT_MEANING))
        datasets[key] = dataset_in(table, key)
        if key.test_path:
            datasets[key] = with_test_file(datasets[key], key.test_path, key.data, key.group)
    return datasets


def dataset_key(settings: Settings) -> DatasetKey:
    return DatasetKey(settings.data, settings.split.group, settings.split.time, settings.split.test_path)
