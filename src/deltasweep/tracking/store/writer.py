"""Writes one command's runs. `calls.Writer` says what each call means."""

from collections.abc import Sequence
from dataclasses import replace

from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import Writer
from deltasweep.tracking.location import Location
from deltasweep.tracking.records import (
    CURVES,
    KEY,
    KIND,
    OUT_OF_FOLD,
    RESULT,
    Begun,
    DataSummary,
    Outline,
    Record,
    StoredChild,
)
from deltasweep.tracking.store import models, resume
from deltasweep.tracking.store.connection import Store, machine_lock
from deltasweep.tracking.store.runs import Runs


class MlflowWriter(Writer):
    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self.location = location
        self._settings = settings
        self._store = Store(location)
        self._runs = Runs(self._store, settings.experiment)
        self._top = ""
        self._children: dict[str, str] = {}

    def begin(self, record: Record, datasets: Sequence[DataSummary], outline: Outline) -> Begun:
        runs, notice = self._runs, None
        if self._settings.resume:
            with machine_lock(self.location):  # of two commands that resume one sweep, the second is refused
                obstacle = self._reopen(self._settings.resume, record, outline)
            notice = obstacle and f"Starting a new sweep, because {obstacle}."
        self._top = self._top or runs.start(record.name, record.tags)
        runs.log(self._top, record)
        for summary in datasets:
            runs.log_dataset(self._top, summary)
        return Begun(runs.experiment_id, self._top, frozenset(self._children), notice)

    def _reopen(self, which: str, record: Record, outline: Outline) -> str | None:
        """Returns why it cannot."""
        parent = resume.find_parent(self._store, self._runs.experiment_id, which)
        if not parent:
            return "there is no sweep to resume"
        children = resume.children_of(self._store, parent)
        if obstacle := resume.obstacle(parent, children, outline):
            return obstacle
        self._top = parent.info.run_id
        self._runs.reopen(self._top)
        self._children = resume.take_up(self._store, parent, children)
        if parent.data.params:  # MLflow lets no param change
            record.params = {}
        return None

    def add_children(self, records: Sequence[Record]) -> None:
        for record in records:
            tags = record.tags | {KIND: "configuration", "mlflow.parentRunId": self._top}
            run_id = self._runs.start(record.name, tags)
            self._runs.log(run_id, replace(record, tags={}))
            self._runs.end(run_id, record.status)
            self._children[record.tags[KEY]] = run_id

    def children(self) -> dict[str, str]:
        return self._children

    def read_child(self, key: str) -> StoredChild:
        with self._store.downloaded(self._children[key]) as folder:
            paths = [folder / name for name in (RESULT, CURVES, OUT_OF_FOLD)]
            files = {path.name: path.read_bytes() for path in paths if path.exists()}
            return StoredChild(files, models.model_in(folder))

    def amend_child(self, key: str, record: Record) -> None:
        self._runs.log(self._children[key], record)

    def amend_top(self, record: Record) -> None:
        self._runs.log(self._top, record)

    def deliver(self, record: Record) -> str:
        model_id = self._runs.list_model(self._top, record)
        self._runs.log(self._top, record, model_id)
        if self._settings.register:
            return models.register(self._store, self._settings.register, self._top, model_id)
        return f"runs:/{self._top}/model"

    def end(self, status: str) -> None:
        self._runs.end(self._top, status)

    def log_evaluation(self, record: Record, model_uri: str, dataset: DataSummary) -> Begun:
        source = models.origin(self._store, model_uri)
        run_id = self._runs.start(record.name, record.tags | {"model_run_id": source.run_id or ""})
        self._runs.log_dataset(run_id, dataset, source.model_id)
        self._runs.log(run_id, record, source.model_id, dataset)
        self._runs.end(run_id, "FINISHED")
        return Begun(self._runs.experiment_id, run_id)

    def close(self, status: str, cause: str) -> None:
        self._runs.close(status, cause)
