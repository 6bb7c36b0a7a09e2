"""Finds the latest models of an experiment."""

from collections.abc import Iterator

from mlflow.entities import Run

from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.tracking.calls import KIND, StoredModel
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.models import downloaded

_OF_THE_TARGET = ("data.target", "data.event", "data.task", "evaluate.metric")


def latest_models(store: Store, experiment: str) -> Iterator[StoredModel]:
    """The newest first. A run is passed over if a newer one has its columns and its target, so few are loaded."""
    seen = set()
    for place, run in enumerate(_finished(store, experiment)):
        winners = run.data.tags.get("winner_run_ids", "").split()
        has_several = winners and "winner_run_id" not in run.data.tags
        schemas = [each.dataset.schema for each in run.inputs.dataset_inputs] if run.inputs else []
        key = (*schemas, *map(run.data.params.get, _OF_THE_TARGET))
        if key in seen and not has_several:
            continue
        seen.add(key)
        for run_id in winners if has_several else [run.info.run_id]:
            uri = f"runs:/{run_id}/model"
            try:
                with downloaded(store, uri) as folder:
                    yield StoredModel(uri, Model.load(folder), run_id=run.info.run_id)
            except UserError:
                if not place:  # an older model that is lost or damaged stands in nobody's way
                    raise


def _finished(store: Store, experiment: str) -> list[Run]:
    found = store.client.get_experiment_by_name(experiment)
    query = f"attributes.status = 'FINISHED' and tags.`{KIND}` = "
    runs = [run for kind in ("run", "sweep") if found for run in store.runs(found.experiment_id, f"{query}'{kind}'")]
    if not runs:
        raise UserError(f"The experiment {experiment!r} has no finished run. Train a model, or set model=URI.")
    return sorted(runs, key=lambda run: -run.info.end_time)
