"""One cell as a number, as text, and as the key by which it is compared with others."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

EXACT_INTEGERS = 2**53  # a float holds every whole number below this
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?", re.ASCII)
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
