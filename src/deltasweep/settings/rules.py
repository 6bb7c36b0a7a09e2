"""Rules that check a setting's value and return it in one canonical, hashable form, and the groups of such settings."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self

from deltasweep.errors import UserError
from deltasweep.support.wording import listing, suggest

Rule = Callable[[Any], Any]


class Expected(Exception):
    """Raised by a rule, with a description of the values that it takes."""


def number(expected: str, holds: Callable[[float], bool]) -> Rule:
    def rule(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise Expected(expected)
        real = float(value)
        if not (math.isfinite(real) and holds(real)):
            raise Expected(expected)
        return int(real) if real.is_integer() and abs(real) < 1e15 else real  # 1.0 and 1 are one setting

    return rule


def whole(low: int, high: int) -> Rule:
    return number(f"a whole number from {low} to {high:,}", lambda n: n.is_integer() and low <= n <= high)


positive = number("a number above 0", lambda n: 0 < n < 1e30)
non_negative = number("a number, 0 or more", lambda n: 0 <= n < 1e30)
below_one = number("a number from 0 up to, but not including, 1", lambda n: 0 <= n < 1)


def optional(rule: Rule) -> Rule:
    return lambda value: None if value is None else rule(value)


def one_of(*choices: str) -> Rule:
    def rule(value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise Expected("one of " + ", ".join(repr(c) if len(c) < 2 else c for c in choices))
        return value

    return rule


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Expected("true or false")
    return value


def text(value: Any) -> str:
    """Hydra reads a name such as 2024 or true as a number or a boolean; take it back as text."""
    if value is None or value == "" or isinstance(value, list | tuple | Mapping):
        raise Expected("one name or value")
    return str(value)


def each(rule: Rule) -> Rule:
    """A list, where a single value stands for a list of one and null for an empty one."""

    def each_rule(value: Any) -> tuple[Any, ...]:
        items = () if value is None else value if isinstance(value, list | tuple) else (value,)
        try:
            return tuple(rule(item) for item in items)
        except Expected as expected:
            raise Expected(f"a list in which each item is {expected}") from None

    return each_rule


def auto_or_columns(value: Any) -> str | tuple[str, ...]:
    """A column that is named auto stands in a list: [auto]."""
    return "auto" if value == "auto" else each(text)(value)


def column_or_none(value: Any) -> str | None:
    """Or auto, until the load stage has settled it. A column with one of these names is typed as Auto or None."""
    return None if value in (None, "none") else text(value)


def markers(value: Any) -> tuple[str, ...]:
    """Markers for all columns, and 'column=marker' for one. {column: markers} is the same as the latter."""
    found: list[str] = []
    for item in each(lambda item: item)(value):
        if isinstance(item, Mapping):
            found += [f"{column}={mark}" for column, marks in item.items() for mark in each(text)(marks)]
        else:
            found += each(text)(item)
    return tuple(found)


def lines(value: Any) -> int | tuple[int, ...]:
    rule = each(whole(1, 10**9)) if isinstance(value, list | tuple) else whole(0, 10**9)
    checked: int | tuple[int, ...] = rule(value)
    return checked


def separator(value: Any) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text(value), text(value))
    if len(character) != 1 or character in '"\r\n' or not character.isascii():
        raise Expected("one character, tab or space")
    return character


def class_weight(value: Any) -> str | tuple[tuple[str, float], ...]:
    if value == "balanced":
        return "balanced"
    try:
        return tuple((str(label), positive(weight)) for label, weight in dict(value).items())
    except (TypeError, ValueError, Expected):
        raise Expected("balanced, or positive weights by label such as {0:1,1:3}") from None


def threshold(value: Any) -> float | str:
    expected = "a number between 0 and 1, f1, or a required recall such as recall:0.9"
    if value == "f1":
        return "f1"
    if isinstance(value, str) and value.startswith("recall:"):
        try:
            return f"recall:{number(expected, lambda n: 0 < n <= 1)(float(value.removeprefix('recall:')))}"
        except ValueError:
            raise Expected(expected) from None
    return float(number(expected, lambda n: 0 < n < 1)(value))


def metric(value: Any) -> str:
    """Which names may follow depends on the target, so the task checks that."""
    if not isinstance(value, str) or not value.startswith(("cv_", "train_")):
        raise Expected("cv_ or train_ and then a metric, such as one of cv_accuracy, cv_log_loss and cv_rmse")
    return value


def texts_by_name(value: Any) -> tuple[tuple[str, str], ...]:
    """From {name: text}, or from [[name, text]], in which Hydra takes any name."""
    try:
        return tuple((text(name), text(words)) for name, words in dict(value or {}).items())
    except (TypeError, ValueError, Expected):
        raise Expected("texts by name, such as {chol:'Serum cholesterol'}") from None


_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_COMPARISON = re.compile(r" *([<>]=?) *([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?) *")


def comparisons_by_name(value: Any) -> tuple[tuple[str, str], ...]:
    with suppress(Expected):
        pairs = texts_by_name(value)
        if isinstance(value, Mapping | list | tuple | None) and all(_COMPARISON.fullmatch(each) for _, each in pairs):
            return pairs
    raise Expected("metrics, each with >=, <=, > or < and a number, such as {test_roc_auc:'>=0.8'}")


def holds(score: float, comparison: str) -> bool:
    ((sign, bound),) = _COMPARISON.findall(comparison)
    return bool(_COMPARISONS[sign](score, float(bound)))


def formulas_by_name(value: Any) -> tuple[tuple[str, str], ...]:
    """A formula of null is none, so that a sweep can try doing without a column."""
    try:
        return tuple((text(name), text(formula)) for name, formula in dict(value or {}).items() if formula is not None)
    except (TypeError, ValueError, Expected):
        raise Expected("formulas by name, such as {bmi:'weight / height ** 2'}") from None


SEED = whole(0, 2**32 - 1)


def setting(default: Any, rule: Rule) -> Any:
    return field(default=default, metadata={"rule": rule})


def by_member(default: Any, rule: Rule) -> Any:
    """A setting in which the configurations of one stack may differ."""
    return field(default=default, metadata={"rule": rule, "by_member": True})


@dataclass(frozen=True)
class Section:
    """A group of keys. Constructing one checks every value."""

    @classmethod
    def prefix(cls) -> str:
        name = cls.__name__.removesuffix("Settings").lower()
        return f"{name}." if name else ""

    def __post_init__(self) -> None:
        for item in fields(self):
            if rule := item.metadata.get("rule"):
                value = getattr(self, item.name)
                try:
                    object.__setattr__(self, item.name, rule(value))
                except Expected as expected:
                    raise UserError(f"{self.prefix()}{item.name} must be {expected}, not {value!r}.") from None

    @classmethod
    def of(cls, config: Any) -> Self:
        """Build the section, and the sections within it, from plain dictionaries."""
        known = {item.name: item for item in fields(cls)}
        if not isinstance(config, Mapping):
            keys = listing(cls.prefix() + name for name in known)
            raise UserError(f"{cls.prefix()[:-1]} is a group of keys, not a value. Set one of {keys}.")
        values = {}
        for name, value in config.items():
            if name not in known:
                key = f"{cls.prefix()}{name}"
                raise UserError(f"There is no setting {key}.{suggest(key, cls().flat())}")
            default = known[name].default
            values[name] = default.of(value) if isinstance(default, Section) else value
        return cls(**values)

    def with_keys(self, keys: Mapping[str, Any]) -> Self:
        """With other values for some dotted keys."""
        changes: dict[str, Any] = {}
        for name in dict.fromkeys(key.partition(".")[0] for key in keys):
            inner = {key.partition(".")[2]: value for key, value in keys.items() if key.startswith(f"{name}.")}
            changes[name] = getattr(self, name).with_keys(inner) if inner else keys[name]
        return replace(self, **changes)

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted key, in the form that a config would give it."""
        flat: dict[str, Any] = {}
        prefix = self.prefix()
        for name, value in vars(self).items():
            if isinstance(value, Section):
                flat |= value.flat()
            elif isinstance(value, tuple):
                flat[prefix + name] = dict(value) if value and type(value[0]) is tuple else list(value)
            else:
                flat[prefix + name] = value
        return flat


def shared_values(section: Section) -> tuple[Any, ...]:
    """The values that all configurations of a stack have in common."""
    return tuple(getattr(section, item.name) for item in fields(section) if not item.metadata.get("by_member"))
