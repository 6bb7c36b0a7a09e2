"""`deltasweep.train`"""

import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from deltasweep.api.model import warn_of
from deltasweep.api.request import Request
from deltasweep.api.result import Result
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.start import Start
from deltasweep.candidates.trial import Trial
from deltasweep.errors import UserError, redact
from deltasweep.executors import executor_for
from deltasweep.findings import Finding, reasons_in
from deltasweep.study.listener import Listener
from deltasweep.study.pipeline import run_study
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import now
from deltasweep.tracking.listener import Caller
from deltasweep.tracking.tracked import find_start, track_study


def train(
    frame: Any = None,
    target: Hashable | list[str] | None = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    track: bool = True,
    config_dir: str | Path | None = None,
) -> Result:
    """Train, cross-validate and test, as `deltasweep train` does.

    frame: the table, as a data frame of pandas, Polars or Arrow, or its path; None is the bundled heart table.
    target: the column to predict.
    preset: as `experiment=`, such as "plain". None is "auto": "tuned" for your own table, unless you set the network.
    settings: any config keys, such as {"split.group": "hospital"}.
    sweep: the values to try, as with -m, such as {"train.lr": [0.1, 0.3]} or {"train.lr": "interval(0.01,1)"}.
    track: whether to log to MLflow. With False, nothing is written.
    config_dir: a folder with your own presets or train.yaml.
    """
    result, notices = _run(Request.of(frame, target, preset, settings, sweep, config_dir), track, is_sweep=bool(sweep))
    warn_of(notices)
    return result


def _run(
    request: Request, track: bool, *, is_sweep: bool = False, start: Start | None = None
) -> tuple[Result, list[Finding | str]]:
    """With what to warn of. `start` stands in for the model that `model.start` names."""
    jobs, tables = request.jobs, request.tables
    notices = _Notices([*request.findings()])
    if track:
        command = redact(shlex.join(["deltasweep", "train", *(["-m"] if is_sweep else []), *request.arguments]))
        resume_with = 'Resume with the setting "tracking.resume": "{}"'.format
        from_frame = request.frame is not None
        caller = Caller(command, now(), notices.all.append, notices.all.append, resume_with, from_frame=from_frame)
        with BackgroundStore(jobs.tracking) as store, executor_for(jobs) as executor:
            found, run_id, report, _, promotion, of_store = track_study(
                tables, jobs, executor, [notices], store, caller, start
            )
        if promotion and not promotion.moved:
            notices.all.append(promotion.reason)
    elif jobs.tracking.register or jobs.tracking.resume:
        raise UserError("tracking.register and tracking.resume need MLflow. Set track=True.")
    else:
        with executor_for(jobs) as executor:
            found = run_study(tables, jobs, executor, [notices], start=start or find_start(jobs))
        run_id, report, promotion, of_store = None, {}, None, []
    result = Result(
        found.ranking,
        found.winners,
        run_id=run_id,
        promotion=promotion,
        index=request.index,
        again=partial(_again, request.frame, track),
        report=report,
        store_findings=of_store,
    )
    return result, [*notices.all, *reasons_in(found.findings)]


def _again(frame: Any, track: bool, keys: Mapping[str, Any], start: Start) -> tuple[Result, list[Finding | str]]:
    return _run(Request.of(frame, None, "plain", keys, None, None), track, start=start)


@dataclass
class _Notices(Listener):
    all: list[Finding | str]

    def notice(self, text: str) -> None:
        self.all.append(text)

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        for data in splits:
            self.all += data.findings
