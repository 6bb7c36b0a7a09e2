"""Hides one of a library's warnings for a while. The filters belong to the whole process, so threads take turns."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_FILTERS = RLock()


@contextmanager
def filters_restored() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings():
        yield


@contextmanager
def quiet(message: str) -> Iterator[None]:
    """`message` is a pattern for the warning's start."""
    with filters_restored():
        warnings.filterwarnings("ignore", message)
        yield
