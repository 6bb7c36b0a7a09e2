"""Finds, loads and registers stored models."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import mlflow.artifacts
import numpy as np
from mlflow.entities import LoggedModelOutput, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from numpy.typing import NDArray
from requests import HTTPError

from deltasweep.errors import cause_of
from deltasweep.portable.model import WEIGHTS_FILE, Captions, Model
from deltasweep.tracking.calls import (
    COHORT,
    DESCRIPTION,
    METRICS,
    REGISTRY,
    TRAINING_ROWS,
    RunFacts,
    StoredModel,
    training_rows_in,
)
from deltasweep.tracking.location import MODEL_FORMS
from deltasweep.tracking.store import entities
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.faults import despite_races, unwrapped


class Origin(NamedTuple):
    run_id: str | None
    model_id: str | None


@contextmanager
def downloaded(store: Store, uri: str) -> Iterator[Path]:
    """The model's folder. The code that is stored in it is never run."""
    if re.match(r"\w+://([^/]*@)?databricks(-uc)?/", uri):
        raise store.location.explain(f"{uri} is in a Databricks workspace, which deltasweep does not connect to.")
    if _is_registered(uri):
        store.open_registry()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = mlflow.artifacts.download_artifacts(uri, dst_path=scratch)
        except (MlflowException, OSError) as error:
            if not _means_absent(unwrapped(error)):
                raise
            raise store.location.explain(f"There is no model at {uri} ({cause_of(error)}). {MODEL_FORMS}") from None
        yield Path(folder)


def _is_registered(uri: str) -> bool:
    """As against models:/MODEL_ID, which the store of the runs knows."""
    return re.match(r"models:/.+[@/].", uri) is not None


def _means_absent(cause: BaseException) -> bool:
    """As against a full disk or a store that does not answer. MLflow's own OSError for a missing file has no number."""
    is_unnumbered = type(cause) is OSError and cause.errno is None
    return is_unnumbered or isinstance(cause, MlflowException | FileNotFoundError | HTTPError)


def origin(store: Store, uri: str) -> Origin:
    """The run that trained the model, and its entry in MLflow's list of models, where it has them."""
    scheme, _, rest = uri.partition(":/")
    rest = rest.strip("/")
    run_id: str | None
    if scheme == "runs":
        run_id = rest.split("/")[0]
    elif _is_registered(uri):
        version = _registered_version(store, rest)
        run_id = version.run_id
        found = re.search("m-[0-9a-f]{32}", version.source or "")
        if found and store.find_run(run_id or ""):  # a resumed sweep may have had other winners since
            return Origin(run_id, found[0])
    elif scheme == "models":
        return Origin(store.client.get_logged_model(rest).source_run_id, rest)
    else:
        run_id = _run_id_in_path(rest)
    run = store.find_run(run_id or "")
    return Origin(run.info.run_id, run.data.tags.get("model_id")) if run else Origin(None, None)


def _registered_version(store: Store, name: str) -> ModelVersion:
    """Of NAME@alias, NAME/VERSION, NAME/latest or NAME/STAGE."""
    store.open_registry()
    if "/" not in name:
        return store.client.get_model_version_by_alias(*name.rsplit("@", 1))
    name, which = name.split("/")[:2]
    if which.isdigit():
        return store.client.get_model_version(name, which)
    versions = store.client.get_latest_versions(name, None if which.lower() == "latest" else [which])
    latest: ModelVersion = max(versions, key=lambda version: int(version.version))
    return latest


def _run_id_in_path(path: str) -> str | None:
    """MLflow keeps a run's files in .../RUN_ID/artifacts/."""
    found = re.search(r"\b([0-9a-f]{32})/artifacts/model$", path)
    return found[1] if found else None


def kept_for(model_id: str, name: str) -> str:
    """The path of a sweep's copy of one of its files. If the sweep is resumed, the copy stays true of that model."""
    return f"by_model/{model_id}/{name}"


def scores(store: Store, run: Run, model_id: str | None) -> dict[str, float]:
    """What the run measured of the model. A resumed sweep's own metrics are those of its latest winner."""
    earlier = None if model_id == run.data.tags.get("model_id") else model_id
    name = kept_for(earlier, METRICS) if earlier else METRICS
    if store.has(run.info.run_id, name):
        with store.downloaded(run.info.run_id, name) as file:
            return dict(json.loads(file.read_bytes()))
    if not earlier:  # earlier releases logged them all
        return dict(run.data.metrics)
    metrics = store.client.get_logged_model(earlier).metrics or []
    return {metric.key: metric.value for metric in metrics if metric.run_id == run.info.run_id}


