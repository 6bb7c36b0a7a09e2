"""Finds the latest models of an experiment."""

from collections.abc import Iterator

from mlflow.entities import Run

from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.tracking.calls import KIND, StoredModel, only_winner
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.models import downloaded

_OF_THE_TARGET = ("data.target", "data.event", "data.task", "evaluate.metric")


def latest_model_uri(store: Store, experiment: str) -> str:
    """Of the run or sweep that finished last."""
    return only_winner(_model_uris(_finished(store, experiment)[0]))


def latest_models(store: Store, experiment: str) -> Iterator[StoredModel]:
    """The newest first. A run is passed over if a newer one has its columns and its target, so few are loaded."""
    seen = set()
    for place, run in enumerate(_finished(store, experiment)):
        uris = _model_uris(run)
        schemas = [each.dataset.schema for each in run.inputs.dataset_inputs] if run.inputs else []
        key = (*schemas, *map(run.data.params.get, _OF_THE_TARGET))
        if key in seen and len(uris) == 1:
            continue
        seen.add(key)
        for uri in uris:
            try:
                with downloaded(store, uri) as folder:
                    yield StoredModel(uri, Model.load(folder), run_id=run.info.run_id)
            except UserError:
                if not place:  # an older model that is lost or damaged stands in nobody's way
                    raise


def _model_uris(run: Run) -> list[str]:
    """A sweep over several tables or splits has a winner for each, and no model of its own."""
    winners = [] if "winner_run_id" in run.data.tags else run.data.tags.get("winner_run_ids", "").split()
    return [f"runs:/{run_id}/model" for run_id in winners or [run.info.run_id]]


def _finished(store: Store, experiment: str) -> list[Run]:
    found = store.client.get_experiment_by_name(experiment)
    query = f"attributes.status = 'FINISHED' and tags.`{KIND}` = "
    runs = [run for kind in ("run", "sweep") if found for run in store.runs(found.experiment_id, f"{query}'{kind}'")]
    if not runs:
        raise UserError(f"The experiment {experiment!r} has no finished run. Train a model, or set model=URI.")
    return sorted(runs, key=lambda run: -run.info.end_time)
