"""Opens the store: creates it safely, or says promptly why it cannot be used."""

import hashlib
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException

from deltasweep.errors import UserError, cause_of
from deltasweep.tracking.location import Location, sqlite_uri
from deltasweep.tracking.store.owners import close_dead_runs

HOME = "deltasweep.home"  # an experiment's tag: the folder that held the SQLite file when it was last used
_PROBE_SECONDS = "10"
_STORE_FAULTS = (MlflowException, sqlalchemy.exc.SQLAlchemyError, sqlite3.Error, OSError, ImportError)


class Store:
    def __init__(self, location: Location, *, create: bool = True) -> None:
        self.location = location
        with explained(location):
            self.client = connect(location, create=create)
            experiments = self.experiments()
            if homes := old_homes(location, experiments):
                raise UserError(
                    f"The store {location} was moved or copied from {homes[0]}, where its runs still point. "
                    "Run: deltasweep relocate"
                )
            close_dead_runs(self.client, [e.experiment_id for e in experiments if e.lifecycle_stage == "active"])

    def experiments(self) -> list[Experiment]:
        return list(self.client.search_experiments(ViewType.ALL))

    def experiment_id(self, name: str) -> str:
        """Creates the experiment if it is new."""
        location, client = self.location, self.client
        tags = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not on traces
        home = {HOME: str(location.database.parent)} if location.database else {}
        if (experiment := client.get_experiment_by_name(name)) is None:
            try:
                return client.create_experiment(
                    name, None if location.is_server else location.artifacts.as_uri(), tags | home
                )
            except MlflowException:
                if (experiment := client.get_experiment_by_name(name)) is None:  # else another command was first
                    raise
        if experiment.lifecycle_stage != "active":
            raise UserError(f"The experiment {name!r} is deleted. Restore it, or set another tracking.experiment.")
        if home and HOME not in experiment.tags:
            client.set_experiment_tag(experiment.experiment_id, HOME, home[HOME])
        return str(experiment.experiment_id)

    def find_run(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id) if re.fullmatch(r"\w+", run_id) else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    @contextmanager
    def downloaded(self, run_id: str, name: str = "") -> Iterator[Path]:
        """One of the run's artifacts, or all of them."""
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(self.client.download_artifacts(run_id, name, scratch))

    def runs(self, experiment_id: str, query: str) -> Iterator[Run]:
        """Newest first."""
        token = None
        while True:
            page = self.client.search_runs([experiment_id], query, max_results=200, page_token=token)
            yield from page
            if not (token := page.token):
                return


def old_homes(location: Location, experiments: list[Experiment]) -> list[str]:
    homes = {experiment.tags[HOME] for experiment in experiments if HOME in experiment.tags}
    return sorted(homes - {str(location.database.parent)}) if location.database else []


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Turns whatever the store's libraries raise into one line that names the store."""
    try:
        yield
    except UserError:
        raise
    except _STORE_FAULTS as error:
        cause = cause_of(error)
        if "malformed" in cause or "not a database" in cause:
            advice = "The database is damaged. Restore it from a copy, or move it away to start a new one."
        elif "No module named" in cause:
            advice = "Install its driver; for PostgreSQL, run pip install '.[postgres]' in deltasweep's folder."
        elif location.database or "Errno 28" in cause:
            advice = "Check that the disk has room and that the folder can be written."
        else:
            advice = "Check tracking.uri, and that the server is running."
        raise location.explain(f"The store {location} failed ({cause[:400]}). {advice}") from error


def connect(location: Location, *, create: bool) -> MlflowClient:
    mlflow.set_tracking_uri(location.uri)  # some of MLflow's artifact code reads only the global setting
    mlflow.set_registry_uri(location.uri)
    if location.is_server:
        return _connect_to_server(location)
    if database := location.database:
        if not (database.exists() and database.stat().st_size):
            if not create:
                raise UserError(f"There is no store at {location}. Train a model first, or set tracking.uri.")
            _create(database)
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")  # MLflow would retry a damaged file for minutes
        return MlflowClient(location.uri, location.uri)
    os.environ.setdefault("PGCONNECT_TIMEOUT", _PROBE_SECONDS)
    sqlalchemy.create_engine(location.uri, poolclass=sqlalchemy.NullPool).connect().close()  # as would this
    with machine_lock(location):  # the first to connect makes the tables
        return MlflowClient(location.uri, location.uri)


def machine_lock(location: Location) -> AbstractContextManager[object]:
    """Shared by this user's commands on this machine that use the store."""
    name = hashlib.sha256(f"{Path.home()} {location}".encode()).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir(), f"deltasweep-{name}.lock"))


def _connect_to_server(location: Location) -> MlflowClient:
    client, before = MlflowClient(location.uri, location.uri), dict(os.environ)
    os.environ.update(MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", MLFLOW_HTTP_REQUEST_TIMEOUT=_PROBE_SECONDS)
    try:
        client.search_experiments(max_results=1)
    finally:
        for name, default in (("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3"), ("MLFLOW_HTTP_REQUEST_TIMEOUT", "120")):
            os.environ[name] = before.get(name, default)
    return client


def _create(database: Path) -> None:
    """Build the tables in a folder of their own, so that no other command, and no crash, sees half a store."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if database.exists() and database.stat().st_size:
            return
        with tempfile.TemporaryDirectory(dir=database.parent, prefix=".new-") as scratch:
            tables, whole = Path(scratch, "tables.db"), Path(scratch, "whole.db")
            MlflowClient(sqlite_uri(tables)).search_experiments()
            with closing(sqlite3.connect(tables)) as source, closing(sqlite3.connect(whole)) as copy:
                source.backup(copy)
                copy.execute("PRAGMA journal_mode = WAL")  # readers then never block the writer
            for leftover in ("-wal", "-shm"):  # of a database that was moved away
                Path(f"{database}{leftover}").unlink(missing_ok=True)
            whole.replace(database)


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
def _commit_without_waiting_for_the_disk(connection: Any, _: object) -> None:
    """In WAL mode this stays consistent through any crash; a power cut may lose the last commits."""
    if isinstance(connection, sqlite3.Connection) and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")


def checkpoint(location: Location) -> None:
    """Move SQLite's write-ahead log into the database, so that the one file is the whole store."""
    if location.database:
        with suppress(sqlite3.Error), closing(sqlite3.connect(location.database, timeout=0)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
