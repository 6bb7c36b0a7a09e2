"""Finds past runs, their configs and their models."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from mlflow.entities import Run

from deltasweep.errors import UserError
from deltasweep.findings import GATE_CODES
from deltasweep.portable.model import Model
from deltasweep.settings import DEFAULTS, TrackingSettings
from deltasweep.settings.jobs import PLAIN
from deltasweep.tracking.calls import (
    BLEND,
    CHANGED,
    COHORT,
    CONFIG,
    CONFIGS,
    FROM_FRAME,
    KIND,
    OUT_OF_FOLD,
    PREDICTIONS,
    PRESET,
    RANKED_BY,
    TRAINING_ROWS,
    Latest,
    PastRun,
    RunFacts,
    RunSummary,
    StoredConfigs,
    StoredModel,
    npy,
    only_winner,
    value_of,
)
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import models
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.searching import search

# The list has the table and the metric in columns of their own.
_NOT_LISTED = ("experiment", "data.path", "evaluate.metric", "blend.members", "tracking.")
_OF_THE_TARGET = ("data.target", "data.event", "data.censored", "data.since", "data.task", "evaluate.metric")


class Reader:
    """It creates no store."""

    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self._store = Store(location, create=False)
        self._settings = settings

    def experiment(self) -> str:
        """Its name."""
        return self._store.experiment_name(self._settings.experiment)

    def model(self, uri: str | None) -> StoredModel:
        """With no URI, that of the latest run or sweep."""
        if not uri:
            run = self._finished()[0]
            uri = only_winner(_model_uris(run), _passed(run))
        return models.stored(self._store, uri)

    def latest_models(self) -> list[Latest]:
        """The latest for each set of columns and target, the newest first."""
        seen, found = set(), []
        for place, run in enumerate(self._finished()):
            uris = _model_uris(run)
            schemas = [each.dataset.schema for each in run.inputs.dataset_inputs] if run.inputs else []
            key = (*schemas, *map(run.data.params.get, _OF_THE_TARGET))
            if key in seen and len(uris) == 1:  # so that few are loaded
                continue
            seen.add(key)
            for uri in uris:
                try:
                    with models.downloaded(self._store, uri) as folder:
                        found.append(Latest(uri, Model.load(folder), run.info.run_id, _passed(run)))
                except UserError:
                    if not place:  # an older model that is lost or damaged stands in nobody's way
                        raise
        return found

    def _finished(self) -> list[Run]:
        """The last to finish comes first."""
        runs = list(self._search("attributes.status = 'FINISHED'"))
        if not runs:
            name = self.experiment()
            raise UserError(f"The experiment {name!r} has no finished run. Train a model, or set model=URI.")
        return sorted(runs, key=lambda run: -run.info.end_time)

    def runs(self, most: int, where: str = "", sort: str = "") -> list[RunSummary]:
        """Runs and sweeps. Without `sort`, the newest comes first."""
        return [summary_of(self._store, run) for run in islice(self._search(where, sort), most)]

    def _search(self, where: str, sort: str = "") -> Iterator[Run]:
        if experiment := self._store.client.get_experiment_by_name(self.experiment()):
            yield from search(self._store, experiment.experiment_id, where, sort)

    def past_run(self, name: str) -> PastRun:
        """By a run's id or a model's URI."""
        run = None if ":/" in name else self._training_run(name)
        stored = None
        if not run or self._store.has(run.info.run_id, "model"):
            stored = models.stored(self._store, f"runs:/{name}/model" if run else name)
            run = self._store.find_run(stored.run_id or "") if stored.facts.params else None
        if not run:
            return PastRun(name, stored, RunFacts({}, {}), {})
        winner = models.winner_of(self._store, run)
        top = self._store.top_of(run)
        files = {}
        for owner, file in ((top, PREDICTIONS), (winner, OUT_OF_FOLD)):
            if self._store.has(owner.info.run_id, file):
                with self._store.downloaded(owner.info.run_id, file) as path:
                    files[file] = path.read_bytes()
        won = top is run or run.info.run_id in top.data.tags.get("winner_run_ids", "").split()
        return PastRun(name, stored, models.facts_of(self._store, run), files, won, winner.data.tags.get(COHORT, ""))

    def _training_run(self, run_id: str) -> Run:
        run = self._store.find_run(run_id)
        if not run or run.data.tags.get(KIND) not in ("run", "sweep", "configuration"):
            location = self._store.location
            raise UserError(f"{location} has no training run {run_id}. List them with: {location.command('runs')}")
        return run

    def model_files(self, uri: str) -> dict[str, bytes]:
        """All that is stored of the model, by its path in the model's folder."""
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
            has_several = not is_sweep and self._store.has(each.info.run_id, CONFIGS)
            with self._store.downloaded(each.info.run_id, CONFIGS if has_several else CONFIG) as path:
                texts += [file.read_text("utf-8") for file in (sorted(path.iterdir()) if has_several else [path])]
        tags = {name: {each.data.tags.get(name, "") for each in trained} for name in trained[0].data.tags}
        is_plain = all(each.data.params.get("experiment") == PLAIN for each in trained)
        preset = run.data.tags.get(PRESET, PLAIN) if is_plain or run.data.tags[KIND] == "run" else None
        outer = self._store.location.outer
        is_chosen = outer.experiment_name or outer.experiment_id or outer.run_id
        experiment = None if is_chosen else self._store.experiments.get(run.info.experiment_id)
        return StoredConfigs(texts, is_sweep, tags, FROM_FRAME in tags, preset, experiment)


def summary_of(store: Store, run: Run) -> RunSummary:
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
        settings=_changed_settings(run, models.winner_of(store, run)),
    )


def _changed_settings(run: Run, winner: Run) -> dict[str, Any]:
    """A preset's name stands for the settings that it makes."""
    tags, defaults = run.data.tags, dict(DEFAULTS)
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


def _passed(run: Run) -> bool:
    return GATE_CODES.isdisjoint(run.data.tags.get("findings", "").split())


def _model_uris(run: Run) -> list[str]:
    """A sweep over several tables or splits has a winner for each, and no model of its own."""
    winners = [] if "winner_run_id" in run.data.tags else run.data.tags.get("winner_run_ids", "").split()
    return [f"runs:/{run_id}/model" for run_id in winners or [run.info.run_id]]
