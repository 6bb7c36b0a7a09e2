"""Finds or creates an experiment, and keeps the view in which a sweep's children are compared."""

import json
import shlex
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException

from deltasweep.errors import UserError
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import entities
from deltasweep.tracking.store.faults import despite_races

HOME = "deltasweep.home"  # an experiment's tag: the folder that held the SQLite file when it was last used
_MOST_KEYS = 50  # in a saved view, whose tag has room for 20,000 characters

# A run's folder is its experiment's, then /RUN_ID/artifacts, in a column of 200 characters. SQLite ignores widths.
_LONGEST_FOLDER = 200 - len(f"/{'0' * 32}/artifacts")


def all_of(client: MlflowClient) -> list[Experiment]:
    return list(entities.every(client.search_experiments, ViewType.ALL))


def old_homes(location: Location, experiments: list[Experiment]) -> list[str]:
    homes = {experiment.tags[HOME] for experiment in experiments if HOME in experiment.tags}
    return sorted(homes - {str(location.database.parent)}) if location.database else []


def id_of(client: MlflowClient, location: Location, name: str) -> str:
    experiment = client.get_experiment_by_name(name) or _create(client, location, name)
    if experiment.lifecycle_stage != "active":
        raise UserError(f"The experiment {name!r} is deleted. Restore it, or set another tracking.experiment.")
    if location.database and HOME not in experiment.tags:
        home = str(location.database.parent)
        despite_races(lambda: client.set_experiment_tag(experiment.experiment_id, HOME, home))
    if not _has_room_for(location, experiment.artifact_location):
        raise UserError(f"{_too_long(location, experiment.artifact_location)} Set another tracking.experiment.")
    return str(experiment.experiment_id)


def _create(client: MlflowClient, location: Location, name: str) -> Experiment:
    entities.require_short("tracking.experiment", name)
    folder = None if location.is_server else location.artifacts_uri
    if folder and not _has_room_for(location, folder):
        raise UserError(
            f"{_too_long(location, folder)} Work in a folder with a shorter path. Or, with MLFLOW_TRACKING_URI set "
            f"to the store, choose a short one: mlflow experiments create -n {shlex.quote(name)} -l FOLDER"
        )
    tags = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not on traces
    if location.database:
        tags[HOME] = str(location.database.parent)
    try:
        return client.get_experiment(client.create_experiment(name, folder, tags))
    except MlflowException:
        if experiment := client.get_experiment_by_name(name):  # another command was first
            return experiment
        raise


def _has_room_for(location: Location, folder: str) -> bool:
    return bool(location.database) or location.is_server or len(folder) <= _LONGEST_FOLDER


def _too_long(location: Location, folder: str) -> str:
    return (
        f"The experiment's files go to {folder}. That has {len(folder)} characters, "
        f"and the store {location} has room for {_LONGEST_FOLDER}."
    )


def save_comparison(
    client: MlflowClient, experiment_id: str, parent: str, metric: str, ascending: bool, swept: Sequence[str]
) -> None:
    """A link cannot choose the table's columns, but it can name a view that is saved as the UI's Share button does.

    It leaves out the failed runs, because the UI charts only the metrics that all the chosen runs have.
    """
    score = f"metrics.`{entities.key_name(metric)}`"
    view = {
        "searchFilter": f"tags.mlflow.parentRunId='{parent}' and attributes.status!='FAILED'",
        "orderByKey": score,
        "orderByAsc": ascending,
        "selectedColumns": [
            score,
            *(f"params.`{entities.key_name(key)}`" for key in swept[:_MOST_KEYS]),
            "tags.`winner`",
        ],
    }
    client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{parent}", json.dumps(view))
