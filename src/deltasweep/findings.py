"""What the product notices about a table, a split or a result, as a value. checks/ has each code's sentence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Keys = Mapping[str, Any]  # settings by their keys, such as {"data.drop": ["refund"]}


class Severity(StrEnum):
    NOTE = "note"  # worth knowing
    ACTED = "acted"  # the product was sure, and did something about it
    WARNING = "warning"  # the result is right, but weak or uncertain
    STOP = "stop"  # the data cannot settle it, and a guess could give a wrong result


@dataclass(frozen=True)
class Finding:
    code: str  # the same in every release, so that a script can test for it
    severity: Severity
    columns: tuple[str, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)  # the figures behind it, as JSON values
    fix: Keys = field(default_factory=dict)  # what would mend it or, once acted on, what did
    undo: Keys = field(default_factory=dict)  # what takes that action back


def note(code: str, *columns: str, fix: Keys | None = None, **values: Any) -> Finding:
    return Finding(code, Severity.NOTE, columns, values, fix or {})


def acted(code: str, *columns: str, fix: Keys | None = None, undo: Keys | None = None, **values: Any) -> Finding:
    return Finding(code, Severity.ACTED, columns, values, fix or {}, undo or {})


def warning(code: str, *columns: str, fix: Keys | None = None, **values: Any) -> Finding:
    return Finding(code, Severity.WARNING, columns, values, fix or {})
