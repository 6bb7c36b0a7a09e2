"""Answers one command's calls."""

import traceback
from contextlib import suppress

from deltasweep.errors import UserError, cause_of
from deltasweep.tracking.calls import Reader, Request, Writer
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import schema
from deltasweep.tracking.store.connection import checkpoint, connect
from deltasweep.tracking.store.faults import explained
from deltasweep.tracking.store.reader import MlflowReader
from deltasweep.tracking.store.writer import MlflowWriter


class Session:
    def __init__(self) -> None:
        self._writer: MlflowWriter | None = None

    def prepare(self, location: Location) -> None:
        """Use the time before the first call. Nothing is created yet, and a fault is left for that call to meet."""
        if not location.database:
            return
        with suppress(Exception):
            if schema.is_missing(location.database):
                schema.empty_database()
            else:
                connect(location, create=False)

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
            fault = RuntimeError(request.location.hide(cause_of(error)))
            fault.add_note(request.location.hide(traceback.format_exc()))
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
