"""`deltasweep.train`"""

import os
import shlex
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.api.arguments import arguments_of, jobs_from
from deltasweep.api.model import warn_of
from deltasweep.api.result import Result
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.data.columns.census import is_among
from deltasweep.data.loading import read_training_table
from deltasweep.data.reading.grid import plain_name
from deltasweep.data.reading.table import table_of
from deltasweep.errors import UserError, redact
from deltasweep.executors import executor_for
from deltasweep.settings import DataSettings
from deltasweep.study.listener import Listener
from deltasweep.study.loading import Tables
from deltasweep.study.pipeline import run_study
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import now
from deltasweep.tracking.listener import Caller
from deltasweep.tracking.tracked import track_study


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
    notices = _Notices()
    if isinstance(frame, pd.DataFrame):
        notices.texts += _numbered_categories(frame, jobs.listed[0].settings.data)
    if track:
        command = redact(shlex.join(["deltasweep", "train", *(["-m"] if sweep else []), *arguments]))
        resume_with = 'Resume with the setting "tracking.resume": "{}"'.format
        caller = Caller(command, now(), notices.notice, notices.notice, resume_with, from_frame=is_frame)
        with BackgroundStore(jobs.tracking) as store, executor_for(jobs) as executor:
            found, run_id, report, _, promotion = track_study(tables, jobs, executor, [notices], store, caller)
        if promotion and not promotion.moved:
            notices.notice(promotion.reason)
    elif jobs.tracking.register or jobs.tracking.resume:
        raise UserError("tracking.register and tracking.resume need MLflow. Set track=True.")
    else:
        with executor_for(jobs) as executor:
            found, run_id, report, promotion = run_study(tables, jobs, executor, [notices]), None, {}, None
    warn_of(notices.texts)
    return Result(found.ranking, found.findings, run_id=run_id, promotion=promotion, index=index, report=report)


class _Notices(Listener):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def notice(self, text: str) -> None:
        self.texts.append(text)

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        for data in splits:
            self.texts += data.notices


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
