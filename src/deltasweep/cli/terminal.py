"""Where a command's words go."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Self, TextIO

from deltasweep.cli.invocation import Invocation
from deltasweep.cli.status import Status
from deltasweep.tracking.records import now


class Terminal:
    """With --json, standard output gets the one document, and the words go to standard error."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation
        self.started = now()
        self.status = Status(self.say)

    def say(self, *lines: str) -> None:
        self._write(sys.stderr if self.invocation.json else sys.stdout, lines)

    def warn(self, text: str) -> None:
        self._write(sys.stderr, (f"Warning: {text}",))

    def show_links(self, links: Mapping[str, str]) -> None:
        self.say("", *(f"{name + ':':9}{link}" for name, link in links.items()))

    def give(self, document: object) -> None:
        if self.invocation.json:
            self._write(sys.stdout, (json.dumps(document, indent=2, allow_nan=False),))

    def _write(self, stream: TextIO, lines: tuple[str, ...]) -> None:
        with self.status.lock:
            self.status.erase()
            try:
                print(*lines, sep="\n", file=stream, flush=True)
            except BrokenPipeError:  # the reader, such as head, has had enough; the work goes on
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.status.close()
