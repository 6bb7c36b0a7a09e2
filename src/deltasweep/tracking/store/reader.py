"""Finds past runs, their configs and their models. `calls.Reader` says what each call means."""

from datetime import datetime
from heapq import merge
from itertools import islice
from typing import Any

from mlflow.entities import Run

from deltasweep.errors import UserError
from deltasweep.settings import Settings, TrackingSettings
from deltasweep.tracking.calls import (
    BLEND,
    CHANGED,
    COHORT,
    CONFIG,
    FROM_FRAME,
    KIND,
    OUT_OF_FOLD,
    PREDICTIONS,
    PRESET,
    RANKED_BY,
    TRAINING_ROWS,
    PastRun,
    Reader,
    RunFacts,
    RunSummary,
    StoredConfigs,
    StoredModel,
    npy,
    value_of,
)
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import models
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.latest import latest_model_uri, latest_models

# The list has the table and the metric in columns of their own.
_NOT_LISTED = ("data.path", "evaluate.metric", "blend.members", "tracking.")


class MlflowReader(Reader):
    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self._store = Store(location, create=False)
        self._experiment = settings.experiment

    def model(self, uri: str | None) -> StoredModel:
        return models.stored(self._store, uri or latest_model_uri(self._store, self._experiment))

    def latest_models(self) -> list[StoredModel]:
        return list(latest_models(self._store, self._experiment))

    def runs(self, most: int) -> list[RunSummary]:
        experiment = self._store.client.get_experiment_by_name(self._experiment)
        if not experiment:
            return []
        kinds = [self._store.runs(experiment.experiment_id, f"tags.`{KIND}` = '{kind}'") for kind in ("run", "sweep")]
        newest_first = merge(*kinds, key=lambda run: -run.info.start_time)
        return [_summary(run, models.winner_of(self._store, run)) for run in islice(newest_first, most)]

    def past_run(self, name: str) -> PastRun:
        run = None if ":/" in name else self._training_run(name)
        stored = None
        if not run or self._has(run, "model"):
            stored = models.stored(self._store, f"runs:/{name}/model" if run else name)
            run = self._store.find_run(stored.run_id or "") if stored.facts.params else None
        if not run:
            return PastRun(name, stored, RunFacts({}, {}), {})
        winner = models.winner_of(self._store, run)
        top = self._store.find_run(run.data.tags.get("mlflow.parentRunId", "")) or run
        files = {}
        for owner, file in ((top, PREDICTIONS), (winner, OUT_OF_FOLD)):
            if self._has(owner, file):
                with self._store.downloaded(owner.info.run_id, file) as path:
                    files[file] = path.read_bytes()
        won = top is run or run.info.run_id in top.data.tags.get("winner_run_ids", "").split()
        return PastRun(name, stored, models.facts_of(self._store, run), files, won, winner.data.tags.get(COHORT, ""))

    def _has(self, run: Run, artifact: str) -> bool:
        return any(file.path == artifact for file in self._store.client.list_artifacts(run.info.run_id))

    def _training_run(self, run_id: str) -> Run:
        run = self._store.find_run(run_id)
        if not run or run.data.tags.get(KIND) not in ("run", "sweep", "configuration"):
            raise UserError(f"{self._store.location} has no training run {run_id}. List them with: deltasweep runs")
        return run

    def model_files(self, uri: str) -> dict[str, bytes]:
        with models.downloaded(self._store, uri) as folder:
            paths = [path for path in folder.rglob("*") if path.is_file()]
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        if TRAINING_ROWS not in files and (rows := models.stored(self._store, uri).training_rows) is not None:
            files[TRAINING_ROWS] = npy(rows)  # an earlier release kept them with the run
        return files

    def configs(self, run_id: str) -> StoredConfigs:
        run = self._training_run(run_id)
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
        tags = {name: {each.data.tags.get(name, "") for each in trained} for name in trained[0].data.tags}
        return StoredConfigs(texts, is_sweep, tags, FROM_FRAME in tags)


def _summary(run: Run, winner: Run) -> RunSummary:
    metric = run.data.tags.get(RANKED_BY) or run.data.params.get("evaluate.metric", "")
    inputs = run.inputs.dataset_inputs if run.inputs else []
    return RunSummary(
        date=datetime.fromtimestamp(run.info.start_time / 1000).astimezone().isoformat(timespec="seconds"),
        kind=run.data.tags[KIND],
        status=run.info.status,
        table=", ".join(dict.fromkeys(each.dataset.name for each in inputs)),
        metric=metric,
        score=run.data.metrics.get(metric),
        run_id=run.info.run_id,
        winner=run.data.tags.get("winner_name"),
        settings=_changed_settings(run, winner),
    )


def _changed_settings(run: Run, winner: Run) -> dict[str, Any]:
    """A preset's name stands for the settings that it makes."""
    tags, defaults = run.data.tags, Settings().flat()
    values = {
        key: value_of(text) for key, text in sorted(winner.data.params.items()) if not key.startswith(_NOT_LISTED)
    }
    own = {key: value for key, value in values.items() if key not in defaults}
    if CHANGED in tags:
        values = {key: value for key, value in values.items() if key in tags[CHANGED].split()}
    else:  # a run from before that tag, whose params have the task's cost in place of null
        defaults["model.cost"] = "squared_error" if "train_rmse" in winner.data.metrics else "cross_entropy"
    changed = {key: values[key] for key in defaults if key in values and values[key] != defaults[key]}
    return ({"experiment": tags[PRESET]} if PRESET in tags else {}) | changed | own
