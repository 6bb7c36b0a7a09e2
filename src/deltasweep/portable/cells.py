"""What a cell means: a gap, a number or a category, whether it arrives as text or already typed."""

import math
import re
import unicodedata
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"})
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?", re.ASCII)
_CURRENCIES = "$£¥\u20a0-\u20bf"  # the range is Unicode's block of currency signs
_DECORATED = re.compile(rf"\A([+-]?)[{_CURRENCIES}]? ?(.*?) ?[{_CURRENCIES}%]?\Z")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’])(?:\d{2,3}\1)*\d{3}(?!\d|\1)")  # noqa: RUF001


def fold(text: str) -> str:
    """Text without the differences that people do not mean: letter case, padding and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    decimal: str = "."
    grouped: bool = True  # whether thousands may be separated, as in 265,000

    def number(self, cell: Any) -> float | None:
        """The cell's value, or None if it is not a number. Currency and percent signs are passed over."""
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, Real | np.bool_) or hasattr(cell, "is_finite") else None
        if self.decimal == "." and _DECIMAL.fullmatch(cell):
            return float(cell)
        text = _DECORATED.sub(r"\1\2", fold(cell).replace("\N{MINUS SIGN}", "-"))
        if self.grouped and (group := _GROUPED.match(text)) and group[1] != self.decimal:
            text = group[0].replace(group[1], "") + text[group.end() :]
        if self.decimal == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        return float(text) if _DECIMAL.fullmatch(text) else None


def key_of(cell: Any, notation: Notation = Notation()) -> str:
    """The one spelling by which categories, labels and markers are compared: 63, 63.0 and " 63" share it."""
    if isinstance(cell, bool | np.bool_):
        return str(bool(cell)).lower()
    text = fold(str(cell))
    if re.fullmatch(r"[1-9][0-9]*", text):  # a long code would lose digits as a float
        return text
    value = notation.number(cell)
    if value is None:
        return text
    return str(int(value)) if math.isfinite(value) and value.is_integer() else repr(value)


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct cells, so that each is interpreted once."""

    cells: list[Any]
    codes: NDArray[np.intp]  # by row, the place in `cells`, or -1 for a gap
    numbers: NDArray[np.float64]  # by distinct cell; NaN where it is no number

    @classmethod
    def of(cls, column: pd.Series, notation: Notation, markers: tuple[str, ...] = ()) -> "Distinct":
        codes, unique = pd.factorize(column)
        cells = unique.tolist()
        numbers = np.array([notation.number(cell) for cell in cells], dtype=np.float64)
        gaps = GAPS | {fold(marker) for marker in markers}
        marked = [Notation().number(marker) or notation.number(marker) for marker in markers]
        gap = np.isin(numbers, np.array(marked, dtype=np.float64))
        for n in np.flatnonzero(np.isnan(numbers)):
            gap[n] = fold(str(cells[n])) in gaps
        renumbered = np.append(np.where(gap, -1, np.cumsum(~gap) - 1), -1)
        return cls([cell for cell, no in zip(cells, gap, strict=True) if not no], renumbered[codes], numbers[~gap])

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]

    def values(self) -> NDArray[np.float64]:
        """By row, the number, or NaN."""
        return np.append(self.numbers, np.nan)[self.codes]

    def categories(self, notation: Notation) -> pd.Categorical:
        """By row, the key, or a gap."""
        keys = pd.Categorical([key_of(cell, notation) for cell in self.cells])
        return pd.Categorical.from_codes(np.append(keys.codes, -1)[self.codes], keys.categories)
