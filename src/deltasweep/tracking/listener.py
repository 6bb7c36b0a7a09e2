"""Logs a study to MLflow as one run. sweep_listener.py adds a child for each configuration."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.data.writing import to_csv
from deltasweep.settings.jobs import Jobs
from deltasweep.study.leaderboard import Leaderboard
from deltasweep.study.listener import Listener
from deltasweep.study.result import StudyResult
from deltasweep.tracking import contents, naming
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import FROM_FRAME, KIND, TRAINING_ROWS, Begun, Outline, Record, Writer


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

    @property
    def begun(self) -> Begun:
        assert self._begun, "the study has not been planned"
        return self._begun.result()

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        self._splits = list(splits)
        datasets = {data.dataset.digest: data.dataset for data in splits}
        summaries = [dataset.summary() for dataset in datasets.values()]
        record = self._opening_record(trials)
        record.started = self._caller.started
        record.tags |= {"command": self._caller.command} | self._caller.data_tags
        if len(datasets) == 1:
            record.tags["data_hash"] = summaries[0]["hash"]
        record.files["data.json"] = json.dumps(summaries if summaries[1:] else summaries[0], indent=2).encode()
        self._begun = self._store.send(Writer.begin, record, summaries, self._outline(trials))

    def recall(self, trials: Sequence[Trial]) -> list[Trial]:
        return []  # only a sweep is resumed

    def progressed(self, trials: float) -> None:
        self._store.check()  # a store that has failed ends a long training at once

    def trained(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            self._store.send(Writer.amend_top, contents.record_of(trial))

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._store.send(Writer.amend_top, Record(tags={"failure": cause}, metrics=metrics))
        self._store.send(Writer.end, "FAILED").result()

    def evaluated(self, result: StudyResult) -> None:
        record = contents.described(result.model) if result.has_one_winner else Record()
        record.files["predictions.csv"] = to_csv(result.predictions)
        record.tags["mlflow.note.content"] = naming.description(
            result.findings, self._links_within_the_ui(), is_sweep=self._jobs.is_sweep
        )
        for data in result.ranking.splits if self._jobs.is_sweep else ():  # for the children's models
            record.files[f"training_rows/{self._cohort(data)}.npy"] = contents.npy(data.training_rows())
        if not result.has_one_winner:
            self._store.send(Writer.amend_top, record)
            return
        (findings,) = result.findings
        record.files[TRAINING_ROWS] = contents.npy(findings.training_rows)
        record.tags["verdict"] = findings.sentences.all()[0]
        record.metrics = findings.metrics
        record.model_name = naming.model_name(findings.winner)
        self._model_uri = self._store.send(Writer.deliver, record)

    def finish(self, report: dict[str, bytes]) -> None:
        self._store.send(Writer.amend_top, Record(files=report))
        self._store.send(Writer.end, "FINISHED").result()

    def links(self) -> dict[str, str]:
        model = {"Model": self._model_uri.result()} if self._model_uri else {}
        return model | {"Run": self._store.location.link(self.begun.experiment_id, self.begun.run_id)}

    def resumable_id(self) -> str | None:
        """The run id with which an unfinished study can be taken up again."""
        return None

    def _links_within_the_ui(self) -> dict[str, str]:
        return {"Report": f"#/experiments/{self.begun.experiment_id}/runs/{self.begun.run_id}/artifacts/report.html"}

    def _cohort(self, data: SplitDataset) -> int:
        return self._splits.index(data) + 1

    def _opening_record(self, trials: Sequence[Trial]) -> Record:
        (trial,) = trials
        params, files = contents.params_of(trial.job), contents.config_file(trial.job)
        return Record(naming.run_name(trial), {KIND: "run"}, params, files=files)

    def _outline(self, trials: Sequence[Trial]) -> Outline:
        return Outline({}, None, cohorts=1)
