"""A user's own function as the value of a setting: FILE.py:NAME, MODULE:NAME, or from Python the object itself.

Making the value only reads the source. The code runs when `load` is called, here or on a worker that was sent it.
"""

import hashlib
import inspect
import linecache
import pickle
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable
from importlib import import_module
from importlib.util import decode_source, find_spec
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any, TypeVar

from deltasweep.errors import UserError, cause_of
from deltasweep.settings import rules
from deltasweep.support.wording import suggest

Kind = TypeVar("Kind")

_OF_AN_OBJECT = re.compile(r"\w+@[0-9a-f]{8}")  # how an object is written among the overrides
_NOT_THE_USERS = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parents[1]))

_FORMS = {  # how each kind is made of the function f
    "Activation": "Activation(f, slope), where slope(z, a) is the derivative of a = f(z)",
    "Cost": "Cost(f, delta), where delta(z, y) is the derivative of f(z, y) by z",
    "Metric": "Metric(f, higher_is_better=True)",
    "Optimizer": "Optimizer(f), where f(g) turns the gradient into the direction of the step",
}

_ONE_AT_A_TIME = RLock()
_modules: dict[str, ModuleType] = {}  # by digest, so a file runs once, and again when it has been edited
_objects: dict[str, "Own"] = {}  # those that this process was given, by their text
_originals: dict[str, object] = {}  # the same by digest; unlike a copy, they still know their lines


class Own(str):
    """The text of the setting, which also carries the code that it names."""

    name: str
    source: bytes
    digest: str  # changes when the code does
    path: Path | None = None  # None for an object
    _module = ""  # if it was named as one
    _pickled = b""

    @classmethod
    def named(cls, text: str) -> "Own":
        if _OF_AN_OBJECT.fullmatch(text):
            if text not in _objects:
                raise UserError(f"{text} was a Python object. Give it to deltasweep.train, or use FILE.py:NAME.")
            return _objects[text]
        own = cls(text)
        where, _, own.name = text.rpartition(":")
        if where.endswith(".py"):
            own.path = Path(where).expanduser().resolve()
        else:
            own.path = _file_of(where)
            own._module = where
        if not own.path.is_file():
            raise UserError(f"There is no file {own.path} for {text}. Write FILE.py:NAME or MODULE:NAME.")
        own.source = own.path.read_bytes()
        own.digest = _digest(own.source)
        return own

    @classmethod
    def of_object(cls, value: tuple[Any, ...]) -> "Own":
        """Its digest covers the values that its functions refer to, so two closures of one function differ."""
        functions = [item for item in value if callable(item)]
        name = getattr(functions[0], "__name__", "")
        name = name if name.isidentifier() and name.isascii() else type(value).__name__.lower()
        pickled = _by_value(value, functions)
        own = cls(f"{name}@{_digest(pickled)[:8]}")
        own.name, own.digest, own._pickled = name, _digest(pickled), pickled
        own.source = "\n".join(dict.fromkeys(map(_source_of, functions))).encode()
        _originals[own.digest] = value
        return _objects.setdefault(str(own), own)

    def __eq__(self, other: object) -> bool:
        """The same text with other code is another value."""
        return str(self) == str(other) and self.digest == getattr(other, "digest", self.digest)

    __ne__, __hash__ = object.__ne__, str.__hash__

    @property
    def file_name(self) -> str:
        return self.path.name if self.path else f"{self.name}.py"

    def load(self, kind: type[Kind]) -> Kind:
        found = self._in_module(self.path) if self.path else _originals.get(self.digest) or pickle.loads(self._pickled)
        if not isinstance(found, kind):
            what = "a bare function" if inspect.isroutine(found) else f"of the type {type(found).__name__}"
            then = " Give that a name in a file, and name it here." if self.path else ""
            raise UserError(f"{self} is {what}. Make it with deltasweep.{_FORMS[kind.__name__]}.{then}")
        return found

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """An exception comes back as one sentence that shows the user's line."""
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            raise UserError(f"{self} raised {cause_of(error)}{self._place_of(error)}") from error

    def _in_module(self, path: Path) -> Any:
        with _ONE_AT_A_TIME:
            if self.digest not in _modules:
                _modules[self.digest] = self.call(self._run, path)
        names = vars(_modules[self.digest])
        if self.name not in names:
            raise UserError(f"{path.name} defines no {self.name!r}.{suggest(self.name, names)}")
        return names[self.name]

    def _run(self, path: Path) -> ModuleType:
        """From the source as it was read, since a worker has no such file. It may import the files beside it."""
        if self._module and str(path).startswith(_NOT_THE_USERS):  # an installed library must not run twice
            return import_module(self._module)
        module = sys.modules[f"_own_{self.digest}"] = ModuleType(f"_own_{self.digest}")
        package = self._module if path.name == "__init__.py" else self._module.rpartition(".")[0]
        module.__file__, module.__package__ = str(path), package
        code = compile(self.source, path, "exec", dont_inherit=True)
        linecache.cache[str(path)] = len(self.source), None, decode_source(self.source).splitlines(True), str(path)
        folder = str(Path.cwd() if package else path.parent)
        sys.path.append(folder)
        try:
            exec(code, vars(module))
        finally:
            sys.path.remove(folder)
        return module

    def _place_of(self, error: Exception) -> str:
        if isinstance(error, SyntaxError):  # it names its own file and line
            return f": {(error.text or '').strip()}"
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename == str(self.path) or not frame.filename.startswith((*_NOT_THE_USERS, "<frozen")):
                return f" ({Path(frame.filename).name}, line {frame.lineno}{f': {frame.line}' if frame.line else ''})"
        return ""


