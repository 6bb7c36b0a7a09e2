"""Answers one command's calls."""

import traceback

from deltasweep.errors import UserError, cause_of
from deltasweep.tracking.calls import Reader, Request, Writer
from deltasweep.tracking.store.connection import checkpoint, explained
from deltasweep.tracking.store.reader import MlflowReader
from deltasweep.tracking.store.writer import MlflowWriter


class Session:
    def __init__(self) -> None:
        self._writer: MlflowWriter | None = None

    def ask(self, request: Request) -> object:
        """A failure comes back as an exception that can be pickled."""
        if request.method is Writer.close and not self._writer:
            return None
        try:
            with explained(request.location):
                method = getattr(self._side_for(request), request.method.__name__)
                return method(*request.arguments, **request.named)
        except UserError as error:
            return UserError(str(error))
        except Exception as error:
            fault = RuntimeError(cause_of(error))
            fault.add_note(traceback.format_exc())
            return fault

    def close(self) -> None:
        if self._writer:
            self._writer.close("KILLED", "Its process was killed.")
            checkpoint(self._writer.location)

    def _side_for(self, request: Request) -> Reader | Writer:
        if request.method in vars(Reader).values():
            return MlflowReader(request.location, request.settings)
        self._writer = self._writer or MlflowWriter(request.location, request.settings)
        return self._writer
