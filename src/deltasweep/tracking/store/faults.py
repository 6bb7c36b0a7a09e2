"""Tells a store that cannot be used from a mistake in the program, and from a race with another command."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy
from mlflow.exceptions import MlflowException, RestException

from deltasweep.errors import UserError
from deltasweep.tracking.location import Location

_WRAPPERS = (sqlalchemy.exc.StatementError, sqlalchemy.exc.PendingRollbackError)
_DRIVER_FAULTS = ("OperationalError", "InterfaceError", "DataError", "InsufficientPrivilege")  # as drivers name them
_LONGEST_CAUSE = 500
_LOST_A_RACE = re.compile("UNIQUE constraint failed|duplicate key|Duplicate entry|Giving up after")
_MOST_RACES = 20  # each is lost to a command that then has no need to race again

Answer = TypeVar("Answer")

# The first pattern that is found in the cause gives the advice.
_ADVICE = {
    "malformed|not a database": "The database is damaged. Restore it from a copy, or move it away to start a new one.",
    "No module named": "Install its driver; for PostgreSQL, run pip install '.[postgres]' in deltasweep's folder.",
    "No space left|disk is full|File too large|quota exceeded|disk I/O": "Check that the disk has room.",
    "database is locked": "Another program is holding the database. Close that program, then try again.",
    "value too long|Data too long": "Shorten the project folder's path, tracking.experiment or tracking.register.",
    "authentication failed|no password|UNAUTHENTICATED|error code 401": "Check the user and the password in its URI.",
    "permission denied for|PERMISSION_DENIED|error code 403": "Ask the store's owner for the right to write to it.",
    'database ".*" does not exist': "Create that database, or correct its name in the URI.",
    "must be in the 'active' state": "It was deleted while this command ran. Restore it, or start again.",
    r"Permission denied|Read-only|readonly|unable to open|Not a directory|File exists|Operation not permitted": (
        "Check that the folder can be written."
    ),
    "(?i)disable workspaces|active workspace|workspace '": (
        "For workspaces, set tracking.uri to an mlflow server that has them, and name one in MLFLOW_WORKSPACE."
    ),
    "too many 5": "The server failed; its log says why.",
    "(?i)connect|timed out|timeout|resolve host|error code 404|valid JSON": (
        "Check the store's URI, and that the server is running."
    ),
}


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Turns a fault of the store into one line that names it. Any other error passes, with its traceback."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = unwrapped(error)
        text = _in_one_line(cause)
        advice = next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, text)), "")
        is_refusal = isinstance(cause, MlflowException) and advice
        if not (is_refusal or _comes_from_outside(cause)):
            raise
        message = f"The store {location} failed ({location.hide(text)[:_LONGEST_CAUSE]}). {advice}"
        raise location.explain(message.strip()) from error


def despite_races(write: Callable[[], Answer]) -> Answer:
    """MLflow looks for a row and then inserts it. If another command inserts it in between, the next try finds it.

    It is for the rows that commands share: a dataset, a tag of an experiment, a version's number and an alias.
    """
    for _ in range(_MOST_RACES):
        try:
            return write()
        except MlflowException as error:
            if not _LOST_A_RACE.search(str(error)):
                raise
    return write()


def unwrapped(error: BaseException) -> BaseException:
    """MLflow and SQLAlchemy wrap whatever is raised inside them, from a full disk to a TypeError."""
    while isinstance(error, _WRAPPERS) or type(error).__module__.startswith("mlflow."):
        inner = error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner
    return error


def _comes_from_outside(cause: BaseException) -> bool:
    if isinstance(cause, OSError | ModuleNotFoundError | RestException):
        return True
    if type(cause) is sqlite3.DatabaseError:  # a damaged file
        return True
    return any(kind.__name__ in _DRIVER_FAULTS for kind in type(cause).__mro__)


def _in_one_line(cause: BaseException) -> str:
    """A server quotes a database's error after a preamble of SQLAlchemy's, and before the statement."""
    text = str(cause).partition("[SQL:")[0]
    text = text.rpartition("Original exception was:")[2]
    text = re.sub(r"\(raised as a result of[^)]*\)", "", text)
    return f"{type(cause).__name__}: {' '.join(text.split())}"
