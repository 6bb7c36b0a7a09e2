"""Mends a SQLite store that was moved or copied. MLflow keeps absolute paths, and has no call to change them."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from deltasweep.errors import UserError
from deltasweep.tracking.location import Location
from deltasweep.tracking.store.connection import connect
from deltasweep.tracking.store.experiments import HOME, all_of, old_homes
from deltasweep.tracking.store.faults import explained

_PATHS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def relocate(location: Location) -> Path | None:
    """Returns the backup, or None if there was nothing to mend."""
    if (database := location.database) is None:
        raise UserError(f"Only a SQLite store can be relocated, and {location} is not one.")
    with explained(location):
        homes = old_homes(location, all_of(connect(location, create=False)))
        if not homes:
            return None
        backup = database.with_name(f"{database.name}.{time.strftime('%Y%m%d-%H%M%S')}.backup")
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            with closing(sqlite3.connect(backup)) as copy:
                connection.backup(copy)
            moves = [
                (f"{form(Path(home))}/", f"{form(database.parent)}/") for home in homes for form in (str, Path.as_uri)
            ]
            with connection:  # one transaction
                for table, column in _PATHS:
                    connection.executemany(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        [{"old": old, "new": new} for old, new in moves],
                    )
                connection.execute("UPDATE experiment_tags SET value = ? WHERE key = ?", (str(database.parent), HOME))
    return backup
