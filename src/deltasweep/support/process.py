"""The process's own settings. Using deltasweep as a library leaves them as they were."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock


def configure_process() -> None:
    # Importing our libraries makes millions of long-lived objects; sweeping them for cycles takes a third of the time.
    gc.set_threshold(200_000, 50, 50)
    # NumPy's products are small here, and its idle threads spin on the cores that training and the store need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.disable(logging.ERROR)  # every failure that matters arrives as an exception
    warnings.simplefilter("ignore")


@contextmanager
def importing_libraries() -> Iterator[None]:
    """Their objects live as long as the process, so no search for cycles need ever look at them. It saves 0.3 s."""
    if "torch" in sys.modules:  # as in a program that runs several commands
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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
