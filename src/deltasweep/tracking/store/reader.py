"""Finds past runs, their configs and their models. `calls.Reader` says what each call means."""

from datetime import datetime
from heapq import merge
from itertools import islice

from mlflow.entities import Run

from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import BLEND, CONFIG, FROM_FRAME, KIND, Reader, RunSummary, StoredConfigs, StoredModel
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import models
from deltasweep.tracking.store.connection import Store


class MlflowReader(Reader):
    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self._store = Store(location, create=False)
        self._experiment = settings.experiment

    def model(self, uri: str | None) -> StoredModel:
        uri = uri or models.latest_model_uri(self._store, self._experiment)
        with models.downloaded(self._store, uri) as folder:
            model = Model.load(folder)
        origin = models.origin(self._store, uri)
        run = self._store.find_run(origin.run_id or "")
        if not run:
            return StoredModel(uri, model)
        rows = models.training_rows(self._store, run)
        return StoredModel(uri, model, rows, models.scores(self._store, run, origin.model_id))

    def runs(self, most: int) -> list[RunSummary]:
        experiment = self._store.client.get_experiment_by_name(self._experiment)
        if not experiment:
            return []
        kinds = [self._store.runs(experiment.experiment_id, f"tags.`{KIND}` = '{kind}'") for kind in ("run", "sweep")]
        newest_first = merge(*kinds, key=lambda run: -run.info.start_time)
        return [_summary(run) for run in islice(newest_first, most)]

    def model_files(self, uri: str) -> dict[str, bytes]:
        with models.downloaded(self._store, uri) as folder:
            files = [path for path in folder.rglob("*") if path.is_file()]
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    def configs(self, run_id: str) -> StoredConfigs:
        run = self._store.find_run(run_id)
        if not run or run.data.tags.get(KIND) not in ("run", "sweep", "configuration"):
            raise UserError(f"{self._store.location} has no training run {run_id}. List them with: deltasweep runs")
        if BLEND in run.data.tags:
            return self.configs(run.data.tags["mlflow.parentRunId"])
        is_sweep = run.data.tags[KIND] == "sweep"
        if is_sweep and run.info.status in ("RUNNING", "KILLED"):
            raise UserError(
                f"The sweep {run_id} did not finish, so not all its configs are stored. It was started by: "
                f"{run.data.tags.get('command')}"
            )
        trained = self._store.children_of(run)[::-1] if is_sweep else [run]
        trained = [each for each in trained if BLEND not in each.data.tags]
        if not trained:
            raise UserError(f"The sweep {run_id} stored no configuration.")
        texts = []
        for each in trained:
            with self._store.downloaded(each.info.run_id, CONFIG) as file:
                texts.append(file.read_text("utf-8"))
        hashes = {each.data.tags["data_hash"] for each in trained}
        return StoredConfigs(texts, is_sweep, hashes, FROM_FRAME in trained[0].data.tags)


def _summary(run: Run) -> RunSummary:
    metric = run.data.params.get("evaluate.metric", "")
    inputs = run.inputs.dataset_inputs if run.inputs else []
    return RunSummary(
        date=datetime.fromtimestamp(run.info.start_time / 1000).astimezone().isoformat(timespec="seconds"),
        kind=run.data.tags[KIND],
        status=run.info.status,
        table=", ".join(dict.fromkeys(each.dataset.name for each in inputs)),
        metric=metric,
        score=run.data.metrics.get(metric),
        run_id=run.info.run_id,
    )