def listed(store: Store, child: Run) -> str:
    """The id of a child's model in MLflow's list of models. A sweep lists only its winner, so another is added now."""
    client, run_id = store.client, child.info.run_id
    parent = client.get_run(child.data.tags["mlflow.parentRunId"])
    model_id: str | None = parent.data.tags.get("model_id")
    with store.downloaded(run_id, "model") as folder:
        if not (model_id and _is_the_model_of(store, parent, folder)):
            name = entities.model_name(f"{parent.info.run_name}, {child.info.run_name}")
            model_id = client.create_logged_model(
                child.info.experiment_id, name, run_id, params=child.data.params
            ).model_id
            client.log_model_artifacts(model_id, str(folder))
            client.finalize_logged_model(model_id, "READY")
            client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
            client.set_logged_model_tags(model_id, {DESCRIPTION: store.location.how_to_use(f"models:/{model_id}")})
    client.set_tag(run_id, "model_id", model_id)
    return str(model_id)


def _is_the_model_of(store: Store, run: Run, folder: Path) -> bool:
    """After `train.refit`, a sweep's model is not its winner's. Otherwise it only adds to it, as with its alarms."""
    with store.downloaded(run.info.run_id, "model") as its_own:
        return (its_own / WEIGHTS_FILE).read_bytes() == (folder / WEIGHTS_FILE).read_bytes()


def _training_rows_of(store: Store, run: Run) -> NDArray[np.uint64] | None:
    """Earlier releases kept the fingerprints with the top run, and those of a sweep's children by their cohort."""
    top = store.top_of(run).info.run_id
    has_start = run.data.params.get("model.start", "None") != "None"
    if has_start and "start_run_id" not in store.client.get_run(top).data.tags:
        return None  # they lack those of the folder that it started from
    folder = Path(TRAINING_ROWS).stem
    stored = {file.path for file in store.client.list_artifacts(top)}
    if folder in stored:
        stored |= {file.path for file in store.client.list_artifacts(top, folder)}
    for name in (f"{folder}/{run.data.tags.get(COHORT)}.npy", TRAINING_ROWS):
        if name in stored:
            with store.downloaded(top, name) as file:
                return np.asarray(np.load(file))
    return None


def register(store: Store, name: str, run_id: str, model_id: str, about: Callable[[str], str]) -> str:
    """Returns the URI of the new version. `about` gives the description of the model at a URI."""
    client = store.client
    try:
        client.create_registered_model(name, description="Each version says what it predicts, and how to use it.")
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    create = partial(client.create_model_version, name, f"models:/{model_id}", run_id, model_id=model_id)
    if registry := store.location.separate_registry():  # it knows nothing of our list of models
        client.set_logged_model_tags(model_id, {REGISTRY: str(registry)})
        create = partial(client.create_model_version, name, client.get_logged_model(model_id).artifact_location, run_id)
    version = despite_races(create).version
    uri = f"models:/{name}/{version}"
    client.update_model_version(name, version, about(uri))
    # The model's page looks for its versions in this tag, which `mlflow.register_model` sets too.
    client.set_logged_model_tags(model_id, {"mlflow.modelVersions": json.dumps([{"name": name, "version": version}])})
    return uri


def is_registered_from(store: Store, run_id: str) -> bool:
    """Whether a version points to the run, or to its folder."""
    store.open_registry()
    queries = (f"run_id = '{run_id}'", f"source_path LIKE '%{run_id}%'")
    return any(store.client.search_model_versions(query, max_results=1) for query in queries)


def holder_of(store: Store, name: str, alias: str) -> str | None:
    """The URI of the version that has the alias."""
    version = store.client.get_registered_model(name).aliases.get(alias)
    return None if version is None else f"models:/{name}/{version}"


def stored(store: Store, uri: str) -> StoredModel:
    with downloaded(store, uri) as folder:
        model, rows = Model.load(folder), training_rows_in(folder)
    source = origin(store, uri)
    run = store.find_run(source.run_id or "")
    if not run:
        return StoredModel(uri, model, rows)
    if not model.captions.table:
        model = replace(model, captions=_captions_from_the_run(store, run, model))
    date = datetime.fromtimestamp(run.info.start_time / 1000).date().isoformat()
    metrics = scores(store, run, source.model_id)
    is_latest = source.model_id in (None, run.data.tags.get("model_id"))  # a resumed sweep tells of its latest winner
    if rows is None:
        rows = _training_rows_of(store, run)
    facts = facts_of(store, run) if is_latest else RunFacts({}, {})
    return StoredModel(uri, model, rows, metrics, run.info.run_id, date, facts, run.info.experiment_id)


def winner_of(store: Store, run: Run) -> Run:
    """Of a sweep; any other run is its own."""
    return store.find_run(run.data.tags.get("winner_run_id", "")) or run


def facts_of(store: Store, run: Run) -> RunFacts:
    winner = winner_of(store, run)
    return RunFacts(dict(winner.data.params), {**run.data.tags, **winner.data.tags})


def _captions_from_the_run(store: Store, run: Run, model: Model) -> Captions:
    """For a model of format 1 or 2, which has none. A sweep's parent names the table for its children."""
    from deltasweep.data.captions import own_captions

    top = store.top_of(run)
    tables = {each.dataset.name for each in top.inputs.dataset_inputs} if top.inputs else set()
    if len(tables) != 1:
        return model.captions
    has_path = run.data.params.get("data.path") not in ("None", "null")
    return own_captions(tables.pop(), has_path, model.target)
