"""What a command is busy with: a line that updates on a terminal, and a line now and then anywhere else."""

import sys
import time
from collections.abc import Callable
from threading import Event, RLock, Thread

from tqdm import tqdm

_REFRESH_SECONDS = 0.25
_LINE_SECONDS = 15
_ERASE = "\r\x1b[K"


class Status:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.lock = RLock()
        self._say = say
        self._on_terminal = sys.stderr.isatty()
        self._closed = Event()
        self._is_drawn = False
        self.begin(None)
        Thread(target=self._keep_showing, daemon=True).start()

    def begin(self, phase: str | None, total: float | None = None) -> None:
        """None is a phase with nothing to show."""
        with self.lock:
            self.erase()
            self._phase, self._total, self._done = phase, total, 0.0
            self._started = time.monotonic()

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
        shape = f"{self._phase} {{percentage:.0f}}%{bar} {{elapsed}}, {{remaining}} to go"
        return tqdm.format_meter(self._done, self._total, elapsed, ncols=70, bar_format=shape)
