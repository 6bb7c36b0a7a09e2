"""Opens the store: creates it safely, or says promptly why it cannot be used.

Each run names the process that writes it, so opening the store also closes the runs of commands that were killed.
"""

import hashlib
import os
import re
import shlex
import socket
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
import psutil
import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException

from deltasweep.errors import UserError
from deltasweep.tracking.calls import BLEND, HOME, KEY, KIND
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import entities, schema
from deltasweep.tracking.store.entities import every
from deltasweep.tracking.store.faults import despite_races, explained

HOST, _PROCESS = "deltasweep.host", "deltasweep.process"
_EXPERIMENT = "deltasweep"
# MLflow would try a silent server for a quarter of an hour. The user's own values of these come first.
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20", "PGCONNECT_TIMEOUT": "5"}
_ONE_SHORT_TRY = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}
# A run's folder is its experiment's, then /RUN_ID/artifacts, in a column of 200 characters. SQLite ignores widths.
_LONGEST_FOLDER = 200 - len(f"/{'0' * 32}/artifacts")


class Store:
    def __init__(self, location: Location, *, create: bool = True) -> None:
        self.location = location
        self._create = create
        with explained(location):
            self.client = connect(location, create=create)
            found = list(every(self.client.search_experiments, ViewType.ALL))
            self.experiments: dict[str, str] = {each.experiment_id: each.name for each in found}
            if homes := _old_homes(location, found):
                raise UserError(
                    f"The store {location} was moved or copied from {homes[0]}, where its runs still point. "
                    f"Run: {location.command('relocate')}"
                )
            self._close_dead_runs([each.experiment_id for each in found if each.lifecycle_stage == "active"])

    def open_registry(self) -> None:
        """Call it before any use of registered models. Where they are kept apart, other work does not need them."""
        if registry := self.location.separate_registry():
            with explained(registry):
                _make_ready(registry, create=self._create)
            mlflow.set_registry_uri(registry.uri)
            self.client = MlflowClient(self.location.uri, registry.uri)

    def outer_run(self) -> Run | None:
        """The user's active run, or that of MLFLOW_RUN_ID, if it is in this store."""
        run = self.find_run(self.location.outer.run_id or "")
        return run if run and run.info.lifecycle_stage == "active" else None

    def experiment_name(self, given: str | None) -> str:
        """`tracking.experiment`, or else the one in which MLflow itself would start a run."""
        if given:
            return given
        run, outer = self.outer_run(), self.location.outer
        if not (experiment_id := run.info.experiment_id if run else outer.experiment_id):
            return outer.experiment_name or _EXPERIMENT
        if experiment_id not in self.experiments:
            raise UserError(
                f"{self.location} has no experiment {experiment_id}, which MLFLOW_EXPERIMENT_ID or "
                "mlflow.set_experiment has chosen. Set tracking.experiment to a name."
            )
        return self.experiments[experiment_id]

    def experiment_id(self, given: str | None) -> str:
        """Creates the experiment if it is new."""
        client, location = self.client, self.location
        with explained(location):
            name = self.experiment_name(given)
            experiment = client.get_experiment_by_name(name) or _create_experiment(client, location, name)
            if experiment.lifecycle_stage != "active":
                raise UserError(f"The experiment {name!r} is deleted. Restore it, or set another tracking.experiment.")
            if location.database and HOME not in experiment.tags:
                home = str(location.database.parent)
                despite_races(lambda: client.set_experiment_tag(experiment.experiment_id, HOME, home))
        _require_room(location, experiment.artifact_location, "Set another tracking.experiment.")
        return str(experiment.experiment_id)

    def find_run(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id) if re.fullmatch(r"\w{1,256}", run_id, re.ASCII) else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def has(self, run_id: str, artifact: str) -> bool:
        folder = artifact.rpartition("/")[0] or None
        return any(file.path == artifact for file in self.client.list_artifacts(run_id, folder))

    @contextmanager
    def downloaded(self, run_id: str, name: str = "") -> Iterator[Path]:
        """One of the run's artifacts, or all of them."""
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(self.client.download_artifacts(run_id, name, scratch))

    def runs(self, experiment_id: str, query: str) -> Iterator[Run]:
        """Newest first."""
        return every(self.client.search_runs, [experiment_id], query)

    def children_of(self, parent: Run) -> list[Run]:
        """A sweep's configurations, and their blends."""
        children = self.runs(parent.info.experiment_id, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")
        return [each for each in children if each.data.tags.keys() & {KEY, BLEND} and each.data.tags.get(KIND) != "run"]

    def top_of(self, run: Run) -> Run:
        """A configuration's sweep. Any other run stands for itself, even if it is nested under the user's."""
        is_a_child = run.data.tags.get(KIND) == "configuration"
        return (self.find_run(run.data.tags.get("mlflow.parentRunId", "")) if is_a_child else None) or run

    def _close_dead_runs(self, experiment_ids: list[str]) -> None:
        running = every(self.client.search_runs, experiment_ids, "attributes.status = 'RUNNING'")
        # All pages first, because closing a run moves the later ones up.
        for run_id in [run.info.run_id for run in running if _is_dead(run)] if experiment_ids else ():
            with machine_lock(self.location):
                # Since the search, it may have finished, or another command may have closed it or resumed it.
                run = self.client.get_run(run_id)
                if run.info.status == "RUNNING" and _is_dead(run):
                    self.client.set_tag(run_id, "failure", "Its process was killed.")
                    self.client.set_terminated(run_id, "KILLED")


def connect(location: Location, *, create: bool) -> MlflowClient:
    mlflow.set_tracking_uri(location.uri)  # some of MLflow's artifact code reads only the global settings
    mlflow.set_registry_uri(location.uri)
    _make_ready(location, create=create)
    return MlflowClient(location.uri, location.uri)


def _make_ready(location: Location, *, create: bool) -> None:
    for name, value in _PATIENCE.items():
        os.environ.setdefault(name, value)
    os.environ.pop("MLFLOW_ENABLE_WORKSPACES", None)  # a server's switch, under which a database takes no plain client
    if location.is_server:
        with one_short_try():
            MlflowClient(location.uri, location.uri).search_experiments(max_results=1)
    elif (workspace := os.environ.get("MLFLOW_WORKSPACE", "").strip()) not in ("", "default"):
        raise location.explain(
            f"MLFLOW_WORKSPACE names {workspace!r}, and {location} is a database, where runs would go to the default "
            "workspace. Set tracking.uri to the mlflow server that has the workspaces, or unset MLFLOW_WORKSPACE."
        )
    elif location.database:
        if schema.is_missing(location.database):
            if not create:
                raise UserError(f"There is no store at {location}. Train a model first, or set tracking.uri.")
            schema.create(location.database)
        schema.require_current_schema(location)
    else:
        with machine_lock(location):  # the first to connect makes the tables
            schema.require_current_schema(location)
            MlflowClient(location.uri, location.uri)


def machine_lock(location: Location) -> AbstractContextManager[object]:
    """Shared by this user's commands on this machine that use the store."""
    name = hashlib.sha256(f"{Path.home()} {location}".encode()).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir(), f"deltasweep-{name}.lock"))


