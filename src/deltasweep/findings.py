"""What the product notices about a table, a split or a result, as a value. checks/ has each code's sentence."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deltasweep.portable.columns.base import Doubt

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


def stop(code: str, *columns: str, fix: Keys, undo: Keys, **values: Any) -> Finding:
    """`fix` and `undo` are the two ways to go on: as the check suspects, and as if it had found nothing."""
    return Finding(code, Severity.STOP, columns, values, fix, undo)


def from_doubts(doubts: Iterable["Doubt"]) -> list[Finding]:
    """The code that ships inside a model marks rows, and knows nothing of findings."""
    return [warning(doubt.code, *doubt.columns, rows=int(doubt.rows.sum()), **doubt.values) for doubt in doubts]


def in_file(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Of a second file, such as that of `split.test_path`."""
    return [replace(finding, values={**finding.values, "in_file": name}) for finding in findings]


GATE_CODES = frozenset({"requirement_not_met", "forbidden_finding"})


def reasons_in(findings: Iterable[Finding]) -> list[Finding]:
    """Those that say why the gate is not met."""
    return [finding for finding in findings if finding.code in GATE_CODES]
