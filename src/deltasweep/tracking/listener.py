"""Logs a study to MLflow as one run. sweep_listener.py adds a child for each configuration."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Lock

from deltasweep.candidates.leaderboard import Leaderboard
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.checks import table_summary
from deltasweep.data.writing import to_csv
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import Listener
from deltasweep.study.result import StudyResult
from deltasweep.study.winner import Winner
from deltasweep.tracking import contents, naming
from deltasweep.tracking.background import BackgroundStore, Writer
from deltasweep.tracking.calls import DESCRIPTION, FROM_FRAME, KIND, PREDICTIONS, REPORT, Begun, Outline, Record, now
from deltasweep.tracking.location import as_links, page_of_run
from deltasweep.training.fit import Curves
from deltasweep.training.loop import CURVE_SECONDS

PER_CALL = 8  # runs; few enough that Ctrl-C is answered promptly
_LIVE_POINTS = 20


@dataclass(frozen=True)
class Caller:
    """Who started the study."""

    command: str
    started: int
    notify: Callable[[str], None]
    warn: Callable[[str], None]
    resume_with: Callable[[str], str]  # says how to resume the sweep of that id
    from_frame: bool = False

    @property
    def data_tags(self) -> dict[str, str]:
        return {FROM_FRAME: "true"} if self.from_frame else {}


class MlflowListener(Listener):
    """Each thing is stored as soon as it is known, so that a later failure loses none of it."""

    def __init__(self, store: BackgroundStore, jobs: Jobs, caller: Caller) -> None:
        self._store, self._jobs, self._caller = store, jobs, caller
        self._begun: Future[Begun] | None = None
        self._model_uri: Future[str] | None = None
        self._splits: list[SplitDataset] = []
        self._description: list[str] = []
        self._live = Lock()  # curves come from any thread, and must not follow their trial's outcome
        self._last_epochs: dict[str, float] = {}  # logged so far, by the trial's key; infinite once it has ended

    @property
    def begun(self) -> Begun:
        assert self._begun, "the study has not been planned"
        return self._begun.result()

    @property
    def model_uri(self) -> str | None:
        return self._model_uri.result() if self._model_uri else None

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        self._splits = list(splits)
        datasets = {data.dataset.digest: data.dataset for data in splits}
        summaries = [table_summary(dataset) for dataset in datasets.values()]
        record = self._opening_record(trials)
        record.started = self._caller.started
        record.tags |= {"command": self._caller.command} | self._caller.data_tags | naming.tags(trials)
        record.tags |= {name: min(values) for name, values in hashes_among(trials).items() if len(values) == 1}
        if (start := splits[0].start) and start.run:
            record.tags["start_run_id"] = start.run[1]
        record.files["data.json"] = json.dumps(summaries if summaries[1:] else summaries[0], indent=2).encode()
        self._begun = self._store.send(Writer.begin, record, summaries, self._outline(trials))

    def recall(self, trials: Sequence[Trial]) -> list[Trial]:
        return []  # only a sweep is resumed

    def progressed(self, trials: float) -> None:
        self._store.check()  # a store that has failed ends a long training at once

    def curves_grew(self, curves: dict[Trial, Curves]) -> None:
        if self._store.is_behind:  # the next curves have these epochs too
            return
        with self._live:
            records = {trial: self._growth(trial, its_curves) for trial, its_curves in curves.items()}
            self._write({trial: record for trial, record in records.items() if record})

    def trained(self, trials: Sequence[Trial]) -> None:
        with self._live:
            begun = self._last_epochs.keys() & {trial.key for trial in trials}
            self._last_epochs |= {trial.key: math.inf for trial in trials}
        for start in range(0, len(trials), PER_CALL):
            records = {trial: contents.record_of(trial) for trial in trials[start : start + PER_CALL]}
            for trial, record in records.items():
                record.replaces_metrics = trial.key in begun
            self._write(records)

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._store.send(Writer.amend, Record(tags={"failure": cause}, metrics=metrics))
        self._store.send(Writer.end, "FAILED").result()

    def evaluated(self, result: StudyResult) -> None:
        record = self._closing_record(result)
        record.files[PREDICTIONS] = to_csv(result.predictions)
        self._description = [as_links(self._pages(result)), *self._about_the_study(result)]
        if not result.has_one_winner:
            self._store.send(Writer.amend, record)
            return
        (winner,) = result.winners
        record.tags["verdict"] = winner.sentences.all()[0]
        record.metrics = contents.ranking_first(winner.metrics, winner.candidate)
        record.model_name = naming.model_name(winner.candidate)
        record.model_description = "\n\n".join([as_links({"Report": self._report}), *naming.about_the_model(winner)])
        self._model_uri = self._store.send(Writer.deliver, record)
        self._description += [*self._model_card(winner, self.begun.run_id), *naming.rest_of_the_verdict(winner)]

    def finish(self, record: Record, news: str = "") -> None:
        """`news` stands in the description right after the links."""
        links, *paragraphs = self._description
        record.tags[DESCRIPTION] = "\n\n".join(filter(None, [links, naming.as_markdown(news), *paragraphs]))
        self._store.send(Writer.amend, record)
        self._store.send(Writer.end, "FINISHED").result()

    def links(self) -> dict[str, str]:
        return {"Run": self._store.location.link(page_of_run(self.begun.experiment_id, self.begun.run_id))}

    def resumable_id(self) -> str | None:
        """The run id with which an unfinished study can be taken up again."""
        return None

    def _growth(self, trial: Trial, curves: Curves) -> Record | None:
        """A few of the epochs that are not logged yet, the newest among them."""
        last, newest = self._last_epochs.get(trial.key, -1), len(curves["train_cost"]) - 1
        if newest <= last:
            return None
        self._last_epochs[trial.key] = newest
        record = Record(status="RUNNING", started=now() - int(1000 * CURVE_SECONDS))
        for name, curve in curves.items():
            points = contents.thinned(curve, min(_LIVE_POINTS, self._jobs.tracking.curve_points))
            record.curves[name] = {epoch: value for epoch, value in points.items() if epoch > last}
        if last < 0:
            record.params, record.files = contents.params_of(trial.job), contents.config_file(trial.job)
        return record

    def _write(self, records: Mapping[Trial, Record]) -> None:
        for record in records.values():
            self._store.send(Writer.amend, record)

    @property
    def _report(self) -> str:
        return page_of_run(self.begun.experiment_id, self.begun.run_id, REPORT)

    def _model_card(self, winner: Winner, run_id: str) -> list[str]:
        return [*naming.about_the_model(winner), self._store.location.how_to_use(f"runs:/{run_id}/model")]

    def _pages(self, result: StudyResult) -> dict[str, str]:
        start = self._splits[0].start
        return {"Report": self._report} | ({"Started from": page_of_run(*start.run)} if start and start.run else {})

    def _about_the_study(self, result: StudyResult) -> list[str]:
        return []

    def _opening_record(self, trials: Sequence[Trial]) -> Record:
        (trial,) = trials
        params, files = contents.params_of(trial.job), contents.config_file(trial.job)
        return Record(naming.run_name(trial), {KIND: "run"}, params, files=files)

    def _closing_record(self, result: StudyResult) -> Record:
        return contents.described(result.model, result.winners[0].training_rows) if result.has_one_winner else Record()

    def _outline(self, trials: Sequence[Trial]) -> Outline:
        return Outline({}, None, cohorts=1)


def hashes_among(trials: Sequence[Trial]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for trial in trials:
        for name, value in trial.hashes.items():
            found.setdefault(name, set()).add(value)
    return found
