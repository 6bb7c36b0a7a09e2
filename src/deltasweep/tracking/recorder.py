"""Runs the `Writer` in a second process. Importing MLflow and writing to it take longer than training does,
and hold Python's lock throughout, so only another process can do them meanwhile."""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

from deltasweep.errors import UserError, cause_of
from deltasweep.process import configure_process
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location

_MOST_WAITING = 64  # calls; training pauses when the store is this far behind


class Recorder:
    """`send` queues a call of a `Writer` method. Calls run in order, and none runs after one has failed."""

    def __init__(self, settings: TrackingSettings) -> None:
        self.location = Location.of(settings)
        # A session of its own keeps Ctrl-C from it: it is told to close its runs, and ends when its input does.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._line = ThreadPoolExecutor(1)
        self._waiting: deque[Future[Any]] = deque()
        self._opening = (self.location, settings)
        self._used = False
        self._failure: UserError | None = None

    def send(self, method: str, *arguments: object) -> Future[Any]:
        self.check()
        self._used = True
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > _MOST_WAITING):
            self._waiting.popleft().result()
        self._waiting.append(self._line.submit(self._call, method, arguments))
        return self._waiting[-1]

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        if method != "close":
            self.check()
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((self._opening, method, arguments), self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (OSError, EOFError):
            answer = UserError("The process that writes to MLflow ended unexpectedly.")
        if isinstance(answer, UserError):
            self._failure = answer
            raise answer
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for future in self._waiting:
            future.cancel()
        if self._used:
            killed = isinstance(error, KeyboardInterrupt)
            cause = "Interrupted." if killed else cause_of(error) if error else ""
            with suppress(UserError):
                self._line.submit(self._call, "close", ("KILLED" if killed else "FAILED", cause)).result()
        else:
            self._process.kill()
        self._line.shutdown()
        self._process.communicate()


def _serve() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler may send it to every process of a job
    configure_process()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # MLflow prints links of its own

    from deltasweep.tracking.store import checkpoint, explained
    from deltasweep.tracking.writer import Writer

    writer, location = None, None
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the command has ended, or was killed
        while True:
            (location, settings), method, arguments = pickle.load(sys.stdin.buffer)
            answer: object = None
            try:
                with explained(location):
                    if writer or method != "close":
                        writer = writer or Writer(location, settings)
                        answer = getattr(writer, method)(*arguments)
            except UserError as error:
                answer = UserError(str(error))
            pickle.dump(answer, answers)
            answers.flush()
    if writer and location:
        writer.close("KILLED", "Its process was killed.")
        checkpoint(location)
    os._exit(0)  # taking MLflow's modules apart would only keep the command waiting


if __name__ == "__main__":
    _serve()