@contextmanager
def one_short_try() -> Iterator[None]:
    """For a server that has not answered yet, or has stopped answering."""
    before = {name: os.environ[name] for name in _ONE_SHORT_TRY}
    os.environ.update(_ONE_SHORT_TRY)
    try:
        yield
    finally:
        os.environ.update(before)


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
def commit_without_waiting_for_the_disk(connection: Any, _: object = None) -> None:
    """In WAL mode this stays consistent through any crash; a power cut may lose the last commits."""
    if isinstance(connection, sqlite3.Connection) and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")


def checkpoint(location: Location) -> None:
    """Move SQLite's write-ahead log into the database, so that the one file is the whole store."""
    if location.database:
        with suppress(sqlite3.Error), closing(sqlite3.connect(location.database, timeout=0)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def owner_tags() -> dict[str, str]:
    process = psutil.Process()
    return {HOST: socket.gethostname(), _PROCESS: f"{process.pid} {_started(process):.2f}"}


def _started(process: psutil.Process) -> float:
    """Seconds from boot, which a corrected clock does not change. It tells a process from a later one of its id."""
    return process.create_time() - psutil.boot_time()


def _is_dead(run: Run) -> bool:
    """Only this machine's processes can be known to be gone."""
    if run.data.tags.get(HOST) != socket.gethostname():
        return False
    pid, started = run.data.tags[_PROCESS].split()
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or abs(_started(process) - float(started)) > 2
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def relocate(location: Location) -> Path | None:
    """Mends a SQLite store that was moved or copied. Returns the backup, or None if there was nothing to mend."""
    if (database := location.database) is None:
        raise UserError(f"Only a SQLite store can be relocated, and {location} is not one.")
    with explained(location):
        homes = _old_homes(location, every(connect(location, create=False).search_experiments, ViewType.ALL))
        return schema.move_paths(database, homes) if homes else None


def _old_homes(location: Location, experiments: Iterable[Experiment]) -> list[str]:
    homes = {experiment.tags[HOME] for experiment in experiments if HOME in experiment.tags}
    return sorted(homes - {str(location.database.parent)}) if location.database else []


def _create_experiment(client: MlflowClient, location: Location, name: str) -> Experiment:
    entities.require_short("tracking.experiment", name)
    folder = None if location.is_server else location.artifacts_uri
    advice = (
        "Work in a folder with a shorter path. Or, with MLFLOW_TRACKING_URI set to the store, choose a short one: "
        f"mlflow experiments create -n {shlex.quote(name)} -l FOLDER"
    )
    _require_room(location, folder or "", advice)
    tags = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not on traces
    if location.database:
        tags[HOME] = str(location.database.parent)
    try:
        return client.get_experiment(client.create_experiment(name, folder, tags))
    except MlflowException:
        if experiment := client.get_experiment_by_name(name):  # another command was first
            return experiment
        raise


def _require_room(location: Location, folder: str, advice: str) -> None:
    if len(folder) > _LONGEST_FOLDER and not (location.database or location.is_server):
        raise UserError(
            f"The experiment's files go to {folder}. That has {len(folder)} characters, "
            f"and the store {location} has room for {_LONGEST_FOLDER}. {advice}"
        )
