"""The other end of `BackgroundStore`'s pipe: reads the store's location, then answers calls until its input ends."""

import os
import pickle
import signal
import sys
from contextlib import suppress

from deltasweep.support.process import configure_process


def serve() -> None:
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


if __name__ == "__main__":
    serve()
