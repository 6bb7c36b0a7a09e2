"""Answers one command's calls."""

import traceback
from contextlib import suppress

from deltasweep.errors import UserError, cause_of
from deltasweep.tracking.calls import Call, Reader, Writer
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

    def ask(self, call: Call) -> object:
        """A failure comes back as an exception that can be pickled."""
        if call.method is Writer.close and not self._writer:
            return None
        try:
            with explained(call.location):
                method = getattr(self._side_for(call), call.method.__name__)
                return method(*call.arguments, **call.named)
        except UserError as error:
            return UserError(str(error))
        except Exception as error:
            fault = RuntimeError(call.location.hide(cause_of(error)))
            fault.add_note(call.location.hide(traceback.format_exc()))
            return fault

    def close(self) -> None:
        if self._writer:
            self._writer.close("KILLED", "Its process was killed.")
            checkpoint(self._writer.location)

    def _side_for(self, call: Call) -> Reader | Writer:
        if call.method in vars(Reader).values():
            return MlflowReader(call.location, call.settings)
        self._writer = self._writer or MlflowWriter(call.location, call.settings)
        return self._writer
