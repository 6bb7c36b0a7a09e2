"""Removes runs with their children, models and files, unless something that stays points to them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from mlflow.entities import LoggedModel, Run, ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from deltasweep.errors import UserError, cause_of
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import KIND, REGISTRY, VIEW, Deletion
from deltasweep.tracking.location import Location
from deltasweep.tracking.store.connection import Store, checkpoint, machine_lock
from deltasweep.tracking.store.entities import every
from deltasweep.tracking.store.reader import summary_of
from deltasweep.tracking.store.runs import local_folder


class Deleter:
    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self._store = Store(location, create=False)
        self._store.open_registry()
        self._client, self._location = self._store.client, location

    def delete(self, run_ids: Sequence[str], *, confirm: bool) -> Deletion:
        """All of them or none. Without `confirm`, it only says what would go."""
        with machine_lock(self._location):
            named = [self._run(run_id) for run_id in run_ids]
            runs = {each.info.run_id: each for run in named for each in self._family(run)}
            experiment_ids = list({run.info.experiment_id for run in named})
            listed = every(self._client.search_logged_models, experiment_ids)
            models = [model for model in listed if model.source_run_id in runs]
            if reason := next(self._reasons_to_keep(runs, models), None):
                raise UserError(f"Nothing is deleted, because {reason}.")
            shown = [run for run in runs.values() if self._store.top_of(run) is run or run in named]
            summaries = [summary_of(self._store, run) for run in shown]
            left = self._remove(list(runs.values()), models) if confirm else []
        return Deletion(summaries, len(runs) - len(shown), len(models), confirm, left)

    def _run(self, run_id: str) -> Run:
        run = self._store.find_run(run_id)
        if not run or KIND not in run.data.tags:
            runs = self._location.command("runs")
            raise UserError(f"{self._location} has no run {run_id} of deltasweep's. List them with: {runs}")
        return run

    def _family(self, run: Run) -> Iterator[Run]:
        """The run and ours under it, also those that are only marked as deleted, whose files are still there."""
        yield run
        if run.data.tags[KIND] != "configuration":
            query = f"tags.`mlflow.parentRunId` = '{run.info.run_id}' and tags.`{KIND}` IS NOT NULL"
            for child in every(self._client.search_runs, [run.info.experiment_id], query, ViewType.ALL):
                yield from self._family(child)

    def _reasons_to_keep(self, runs: dict[str, Run], models: list[LoggedModel]) -> Iterator[str]:
        """A reused configuration is no reason: the sweep that reuses it has a copy."""
        owners = {run_id: run_id for run_id in runs} | {model.model_id: model.source_run_id for model in models}
        for version in every(self._client.search_model_versions):
            pointers = f"{version.run_id} {version.model_id} {version.source}"
            if run_id := next((run_id for name, run_id in owners.items() if name in pointers), None):
                yield f"models:/{version.name}/{version.version} points to {run_id}. Delete that version first"
        for model in models:
            if (registry := model.tags.get(REGISTRY)) and registry != str(self._location.separate_registry()):
                yield f"the model of {model.source_run_id} was registered in {registry}. Set MLFLOW_REGISTRY_URI to it"
        for run_id, run in runs.items():
            top = self._store.top_of(run).info
            if run.info.lifecycle_stage == "active" and run.info.status == "RUNNING":
                yield f"{run_id} is still running"
            if top.run_id not in runs and top.lifecycle_stage == "active":
                yield f"{run_id} is part of the sweep {top.run_id}. Name that sweep"
        for later in every(self._client.search_runs, list(self._store.experiments), "tags.start_run_id IS NOT NULL"):
            if (start := later.data.tags["start_run_id"]) in runs and later.info.run_id not in runs:
                yield f"{later.info.run_id} started from the model of {start}, and needs it for a rerun. Name both"

    def _remove(self, runs: list[Run], models: list[LoggedModel]) -> list[str]:
        """Returns what is left. A run is first marked, so that none is listed without its files; its row goes last."""
        for run in runs:
            self._client.delete_run(run.info.run_id)
        folders = {model.model_id: model.artifact_location for model in models}
        folders |= {run.info.run_id: run.info.artifact_uri for run in runs}
        if faults := [fault for name, uri in folders.items() if (fault := _remove_files(uri, name))]:
            cause = f"The runs are marked as deleted, but not all their files could be removed ({faults[0]})."
            raise self._location.explain(f"{cause} Mend that, and repeat the command.")
        for model in models:
            self._client.delete_logged_model(model.model_id)
        for run in runs:
            view = VIEW + run.info.run_id
            if run.data.tags[KIND] == "sweep" and view in self._client.get_experiment(run.info.experiment_id).tags:
                self._client.delete_experiment_tag(run.info.experiment_id, view)
        if self._location.is_server:
            has_own_disk = any(map(local_folder, folders.values()))
            return ["their params, metrics and tags", *(["any files on its own disk"] if has_own_disk else [])]
        rows = self._client._tracking_client.store  # MLflow's client only marks. These are the calls of `mlflow gc`.
        for model in models:
            rows._hard_delete_logged_model(model.model_id)
        for run in reversed(runs):
            rows._hard_delete_run(run.info.run_id)
        checkpoint(self._location)
        return []


def _remove_files(uri: str, owner: str) -> str | None:
    """Returns why it could not. Only a folder that is named after its run or model is known to hold nothing else."""
    if not uri.rstrip("/").endswith(f"/{owner}/artifacts"):
        return f"{uri} is not the usual folder of {owner}"
    try:
        get_artifact_repository(uri).delete_artifacts()
    except Exception as error:  # each kind of storage has errors of its own
        return cause_of(error)
    if folder := local_folder(uri):
        with suppress(OSError):
            folder.parent.rmdir()
    return None
