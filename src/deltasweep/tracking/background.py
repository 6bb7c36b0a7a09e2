"""The store, in a second process.

Importing MLflow and writing to it take longer than training does, and hold Python's lock throughout, so only
another process can do them meanwhile. It also keeps MLflow's global settings out of a user's own process.
"""

import pickle
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from deltasweep.errors import UserError, cause_of
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import Call, PastRun, RunFacts, StoredModel, training_rows_in
from deltasweep.tracking.location import MODEL_FORMS, Location


class _Methods:
    """Stands for a class of store/, which this process must not import: `Writer.begin` is the text "Writer.begin"."""

    def __init__(self, side: str) -> None:
        self._side = side

    def __getattr__(self, name: str) -> str:
        return f"{self._side}.{name}"


if TYPE_CHECKING:  # so that mypy checks each call against the method that answers it
    from deltasweep.tracking.store.deleter import Deleter as Deleter
    from deltasweep.tracking.store.reader import Reader as Reader
    from deltasweep.tracking.store.writer import Writer as Writer
else:
    Deleter, Reader, Writer = _Methods("Deleter"), _Methods("Reader"), _Methods("Writer")

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Side = TypeVar("Side")

_BEHIND = 16  # calls
_MOST_WAITING = 64  # calls; training pauses when the store is this far behind


class Pipe:
    """To the process, which starts importing MLflow at once."""

    def __init__(self) -> None:
        # A session of its own keeps Ctrl-C from it: it is told to close its runs, and ends when its input does.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from deltasweep.tracking.store import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._is_used = False

    def prepare(self, location: Location) -> None:
        """The first thing that the process reads. It gives no answer."""
        assert self._process.stdin
        with suppress(OSError):  # the first call will find that it has ended
            pickle.dump(location, self._process.stdin)
            self._process.stdin.flush()

    def ask(self, call: Call) -> Any:
        """A failure comes back as an exception."""
        assert self._process.stdin and self._process.stdout
        self._is_used = True
        try:
            pickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError):
            return UserError("The process that talks to MLflow ended unexpectedly.")

    def close(self) -> None:
        if not self._is_used:
            self._process.kill()
        self._process.communicate()


class BackgroundStore:
    """Calls run in order, and none runs after one has failed."""

    def __init__(self, settings: TrackingSettings) -> None:
        self.location = Location.of(settings)
        self.settings = settings
        self._pipe = Pipe()
        self._pipe.prepare(self.location)
        self._line = ThreadPoolExecutor(1)
        self._waiting: deque[Future[Any]] = deque()
        self._failure: Exception | None = None
        self._sending = Lock()

    def send(
        self,
        method: Callable[Concatenate[Side, Arguments], Answer],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Future[Answer]:
        """Queue a call, as in `send(Writer.amend, record)`. Any thread may."""
        self.check()
        with self._sending:
            while self._waiting and (self._waiting[0].done() or len(self._waiting) > _MOST_WAITING):
                self._waiting.popleft().result()
            self._waiting.append(self._line.submit(self._call, method, arguments, named))
            return self._waiting[-1]

    def send_or_none(self, method: Callable[[Reader, str], Answer], argument: str) -> Answer | None:
        """A question that the command can do without, so its failure stops no later call."""
        call = Call(self.location, self.settings, str(method), (argument,), {})
        answer: Any = self._line.submit(self._pipe.ask, call).result()
        return None if isinstance(answer, Exception) else answer

    @property
    def is_behind(self) -> bool:
        """Whether several calls are waiting. What can be left for later should then be."""
        return sum(not future.done() for future in self._waiting.copy()) > _BEHIND

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _call(self, method: Callable[..., Any], arguments: tuple[object, ...], named: dict[str, object]) -> Any:
        if method != Writer.close:
            self.check()
        answer = self._pipe.ask(Call(self.location, self.settings, str(method), arguments, named))
        if isinstance(answer, Exception):
            self._failure = answer
            raise answer
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._waiting:
            self._close_runs(error)
        self._line.shutdown()
        self._pipe.close()

    def _close_runs(self, error: BaseException | None) -> None:
        """What is already trained is still written, unless the user is waiting for the command to stop."""
        ending = ("FAILED", cause_of(error) if error else "")
        if isinstance(error, KeyboardInterrupt):
            ending = ("KILLED", "Interrupted.")
            for future in self._waiting.copy():
                future.cancel()
        with suppress(Exception):
            self._line.submit(self._call, Writer.close, ending, {}).result()


def find_model(name: str | None, settings: TrackingSettings, store: BackgroundStore | None = None) -> StoredModel:
    """By a folder, a URI, or None for the latest winner. Without a `store`, one is opened if it is needed."""
    if name is not None and ":/" not in name:
        found = _in_folder(name)
        return _with_its_run(found, store) if store and found.run_id else found
    with nullcontext(store) if store else BackgroundStore(settings) as opened:
        answer = opened.send(Reader.model, name)
        import_module("deltasweep.data.new_rows")  # pandas loads here while MLflow loads there
        return answer.result()


def find_runs(names: Sequence[str], settings: TrackingSettings) -> list[PastRun]:
    """Each by a run's id, a model's URI or a folder. The store is opened once, if it is needed."""
    in_store = [name for name in names if ":/" in name or re.fullmatch("[0-9a-f]{32}", name)]
    with BackgroundStore(settings) if in_store else nullcontext() as store:
        asked = {name: store.send(Reader.past_run, name) for name in in_store if store}
        import_module("deltasweep.data.new_rows")
        found = {name: answer.result() for name, answer in asked.items()}
    return [found.get(name) or PastRun(name, _in_folder(name), RunFacts({}, {}), {}) for name in names]


def _with_its_run(found: StoredModel, store: BackgroundStore) -> StoredModel:
    """A folder may come from another store, or its run may have another model by now."""
    original = store.send_or_none(Reader.model, f"runs:/{found.run_id}/model")
    return replace(original, uri=found.uri) if original and original.model.files() == found.model.files() else found


def _in_folder(name: str) -> StoredModel:
    from deltasweep.portable.model import Model

    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise UserError(f"There is no folder {name!r}. {MODEL_FORMS}")
    model, described = Model.load(folder), folder / "MLmodel"
    text = described.read_text("utf-8", errors="replace") if described.is_file() else ""
    run_id = re.search(r"(?m)^run_id: '?(\w+)", text)
    date = re.search(r"(?m)^utc_time_created: '?([\d-]{10})", text)
    rows = training_rows_in(folder)
    return StoredModel(name, model, rows, run_id=run_id[1] if run_id else None, date=date[1] if date else None)