def is_object(value: object) -> bool:
    """An Activation, a Cost, a Metric or an Optimizer: each is a named tuple that begins with its function."""
    return isinstance(value, tuple) and hasattr(value, "_fields") and callable(value[0])


def bare_function(*kinds: str) -> UserError:
    """For one that is given from Python, as one of these kinds or as any."""
    forms = "; or ".join(f"deltasweep.{_FORMS[kind]}" for kind in kinds or _FORMS)
    return UserError(f"A bare function f is no setting. Make it with {forms}.")


def or_own(rule: rules.Rule, kind: str) -> rules.Rule:
    """The rule's values, or the user's own function."""

    def own_rule(value: Any) -> Any:
        if isinstance(value, Own):
            return value
        if is_object(value):
            return Own.of_object(value)
        if callable(value):
            raise bare_function(kind)
        if isinstance(value, str) and (":" in value or _OF_AN_OBJECT.fullmatch(value)):
            return Own.named(value)
        try:
            return rule(value)
        except rules.Expected as expected:
            raise rules.Expected(f"{expected}, or FILE.py:NAME of your own deltasweep.{kind}") from None

    return own_rule


def _file_of(module: str) -> Path:
    """Found without importing anything. The current folder comes first, as it does for `python -m`."""
    top, *rest = module.split(".")
    if not all(part.isidentifier() for part in (top, *rest)) or top == "__main__":
        raise UserError(f"{module!r} names no module or Python file. Write FILE.py:NAME or MODULE:NAME.")
    places = [Path(top)]
    if spec := find_spec(top):
        places += map(Path, spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")])
    for place in places:
        for path in (Path(f"{place.joinpath(*rest)}.py"), place.joinpath(*rest, "__init__.py")):
            if path.is_file():
                return path.resolve()
    raise UserError(f"There is no module {module} with Python source, in the current folder or installed.")


def _by_value(value: object, functions: list[Any]) -> bytes:
    """With the code of the user's own modules inside, which a worker could not import."""
    import cloudpickle

    modules = {inspect.getmodule(getattr(function, "func", function)) for function in functions}
    files = {module: getattr(module, "__file__", None) for module in modules}
    theirs = [module for module, file in files.items() if file and not file.startswith(_NOT_THE_USERS)]
    with _ONE_AT_A_TIME:
        for module in theirs:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(value))
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(f"Your function refers to something that cannot be copied ({cause_of(error)}).") from None
        finally:
            for module in theirs:
                cloudpickle.unregister_pickle_by_value(module)


def _source_of(function: Any) -> str:
    try:
        return inspect.getsource(getattr(function, "func", function))
    except (OSError, TypeError):
        return f"# Python has no source for {getattr(function, '__name__', type(function).__name__)}.\n"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
