"""A database's tables: made whole for a new store, never migrated in an old one, and mended in a moved one."""

import shlex
import sqlite3
import time
import uuid
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import mlflow
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from mlflow import MlflowClient

from deltasweep.support.wording import override
from deltasweep.tracking.calls import DESCRIPTION, HOME
from deltasweep.tracking.location import Location, sqlite_uri

_PATHS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]
_DESCRIPTIONS = [  # their lines name the store
    ("tags", "value", f"key = '{DESCRIPTION}'"),
    ("logged_model_tags", "tag_value", f"tag_key = '{DESCRIPTION}'"),
    ("model_versions", "description", "true"),
]


def require_current_schema(location: Location) -> None:
    """Call it before MLflow opens a database, which migrates any that lacks a table.

    It also fails at once on a damaged file or a silent server, where MLflow would retry for minutes.
    """
    try:
        engine = sqlalchemy.create_engine(location.uri, poolclass=sqlalchemy.NullPool)
    except (sqlalchemy.exc.ArgumentError, ValueError) as error:
        raise location.explain(f"{location} is not the URI of a database or a server ({error}).") from None
    with engine.connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        is_new = revision is None and not sqlalchemy.inspect(connection).has_table("experiments")
    known = _revisions()
    if is_new or revision == known[0]:
        return
    if revision is None or revision in known:
        raise location.explain(_older(location))
    raise location.explain(
        f"The store {location} was made by a newer MLflow than this one, {mlflow.__version__}, and is left as it is. "
        "Run: pip install --upgrade mlflow. Or set tracking.uri to another store."
    )


@cache
def _revisions() -> list[str]:
    """All that this MLflow knows, the newest first."""
    migrations = ScriptDirectory(Path(mlflow.__file__).parent / "store" / "db_migrations")
    return [script.revision for script in migrations.walk_revisions()]


def _older(location: Location) -> str:
    if location.database:
        backup = f"copy {location.database} while no program uses it"
    else:
        backup = "with pg_dump, for PostgreSQL"
    return (
        f"The store {location} was made by an older MLflow, and is left as it is. To use it, first back it up "
        f"({backup}), because the older MLflow cannot read it afterwards. "
        f"Then run: mlflow db upgrade {shlex.quote(location.hide(location.uri))}\n"
        "Or set tracking.uri to another store."
    )


def is_missing(database: Path) -> bool:
    return not database.exists() or database.stat().st_size == 0


@cache
def empty_database() -> sqlite3.Connection:
    """A new SQLite store. MLflow takes a second or two to build one, so this is done ahead, in memory."""
    name = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    connection = sqlite3.connect(name, uri=True, check_same_thread=False)
    MlflowClient(f"sqlite:///{name}&uri=true").search_experiments()
    return connection


def create(database: Path) -> None:
    """The file gets its name last, so that no other command, and no crash, sees half a store."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if not is_missing(database):
            return
        new = database.with_name(f".new-{database.name}")
        new.unlink(missing_ok=True)
        with closing(sqlite3.connect(new)) as connection:
            empty_database().backup(connection)
            connection.execute("PRAGMA journal_mode = WAL")  # readers then never block the writer
        for leftover in ("-wal", "-shm"):  # of a database that was moved away
            Path(f"{database}{leftover}").unlink(missing_ok=True)
        new.replace(database)


def move_paths(database: Path, homes: list[str]) -> Path:
    """MLflow keeps absolute paths, and has no call to change them. Returns a backup of the database as it was."""
    backup = database.with_name(f"{database.name}.{time.strftime('%Y%m%d-%H%M%S')}.backup")
    moves = [
        {"old": f"{form(Path(home))}/", "new": f"{form(database.parent)}/"}
        for home in homes
        for form in (str, Path.as_uri)
    ]
    uris = [(sqlite_uri(Path(home, database.name)), sqlite_uri(database)) for home in homes]
    lines = [(form(old), form(new)) for old, new in uris for form in (partial(override, "tracking.uri"), repr)]
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        with closing(sqlite3.connect(backup)) as copy:
            connection.backup(copy)
        with connection:  # one transaction
            for table, column in _PATHS:
                connection.executemany(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    moves,
                )
            for table, column, rows in _DESCRIPTIONS:
                connection.executemany(f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE {rows}", lines)
            connection.execute("UPDATE experiment_tags SET value = ? WHERE key = ?", (str(database.parent), HOME))
    return backup
