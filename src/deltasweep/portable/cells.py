"""Cells as missing values, numbers and words, whether they arrive as text or already typed."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# fmt: off
ERRORS = frozenset({  # what a spreadsheet shows for a formula that fails: in English, German, Spanish and French
    "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!",
    "#wert!", "#bezug!", "#zahl!", "#nv", "#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#n/d", "#valeur!", "#nom?",
})
# fmt: on
GAPS = ERRORS | {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"}
EXACT_INTEGERS = 2**53  # a float holds every whole number below this
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?", re.ASCII)
_PLAIN_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:[{decimal}][0-9]+)?(?:[eE][+-]?[0-9]{{1,3}})?$"
_WHOLE = re.compile(r"(?:\+|(-))?0*([1-9][0-9]*)(?:\.0)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’])(?:\d{2,3}\1)*\d{3}(?!\d|\1)")  # noqa: RUF001

# Unicode's block of full-width and half-width forms. NFKC as a whole would go too far, and make 102 of 10².
USUAL_WIDTH = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFFEF)}

_SYMBOL = "[$£¥\u20a0-\u20bf円元원]"  # the range is Unicode's block of currency signs
_CODE = (
    "(?:usd|eur|gbp|jpy|cny|inr|chf|cad|aud|nzd|hkd|sgd|krw|brl|mxn|zar|sek|nok|dkk|pln|czk|huf|rub|aed"
    r"|zł|kč|kr\.?|rs\.?)"
)
_SAME_CURRENCY = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "円": "¥", "inr": "₹", "rs": "₹"}
_AMOUNT = re.compile(
    rf"""(?P<sign_before>[(+-]?) \s? (?P<unit_before>{_SYMBOL}|[a-z]{{1,2}}\$|{_CODE}\s|rs\.)? \s?
    (?P<opening>[(+-]?) \s? (?P<digits>[0-9.,][0-9.,'’\se+-]*?|inf|infinity) (?:[.,]--?)? \s?
    (?P<closing>[)-]?) \s? (?P<unit_after>{_SYMBOL}|{_CODE}|%)? \s? (?P<sign_after>[)-]?)""",  # noqa: RUF001
    re.VERBOSE,
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}  # a ledger writes -5 as (5), or as 5-
_ZERO = re.compile(rf"({_SYMBOL}) ?-|- ?({_SYMBOL})")  # a spreadsheet's accounting format writes it as a dash
_MAY_BE_A_NAME = re.compile(r"\(|-\W*$|(?!e)[^\W\d]")  # as a category, (1) is not -1, nor is CAD 2 CHF 2


class Amount(NamedTuple):
    value: float
    unit: str = ""  # a currency, or %


def plain_text(text: str) -> str:
    """Text without the differences that people do not mean: letter case, padding, width and Unicode form."""
    return " ".join(usual_width(text).casefold().split())


def usual_width(text: str) -> str:
    """East Asian keyboards type full-width digits and letters, which mean the plain ones."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(USUAL_WIDTH))


def written(cell: Any) -> str:
    """The cell as a text file would have it, without padding. A typed 3.0 is "3"."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    elif isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_INTEGERS:
        cell = int(cell)
    elif isinstance(cell, datetime):
        cell = str(cell).removesuffix(" 00:00:00")
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers and dates."""

    decimal: str = "."
    grouped: bool = True  # whether thousands may be separated, as in 265,000
    format_1: bool = False  # read cells as the models of that format do: 45% is 45, and a typed True is 1
    date_order: str | None = None  # dmy, mdy or ymd, if it is given for the whole file

    def number(self, cell: Any) -> float | None:
        """The cell's value, or None if it is not a number. A currency is passed over, and 45% is 0.45."""
        if isinstance(cell, str):
            amount = self.amount(cell)
            return amount.value if amount else None
        if isinstance(cell, bool | np.bool_):
            return float(cell) if self.format_1 else None
        if isinstance(cell, Real) or hasattr(cell, "is_finite"):  # the second is a Decimal
            return float(cell)
        return None

    def amount(self, cell: str) -> Amount | None:
        """The number in a text, and the currency or the percent sign that it is written with."""
        if self.decimal == "." and _DECIMAL.fullmatch(cell):
            return Amount(float(cell))
        text = plain_text(cell).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
        parts = _AMOUNT.fullmatch(text)
        if not parts:
            zero = _ZERO.fullmatch(text)
            return Amount(0.0, _unit(zero[1] or zero[2])) if zero else None
        sign = _SIGNS.get("".join(parts.group("sign_before", "opening", "closing", "sign_after")))
        digits = self._ungrouped(parts["digits"])
        if self.decimal == ",":
            digits = digits.translate({ord(","): ".", ord("."): ","})
        if sign is None or not _DECIMAL.fullmatch(digits):
            return None
        unit = _unit(parts["unit_after"] or parts["unit_before"] or "")
        if unit == "%" and not self.format_1:
            return Amount(_hundredth(sign + digits), unit)
        return Amount(float(sign + digits), unit)

    def _ungrouped(self, text: str) -> str:
        group = _GROUPED.match(text)
        if not self.grouped or not group or group[1] == self.decimal:
            return text
        return group[0].replace(group[1], "") + text[group.end() :]


def _unit(text: str) -> str:
    unit = text.strip(". ")
    return _SAME_CURRENCY.get(unit, unit.upper())


def _hundredth(text: str) -> float:
    if "e" in text or "inf" in text:
        return float(text) / 100
    return float(f"{text}e-2")  # exactly what a workbook stores, which 0.7 / 100 is not


def key_of(cell: Any, notation: Notation = Notation()) -> str:
    """The one spelling by which categories, labels and markers are compared: 63, 63.0 and " 63" share it."""
    if isinstance(cell, bool | np.bool_):
        return str(bool(cell)).lower()
    text = plain_text(str(cell))
    value = notation.number(cell)
    if value is None or (isinstance(cell, str) and _MAY_BE_A_NAME.search(text)):
        return text
    whole = _WHOLE.fullmatch(text)
    if whole:  # taken from the text, since a long code would lose digits as a float
        digits = (whole[1] or "") + whole[2]
        if text == whole[2] or not notation.format_1:
            return digits
    return str(int(value)) if math.isfinite(value) and value.is_integer() else repr(value)


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct cells, so that each is interpreted once."""

    cells: pd.Index
    codes: NDArray[np.intp]  # by row, the place in `cells`, or -1 for a missing value
    numbers: NDArray[np.float64]  # by distinct cell; NaN where it is no number
    amounts: dict[str, Amount]  # the texts that are numbers with something more, such as $5, 1,200 or 007

    @classmethod
    def of(
        cls, column: pd.Series, notation: Notation, markers: tuple[str, ...] = (), not_missing: tuple[str, ...] = ()
    ) -> "Distinct":
        """`markers` mean a missing value, as `GAPS` do. `not_missing` are those of `GAPS` that do not."""
        codes, cells = pd.factorize(column)
        if not notation.format_1:
            cells = _as_in_a_file(cells)
        numbers, amounts = _numbers(cells, notation)

        is_word = np.isnan(numbers)
        if not markers and not is_word.any():
            return cls(cells, codes, numbers, amounts)
        gap = np.isin(numbers, marked_numbers(markers, notation))
        gap_words = GAPS.difference(map(plain_text, not_missing)).union(map(plain_text, markers))
        gap[is_word] = [plain_text(str(word)) in gap_words for word in cells[is_word].tolist()]
        if not gap.any():
            return cls(cells, codes, numbers, amounts)
        renumbered = np.where(gap, -1, np.cumsum(~gap) - 1)
        for marked in cells[gap].tolist():
            amounts.pop(marked, None)
        return cls(cells[~gap], np.append(renumbered, -1)[codes], numbers[~gap], amounts)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]

    @property
    def units(self) -> dict[str, str]:
        """Each currency or percent sign among the numbers, with the first cell that has it."""
        return {amount.unit: cell for cell, amount in reversed(self.amounts.items()) if amount.unit}

    def values(self) -> NDArray[np.float64]:
        """By row, the number, or NaN."""
        return np.append(self.numbers, np.nan)[self.codes]

    def by_row(self, by_cell: list[Any], gap: Any) -> NDArray[Any]:
        """Spread one value for each distinct cell over the rows."""
        spread: NDArray[Any] = np.array([*by_cell, gap])[self.codes]
        return spread


def _as_in_a_file(cells: pd.Index) -> pd.Index:
    """Undo what a type adds to a cell: the b'' of bytes, the midnight of a date, the stray digits of a float32."""
    if isinstance(cells, pd.CategoricalIndex):
        cells = cells.astype(cells.categories.dtype)
    if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
        return pd.Index(cells.to_numpy().astype(str).astype(np.float64))
    if cells.dtype.kind in "iufb" or isinstance(cells.dtype, pd.StringDtype):
        return cells
    plain = [written(cell) if isinstance(cell, bytes | datetime) else cell for cell in cells.tolist()]
    return pd.Index(plain, dtype=object)


def _numbers(cells: pd.Index, notation: Notation) -> tuple[NDArray[np.float64], dict[str, Amount]]:
    """Typed numbers and plain ones are read all at once, and the rest one by one."""
    if cells.dtype.kind in "iuf":
        return np.array(cells, dtype=np.float64), {}
    numbers = np.full(len(cells), np.nan)
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        numbers = _plain_numbers(cells, notation.decimal)
    others = np.flatnonzero(np.isnan(numbers))
    amounts = {}
    for place, cell in zip(others.tolist(), cells[others].tolist() if len(others) else [], strict=True):
        if not isinstance(cell, str):
            numbers[place] = notation.number(cell)  # None becomes NaN
        elif amount := notation.amount(cell):
            numbers[place], amounts[cell] = amount.value, amount
    return numbers, amounts


def _plain_numbers(texts: pd.Index, decimal: str) -> NDArray[np.float64]:
    """NaN for the other texts. Through pandas it takes five times as long: 0.16 s against 0.03 s for 300,000."""
    import pyarrow as pa  # pandas has it, since it keeps these texts there
    import pyarrow.compute as pc

    cells = pa.array(texts.array)
    is_plain = pc.match_substring_regex(cells, _PLAIN_NUMBER.format(decimal=decimal))
    if decimal != ".":
        cells = pc.replace_substring(cells, decimal, ".")
    if not pc.all(is_plain).as_py():
        cells = pc.if_else(is_plain, cells, None)
    return np.array(cells.cast(pa.float64()), dtype=np.float64)


def in_sorted(values: NDArray[np.float64], ordered: NDArray[np.float64]) -> NDArray[np.bool_]:
    """As `np.isin`, which takes four times as long for a column and ten times for one row."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    found: NDArray[np.bool_] = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found


def marked_numbers(markers: tuple[str, ...], notation: Notation) -> NDArray[np.float64]:
    """A setting may write a number with a decimal point, or as the file does."""
    with_point = Notation(format_1=notation.format_1)
    return np.array([with_point.number(marker) or notation.number(marker) for marker in markers], dtype=np.float64)
