"""All that imports MLflow: the store, the runs and the model flavour. It runs only in processes of our own."""

import os
import pickle
import signal
import sys
from contextlib import suppress

from deltasweep.support.process import configure_process

# Set before MLflow is imported. It is to call no address that the user did not give, and to print nothing.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
os.environ["MLFLOW_ENABLE_ASYNC_LOGGING"] = "false"  # a run is FINISHED only once its metrics are written


def serve() -> None:
    """The other end of `BackgroundStore`'s pipe: reads the store's location, then answers calls until input ends."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler may send it to every process of a job
    configure_process()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # MLflow prints links of its own
    from deltasweep.tracking.store.session import Session

    session = Session()
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the command has ended, or was killed
        session.prepare(pickle.load(sys.stdin.buffer))
        while True:
            pickle.dump(session.ask(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
    session.close()
    os._exit(0)  # taking MLflow's modules apart would only keep the command waiting
