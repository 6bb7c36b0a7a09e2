"""Where a command's words, its --json and its report go, and the line that says what it is busy with."""

import json
import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from threading import Event, RLock, Thread
from typing import Any, Self, TextIO

from tqdm import tqdm

from deltasweep.cli.usage import Invocation
from deltasweep.data.outputs import save
from deltasweep.errors import cause_of, redact
from deltasweep.findings import Finding, Severity, warning
from deltasweep.tracking.calls import REPORT, now

NOT_PASSED = 3  # the exit code, where a gate was not met or an alias was held back
_REFRESH_SECONDS = 0.25
_LINE_SECONDS = 15
_WIDEST = 90  # characters
_ERASE = "\r\x1b[K"


class Terminal:
    """With --json, standard output gets the one document, and the words go to standard error."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation
        self.started = now()
        self.status = Status(self.say)
        self.exit_code = 0
        self.gives_a_list = False  # as when Hydra runs the command once for each job
        self._documents: list[object] = []

    def say(self, *lines: str) -> None:
        self._write(sys.stderr if self.invocation.json else sys.stdout, lines)

    def warn(self, text: str) -> None:
        self._write(sys.stderr, (f"Warning: {text}",))

    def tell(self, *findings: Finding) -> None:
        from deltasweep.checks import sentence

        for finding in findings:
            write = self.warn if finding.severity is Severity.WARNING else self.say
            write(sentence(finding, cells=True))

    def show_links(self, links: Mapping[str, str]) -> None:
        self.say("", *(f"{name + ':':9}{link}" for name, link in links.items()))

    def conclude(self, passed: bool) -> None:
        """Of several jobs, one that did not pass decides."""
        self.exit_code = self.exit_code if passed else NOT_PASSED

    def give(self, document: object) -> None:
        """It is printed once the command has ended well."""
        self._documents.append(document)

    def save_report(self, report: dict[str, bytes], folder: Path) -> dict[str, str]:
        """Returns the link to show."""
        if REPORT not in report:
            return {}
        try:
            save([report[REPORT]], folder / REPORT)
        except OSError as error:
            self.tell(warning("report_not_saved", error=cause_of(error)))
            return {}
        return {"Report": str(folder / REPORT)}

    def _write(self, stream: TextIO, lines: tuple[str, ...]) -> None:
        with self.status.lock:
            self.status.erase()
            try:
                print(*map(redact, lines), sep="\n", file=stream, flush=True)
            except BrokenPipeError:  # the reader, such as head, has had enough; the work goes on
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.status.close()
        if self.invocation.json and self._documents and not error:
            document = self._documents if self.gives_a_list else self._documents[0]
            self._write(sys.stdout, (json.dumps(document, indent=2, allow_nan=False),))


class Status:
    """A line that updates on a terminal, and a line now and then anywhere else."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.lock = RLock()
        self._say = say
        self._on_terminal = sys.stderr.isatty()
        self._closed = Event()
        self._is_drawn = False
        self.begin(None)
        Thread(target=self._keep_showing, daemon=True).start()

    def begin(self, phase: str | None, total: float | None = None, time_limit: float | None = None) -> None:
        """None is a phase with nothing to show."""
        with self.lock:
            self.erase()
            self._phase, self._total, self._done = phase, total, 0.0
            self._started, self._time_limit = time.monotonic(), time_limit or math.inf
            self.remark = ""

    def advance(self, amount: float) -> None:
        with self.lock:
            self._done = min(self._done + amount, self._total or 0)

    def reach(self, done: float) -> None:
        self._done = done

    def erase(self) -> None:
        if self._is_drawn:
            print(_ERASE, end="", file=sys.stderr, flush=True)
            self._is_drawn = False

    def close(self) -> None:
        self._closed.set()
        self.begin(None)

    def _keep_showing(self) -> None:
        while not self._closed.wait(_REFRESH_SECONDS if self._on_terminal else _LINE_SECONDS):
            with self.lock:
                if self._phase and self._on_terminal:
                    print(_ERASE + self._line("|{bar}|"), end="", file=sys.stderr, flush=True)
                    self._is_drawn = True
                elif self._phase:
                    self._say(self._line(","))

    def _line(self, bar: str) -> str:
        elapsed = time.monotonic() - self._started
        if not self._total:
            return f"{self._phase} ... {tqdm.format_interval(elapsed)}"
        done = max(self._done, self._total * min(elapsed / self._time_limit, 1))  # whichever will end it first
        shape = f"{self._phase} {{percentage:.0f}}%{bar} {{elapsed}}, {{remaining}} to go{{postfix}}"
        width = min(shutil.get_terminal_size().columns - 1, _WIDEST) if self._on_terminal else _WIDEST
        return tqdm.format_meter(done, self._total, elapsed, ncols=width, bar_format=shape, postfix=self.remark)


def new_output_folder() -> Path:
    """Named as Hydra names that of a run."""
    return Path("outputs", datetime.now().strftime("%Y-%m-%d/%H-%M-%S.%f")).absolute()


def as_records(table: Any) -> Any:
    """A DataFrame as --json gives it: an object for each row, with null for a number that is missing or infinite."""
    return json.loads(table.to_json(orient="records", double_precision=15))
