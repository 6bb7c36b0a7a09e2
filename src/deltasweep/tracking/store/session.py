"""Answers one command's calls."""

import traceback
from contextlib import suppress
from typing import Any

from deltasweep.errors import UserError, cause_of
from deltasweep.tracking.calls import Call
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import schema
from deltasweep.tracking.store.connection import checkpoint, connect
from deltasweep.tracking.store.deleter import Deleter
from deltasweep.tracking.store.faults import explained
from deltasweep.tracking.store.reader import Reader
from deltasweep.tracking.store.writer import Writer


class Session:
    def __init__(self) -> None:
        self._writer: Writer | None = None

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
        if call.method == "Writer.close" and not self._writer:
            return None
        try:
            with explained(call.location):
                return self._method_for(call)(*call.arguments, **call.named)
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

    def _method_for(self, call: Call) -> Any:
        side, name = call.method.split(".")
        if side != "Writer":
            return getattr({"Reader": Reader, "Deleter": Deleter}[side](call.location, call.settings), name)
        self._writer = self._writer or Writer(call.location, call.settings)
        return getattr(self._writer, name)
