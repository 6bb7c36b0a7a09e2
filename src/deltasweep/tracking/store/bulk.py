"""Writes runs straight into a SQLite store, many in one transaction.

MLflow's client commits a run in a dozen steps, and builds and checks several objects for each of its 300 rows, which
takes far longer than training a child does. These are the rows that it would write. The tables are private to
MLflow, so other stores, and other revisions of its schema, go through the client.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from mlflow.entities import Metric

from deltasweep.tracking.store.connection import commit_without_waiting_for_the_disk

Row = tuple[object, ...]

# Add a revision once tests/tracking/test_stores.py has compared these rows with the client's on it.
TESTED_REVISIONS = {"f4a9b2c7d1e6"}  # MLflow 3.18

_PAIR = ("run_uuid", "key", "value")
_POINT = (*_PAIR, "timestamp", "step", "is_nan")
_RUN = ("run_uuid", "experiment_id", "name", "user_id", "status", "start_time", "end_time", "artifact_uri")
_THE_SAME_IN_EVERY_RUN = {
    "lifecycle_stage": "active",
    "deleted_time": None,
    "source_type": "UNKNOWN",
    "source_name": "",
    "source_version": "",
    "entry_point_name": "",
}
_ONLY_THE_ENDING = "ON CONFLICT (run_uuid) DO UPDATE SET status = excluded.status, end_time = excluded.end_time"
_COLUMNS = {
    "runs": (*_RUN, *_THE_SAME_IN_EVERY_RUN),
    "tags": _PAIR,
    "params": _PAIR,
    "metrics": _POINT,
    "latest_metrics": _POINT,
}


class RunRows(NamedTuple):
    """A new run, or more of one that is open."""

    run_id: str
    experiment_id: str
    name: str
    status: str
    start_time: int
    end_time: int | None
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[Metric]
    replaces_metrics: bool


def knows_the_tables(database: Path) -> bool:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    return revision in TESTED_REVISIONS


def write(database: Path, runs: Sequence[RunRows]) -> None:
    with _transaction(database) as connection:
        for run in runs:
            if run.replaces_metrics:
                _delete_metrics(connection, run.run_id)
            for table, rows in _rows(run).items():
                columns = _COLUMNS[table]
                into = f"INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
                statement = f"INSERT {into} {_ONLY_THE_ENDING}" if table == "runs" else f"REPLACE {into}"
                connection.executemany(statement, rows)


def forget_metrics(database: Path, run_id: str) -> None:
    """MLflow has no call for this."""
    with _transaction(database) as connection:
        _delete_metrics(connection, run_id)


@contextmanager
def _transaction(database: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        commit_without_waiting_for_the_disk(connection)
        with connection:
            yield connection


def _delete_metrics(connection: sqlite3.Connection, run_id: str) -> None:
    for table in ("metrics", "latest_metrics"):
        connection.execute(f"DELETE FROM {table} WHERE run_uuid = ?", [run_id])


def _rows(run: RunRows) -> dict[str, list[Row]]:
    def point(metric: Metric) -> Row:
        return run.run_id, metric.key, metric.value, metric.timestamp, metric.step, False

    latest: dict[str, Metric] = {}
    for metric in run.metrics:
        if metric.key not in latest or metric.step > latest[metric.key].step:
            latest[metric.key] = metric
    user = run.tags.get("mlflow.user", "unknown")
    own = (run.run_id, run.experiment_id, run.name, user, run.status, run.start_time, run.end_time, run.artifact_uri)
    return {
        "runs": [(*own, *_THE_SAME_IN_EVERY_RUN.values())],
        "tags": [(run.run_id, key, value) for key, value in run.tags.items()],
        "params": [(run.run_id, key, value) for key, value in run.params.items()],
        "metrics": [point(metric) for metric in run.metrics],
        "latest_metrics": [point(metric) for metric in latest.values()],
    }
