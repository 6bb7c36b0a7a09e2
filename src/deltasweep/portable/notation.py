"""One cell as a number, as text, and as the key by which it is compared with others."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np

EXACT_INTEGERS = 2**53  # a float holds every whole number below this
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?", re.ASCII)
_WHOLE = re.compile(r"(?:\+|(-))?0*([1-9][0-9]*)(?:\.0)?")
_CURRENCIES = "$£¥\u20a0-\u20bf"  # the range is Unicode's block of currency signs
_DECORATED = re.compile(rf"\A([+-]?)[{_CURRENCIES}]? ?(.*?) ?[{_CURRENCIES}%]?\Z")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’])(?:\d{2,3}\1)*\d{3}(?!\d|\1)")  # noqa: RUF001


def plain_text(text: str) -> str:
    """Text without the differences that people do not mean: letter case, padding and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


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
        """The cell's value, or None if it is not a number. A currency sign is passed over, and 45% is 0.45."""
        if isinstance(cell, str):
            return self._parse(cell)
        if isinstance(cell, bool | np.bool_):
            return float(cell) if self.format_1 else None
        if isinstance(cell, Real) or hasattr(cell, "is_finite"):  # the second is a Decimal
            return float(cell)
        return None

    def _parse(self, cell: str) -> float | None:
        if self.decimal == "." and _DECIMAL.fullmatch(cell):
            return float(cell)
        decorated = plain_text(cell).replace("\N{MINUS SIGN}", "-")
        text = self._ungrouped(_DECORATED.sub(r"\1\2", decorated))
        if self.decimal == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        if not _DECIMAL.fullmatch(text):
            return None
        if decorated.endswith("%") and not self.format_1:
            return _hundredth(text)
        return float(text)

    def _ungrouped(self, text: str) -> str:
        group = _GROUPED.match(text)
        if not self.grouped or not group or group[1] == self.decimal:
            return text
        return group[0].replace(group[1], "") + text[group.end() :]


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
    if value is None:
        return text
    whole = _WHOLE.fullmatch(text)
    if whole:  # taken from the text, since a long code would lose digits as a float
        digits = (whole[1] or "") + whole[2]
        if text == whole[2] or not notation.format_1:
            return digits
    return str(int(value)) if math.isfinite(value) and value.is_integer() else repr(value)
