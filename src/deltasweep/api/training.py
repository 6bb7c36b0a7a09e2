"""`deltasweep.train`"""

import os
import shlex
from collections.abc import Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.api.arguments import arguments_of, jobs_from
from deltasweep.api.notices import NoticeListener, warn_of
from deltasweep.api.result import Result
from deltasweep.data.loading import read_training_table
from deltasweep.data.markers import is_among
from deltasweep.data.reading.frames import table_of
from deltasweep.data.reading.typed import plain_name
from deltasweep.errors import UserError, redact
from deltasweep.executors import executor_for
from deltasweep.report.extra import report_or_notice
from deltasweep.settings import DataSettings
from deltasweep.settings.jobs import Jobs
from deltasweep.study.loading import Tables
from deltasweep.study.pipeline import run_study
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.listener import Caller
from deltasweep.tracking.records import now
from deltasweep.tracking.sweep_listener import mlflow_listener


def train(
    frame: pd.DataFrame | str | Path | None = None,
    target: Hashable | None = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    track: bool = True,
    config_dir: str | Path | None = None,
) -> Result:
    """Train, cross-validate and test, as `deltasweep train` does.

    frame: the table, or its path; None is the bundled heart table.
    target: the column to predict.
    preset: as `experiment=`, such as "tuned".
    settings: any config keys, such as {"split.group": "hospital"}.
    sweep: the values to try, as with -m, such as {"train.lr": [0.1, 0.3]} or {"train.lr": "interval(0.01,1)"}.
    track: whether to log to MLflow. With False, nothing is written.
    config_dir: a folder with your own presets or train.yaml.
    """
    is_frame = isinstance(frame, pd.DataFrame)
    if not (is_frame or frame is None or isinstance(frame, str | os.PathLike)):
        raise UserError(f"The table must be a pandas DataFrame or a path, not a {type(frame).__name__}.")
    if not isinstance(target, Hashable):
        raise UserError("target is the name of a column. Add your labels to the frame, or use TableClassifier.")
    if is_frame and "data.path" in {*(settings or ()), *(sweep or ())}:
        raise UserError("The table is given both as a DataFrame and by data.path. Leave one out.")
    column = None if target is None else plain_name(target)
    named = {"experiment": preset, "data.path": None if is_frame else frame, "data.target": column}
    given = {key: value for key, value in named.items() if value is not None}
    arguments = arguments_of(given | dict(settings or {}), sweep or {})
    jobs = jobs_from(arguments, is_sweep=bool(sweep), config_dir=config_dir)

    tables: Tables = partial(table_of, frame) if is_frame else read_training_table
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    listener = NoticeListener()
    if isinstance(frame, pd.DataFrame):
        listener.notices += _numbered_categories(frame, jobs.listed[0].settings.data)
    if track:
        command = ["deltasweep", "train", *(["-m"] if sweep else []), *arguments]
        caller = Caller(redact(shlex.join(command)), listener.notice, now(), from_frame=is_frame)
        result = _tracked(tables, jobs, listener, caller, index)
    else:
        result = _untracked(tables, jobs, listener, index)
    warn_of(listener.notices)
    return result


def _numbered_categories(frame: pd.DataFrame, settings: DataSettings) -> list[str]:
    """A frame is read as its saved file would be, and a file does not say that a column of codes is categorical."""
    names = [
        plain_name(name)
        for name, dtype in frame.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf" and len(dtype.categories) > 2
    ]
    return [
        f"Read the categories of {name!r} as numbers. If they are codes, name the column in data.categorical."
        for name in names
        if not is_among(name, (settings.target, *settings.categorical, *settings.drop))
    ]


def _untracked(tables: Tables, jobs: Jobs, listener: NoticeListener, index: pd.Index | None) -> Result:
    if jobs.tracking.register or jobs.tracking.resume:
        raise UserError("tracking.register and tracking.resume need MLflow. Set track=True.")
    with executor_for(jobs) as executor:
        found = run_study(tables, jobs, executor, [listener])
    return Result(found.ranking, found.findings, index=index)


def _tracked(tables: Tables, jobs: Jobs, listener: NoticeListener, caller: Caller, index: pd.Index | None) -> Result:
    with BackgroundStore(jobs.tracking) as store, executor_for(jobs) as executor:
        mlflow = mlflow_listener(store, jobs, caller)
        try:
            found = run_study(tables, jobs, executor, [listener, mlflow])
            report = report_or_notice(found, listener.notice, run_id=mlflow.begun.run_id)
            mlflow.finish(report)
        except BaseException as error:
            if run_id := mlflow.resumable_id():
                error.add_note(
                    f'Finished configurations are kept. Resume with the setting "tracking.resume": "{run_id}"'
                )
            raise
    return Result(found.ranking, found.findings, run_id=mlflow.begun.run_id, index=index, report=report)
