"""One training command's runs: the top one, and for a sweep its children. It lives in the recorder's process."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from deltasweep.portable.model import Model
from deltasweep.settings import TrackingSettings
from deltasweep.tracking import models, resume
from deltasweep.tracking.location import Location
from deltasweep.tracking.records import CURVES, KEY, KIND, RESULT, Begun, Outline, Record
from deltasweep.tracking.runs import Runs
from deltasweep.tracking.store import Store, machine_lock


class Writer:
    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self._settings = settings
        self._runs = Runs(Store(location), settings.experiment)
        self._top = ""
        self._children: dict[str, str] = {}  # run ids by key

    def begin(self, record: Record, datasets: Sequence[Mapping[str, Any]], outline: Outline) -> Begun:
        """Start the top run, or reopen the sweep to resume."""
        runs, notice = self._runs, None
        if self._settings.resume:
            with machine_lock(runs.store.location):  # of two commands that resume one sweep, the second is refused
                if obstacle := self._reopen(self._settings.resume, record, outline):
                    notice = f"Starting a new sweep, because {obstacle}."
        self._top = self._top or runs.start(record.name, record.tags)
        runs.log(self._top, record)
        for summary in datasets:
            runs.log_dataset(self._top, summary)
        return Begun(runs.experiment_id, self._top, set(self._children), notice)

    def _reopen(self, which: str, record: Record, outline: Outline) -> str | None:
        """Returns why it cannot."""
        store = self._runs.store
        if not (parent := resume.find_parent(store, self._runs.experiment_id, which)):
            return "there is no sweep to resume"
        children = resume.children_of(store, parent)
        if obstacle := resume.obstacle(parent, children, outline):
            return obstacle
        self._top = parent.info.run_id
        self._runs.reopen(self._top)
        self._children = resume.take_up(store, parent, children)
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

    def read_result(self, key: str) -> dict[str, bytes]:
        return {name: self._runs.read(self._children[key], name) for name in (RESULT, CURVES)}

    def read_model(self, key: str) -> Model:
        return models.load_model(self._runs.store, f"runs:/{self._children[key]}/model")

    def amend_child(self, key: str, record: Record) -> None:
        self._runs.log(self._children[key], record)

    def finish(self, record: Record) -> str | None:
        """Returns the URI of the model, if there is one."""
        model_id = self._runs.list_model(self._top, record) if "model/model.json" in record.files else None
        self._runs.log(self._top, record, model_id)
        uri = f"runs:/{self._top}/model" if model_id else None
        if model_id and self._settings.register:
            uri = models.register(self._runs.store, self._settings.register, self._top, model_id)
        self._runs.end(self._top, record.status)
        return uri

    def close(self, status: str, cause: str) -> None:
        self._runs.close(status, cause)
