"""The load stage: the dataset of each job, and what the checks decide about it. A file is read only once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from deltasweep.checks import checks_of, sentence, sentences
from deltasweep.data import loading
from deltasweep.data.dataset import Dataset
from deltasweep.data.reading.table import Table
from deltasweep.data.two_files import with_test_file
from deltasweep.errors import Stopped, UserError
from deltasweep.findings import Keys, Severity
from deltasweep.settings import DataSettings, Settings
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import Listener, announce

Tables = Callable[[DataSettings], Table]  # reads a file, or takes the user's DataFrame

# These keys say what the cells mean, not how the file is read.
_ABOUT_MEANING: dict[str, Any] = dict.fromkeys(
    ("positive", "drop", "keep", "categorical", "missing", "not_missing", "derive"), ()
) | {"where": None}


class Loaded(NamedTuple):
    dataset: Dataset
    decided: Keys  # what the checks set, and the value of each `auto`


Datasets = dict[Settings, Loaded]  # by `table_settings`
Reader = Callable[[Table, Settings], Dataset]


def table_settings(settings: Settings) -> Settings:
    """All that may decide how a table is read and split. The seed does not."""
    return Settings(data=settings.data, split=replace(settings.split, seed=None))


def load(tables: Tables, jobs: Jobs, listeners: Sequence[Listener], as_stored: Reader | None = None) -> Datasets:
    """`as_stored` reads a table as the model of a warm start does."""
    announce(listeners, "Reading the table")
    read = cache(tables)
    keys = dict.fromkeys(table_settings(job.settings) for job in jobs.listed)
    return {key: checked(read(replace(key.data, **_ABOUT_MEANING)), key, as_stored) for key in keys}


def checked(table: Table, settings: Settings, as_stored: Reader | None = None) -> Loaded:
    """Each check sees the table as those before it have left it: where one acts, the table is read again."""

    def read() -> Dataset:
        return (as_stored or _dataset_in)(table, replace(settings, split=settings.split.without_auto))

    given, dataset, findings = settings.flat(), read(), []
    for check in checks_of("table", dataset.target.kind):
        before = settings
        for finding in list(check(dataset, settings)):
            if finding.severity is Severity.STOP:
                if not as_stored:
                    raise Stopped(sentence(finding, cells=True), finding.fix, finding.undo)
                finding = replace(finding, severity=Severity.WARNING)  # the first model has settled it
            if finding.severity is Severity.ACTED:
                if as_stored and any(key.startswith("data.") for key in finding.fix):
                    continue  # the stored model has its columns already
                settings = settings.with_keys(finding.fix)
            findings.append(finding)
        if settings != before:
            dataset = read()

    settings = replace(settings, split=settings.split.without_auto)
    dataset = replace(dataset, findings=findings + dataset.findings)
    if settings.split.test_path:
        dataset = with_test_file(dataset, settings.split.test_path, settings.data, settings.split.group)
    return Loaded(dataset, {key: value for key, value in settings.flat().items() if value != given[key]})


def _dataset_in(table: Table, settings: Settings) -> Dataset:
    try:
        return loading.load(table, settings.data, settings.split.group, settings.split.time)
    except loading.NothingToLearnFrom as error:
        raise UserError(" ".join([str(error), *sentences(error.findings, cells=True)])) from None
