"""Small pieces of the sentences that users read, and settings as they would type them."""

import difflib
import math
import re
import shlex
import statistics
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


def figures(values: Sequence[float], decimals: int = 3) -> list[str]:
    """Values of one quantity, such as a score and its interval, all with the same digits. NaN is written as nothing."""
    sizes = [abs(value) for value in values if math.isfinite(value)] or [0.0]
    usual = statistics.median_low(sizes)
    if 0 < max(sizes) < 0.001 or usual >= 1e9:
        style = f".{decimals - 1}e"
    elif 0 < max(sizes) < 0.01:
        style = f"z.{decimals + 1}f"
    else:
        style = f"z,.{max(0, decimals + 1 - len(str(int(usual))))}f"
    return [format(value, style if abs(value) < 1e15 else ".2e") if math.isfinite(value) else "" for value in values]


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def override(key: str, value: object) -> str:
    """`key=value` with the quotes that Hydra's grammar and the shell need."""
    text = f"{key}={hydra_value(value)}"
    # Double quotes are easier to read around single ones, and safe where the shell has nothing to expand.
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


def hydra_value(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        if any(hydra_value(key) != key or ":" in key for key in value):  # Hydra has no quotes for a key
            return hydra_value(list(value.items()))
        return "{" + ",".join(f"{key}:{hydra_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(hydra_value, value)) + "]"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"(?!(?i:null|true|false|inf|nan)$)([A-Za-z_/][\w./:@-]*|0|-?[1-9]\d*)", value, re.ASCII):
        return value
    # Within quotes, Hydra reads backslashes as escapes only before a quote, and OmegaConf only before ${.
    escaped = re.sub(r"(\\*)('|\$\{)", r"\1\1\\\2", value)
    return "'" + re.sub(r"(\\+)\Z", r"\1\1", escaped) + "'"
