"""Writes runs straight into a SQLite store, many in one transaction.

MLflow's client commits a run in a dozen steps, and builds and checks several objects for each of its 300 rows. On two
cores, the 64 jobs of `make sweep` took 27 to 31 s of CPU time through it, and 19 to 20 s with this. These are the rows
that it would write. The tables are private to MLflow, so other stores and other revisions go through the client.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mlflow.entities import Metric

from deltasweep.tracking.store.connection import commit_without_waiting_for_the_disk

# Add a revision once tests/tracking/test_stores.py has compared these rows with the client's on it.
TESTED_REVISIONS = {"f4a9b2c7d1e6"}  # MLflow 3.18

_THE_SAME_IN_EVERY_RUN = {
    "lifecycle_stage": "active",
    "deleted_time": None,
    "source_type": "UNKNOWN",
    "source_name": "",
    "source_version": "",
    "entry_point_name": "",
}
_ONLY_THE_ENDING = "ON CONFLICT (run_uuid) DO UPDATE SET status = excluded.status, end_time = excluded.end_time"


class RunRows(NamedTuple):
    """A new run, or more of one that is open."""

    run: dict[str, Any]  # its row of the table `runs`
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
        for run, tags, params, metrics, replaces_metrics in runs:
            run_id = run["run_uuid"]
            if replaces_metrics:
                _delete_metrics(connection, run_id)
            row = run | _THE_SAME_IN_EVERY_RUN
            places = ", ".join(f":{column}" for column in row)
            connection.execute(f"INSERT INTO runs ({', '.join(row)}) VALUES ({places}) {_ONLY_THE_ENDING}", row)
            for table, pairs in (("tags", tags), ("params", params)):
                rows = [(run_id, *pair) for pair in pairs.items()]
                connection.executemany(f"REPLACE INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)", rows)
            for table, points in (("metrics", metrics), ("latest_metrics", _latest(metrics))):
                connection.executemany(
                    f"REPLACE INTO {table} (run_uuid, key, value, timestamp, step, is_nan) VALUES (?, ?, ?, ?, ?, 0)",
                    [(run_id, point.key, point.value, point.timestamp, point.step) for point in points],
                )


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


def _latest(metrics: list[Metric]) -> list[Metric]:
    """The point of each key's last step."""
    return list({metric.key: metric for metric in sorted(metrics, key=lambda metric: metric.step)}.values())
