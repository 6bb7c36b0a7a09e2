"""Finds, loads and registers stored models."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import mlflow.artifacts
from mlflow.exceptions import MlflowException

from deltasweep.errors import UserError, cause_of
from deltasweep.portable.model import Model
from deltasweep.tracking.location import MODEL_FORMS
from deltasweep.tracking.records import KIND
from deltasweep.tracking.store.connection import Store


class Origin(NamedTuple):
    run_id: str | None
    model_id: str | None


def latest_model_uri(store: Store, experiment: str) -> str:
    """Of the run or sweep that finished last."""
    found = store.client.get_experiment_by_name(experiment)
    runs = [
        run
        for kind in ("run", "sweep")
        for run in store.client.search_runs(
            [found.experiment_id] if found else [],
            f"attributes.status = 'FINISHED' and tags.`{KIND}` = '{kind}'",
            max_results=1,
            order_by=["attributes.end_time DESC"],
        )
    ]
    if not runs:
        raise UserError(f"The experiment {experiment!r} has no finished run. Train a model, or set model=URI.")
    run = max(runs, key=lambda run: run.info.end_time)
    if (winners := run.data.tags.get("winner_run_ids", "").split()) and "winner_run_id" not in run.data.tags:
        choices = " or ".join(f"model=runs:/{winner}/model" for winner in winners[:5])
        raise UserError(f"The latest sweep has a winner for each of its tables or splits. Choose one: {choices}")
    return f"runs:/{run.info.run_id}/model"


def load_model(store: Store, uri: str) -> Model:
    """Reads the weights and the JSON. The code stored beside them is never run."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = mlflow.artifacts.download_artifacts(uri, dst_path=scratch)
        except (MlflowException, OSError) as error:
            raise store.location.explain(f"There is no model at {uri} ({cause_of(error)}). {MODEL_FORMS}") from None
        return Model.load(Path(folder))


def model_in(artifacts: Path) -> Model | None:
    return Model.load(artifacts / "model") if (artifacts / "model").exists() else None


def origin(store: Store, uri: str) -> Origin:
    """The run that trained the model, and its entry in MLflow's list of models, where it has them."""
    scheme, _, rest = uri.partition(":/")
    run_id = None
    if scheme == "runs":
        run_id = rest.split("/")[0]
    elif scheme == "models" and "@" in rest:
        run_id = store.client.get_model_version_by_alias(*rest.split("@", 1)).run_id
    elif scheme == "models" and rest.rpartition("/")[2].isdigit():
        run_id = store.client.get_model_version(*rest.rsplit("/", 1)).run_id
    elif scheme == "models" and "/" not in rest:
        return Origin(store.client.get_logged_model(rest).source_run_id, rest)
    return Origin(run_id, store.client.get_run(run_id).data.tags.get("model_id") if run_id else None)


def register(store: Store, name_at_alias: str, run_id: str, model_id: str) -> str:
    """Returns the URI of the new version."""
    name, _, alias = name_at_alias.partition("@")
    try:
        store.client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    version = store.client.create_model_version(name, f"models:/{model_id}", run_id, model_id=model_id).version
    if alias:
        store.client.set_registered_model_alias(name, alias, version)
    return f"models:/{name}@{alias}" if alias else f"models:/{name}/{version}"
