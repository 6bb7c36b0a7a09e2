"""The load stage: the dataset of each job. A file is read once, however many jobs use it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from deltasweep.data import dataset
from deltasweep.data.dataset import Dataset
from deltasweep.data.reading.table import Table
from deltasweep.jobs import Jobs
from deltasweep.settings import DataSettings, Settings
from deltasweep.study.listener import Listener, announce

Tables = Callable[[DataSettings], Table]  # reads a file, or takes the user's DataFrame
Datasets = dict[tuple[DataSettings, str | None], Dataset]


def load(tables: Tables, jobs: Jobs, listeners: Sequence[Listener]) -> Datasets:
    announce(listeners, "Reading the table")
    read = cache(tables)
    datasets: Datasets = {}
    for data, group in dict.fromkeys(dataset_key(job.settings) for job in jobs.listed):
        # These keys say what the cells mean, not how the file is read.
        table = read(replace(data, positive=(), drop=(), keep=(), categorical=(), missing=()))
        datasets[data, group] = dataset.load(table, data, group)
    return datasets


def dataset_key(settings: Settings) -> tuple[DataSettings, str | None]:
    return settings.data, settings.split.group
