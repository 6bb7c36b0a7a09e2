"""Small pieces of the sentences that users read."""

import difflib
from collections.abc import Iterable, Sequence

_CLOSE = 0.75


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing if none is close."""
    likeness = {other: _likeness(name.casefold(), other.casefold()) for other in known}
    closest = max(likeness, key=likeness.__getitem__, default=None)
    return f" Did you mean {closest}?" if closest and likeness[closest] >= _CLOSE else ""


def _likeness(name: str, other: str) -> float:
    """Of dotted keys, the last parts count: train.foo is not close to train.lr, but model.lr is."""
    whole = difflib.SequenceMatcher(None, name, other).ratio()
    last = difflib.SequenceMatcher(None, name.rpartition(".")[2], other.rpartition(".")[2]).ratio()
    return last + whole / 100  # the whole name settles a tie


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def counted(number: int, rows: str) -> str:
    """`61 test rows`, or `1 test row`"""
    return f"{number:,} {rows.replace('rows', 'row', 1) if number == 1 else rows}"


def as_text(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """A table in aligned columns, of which the first `left` are flush left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [*map(str.ljust, row[:left], widths[:left]), *map(str.rjust, row[left:], widths[left:])]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def joined(phrases: Sequence[str]) -> str:
    """`a, b and c`"""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def figure(value: float, decimals: int = 3) -> str:
    """A score in few digits, whether it is a share, a price or a millionth."""
    size = abs(value)
    if size >= 1e9 or 0 < size < 0.001:
        return f"{value:.{decimals}g}"
    whole_digits = len(str(int(size)))
    return f"{value:,.{max(0, decimals + 1 - whole_digits)}f}"
