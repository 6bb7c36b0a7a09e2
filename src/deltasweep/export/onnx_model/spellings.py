"""Regular expressions for the ways in which a category may be written.

ONNX can neither trim text nor, without a locale, change its case, but it can match a pattern. The model's own reader
says what each spelling means.
"""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd

from deltasweep.export.categories import FIRST_LEVEL, GAP, OTHER
from deltasweep.export.markers import gap_numbers, gap_words
from deltasweep.portable.cells import Notation
from deltasweep.portable.levels import PANDAS_GAPS
from deltasweep.portable.schema import Column

SPACE = "[\\s\N{NO-BREAK SPACE}]"
_BOOLEANS = ["True", "true", "TRUE", "1", "1.0", "False", "false", "FALSE", "0", "0.0"]
_EXACT_BELOW = 1e15  # longer codes are not compared by their value

Patterns = dict[str, int]  # the code that each pattern stands for


def exact_patterns(column: Column, levels: list[str], notation: Notation) -> Patterns:
    """Those in which letter case matters. They go before the loose ones."""
    texts = []
    if column.as_written:
        texts += _spellings(column, levels)
    if column.blank_level is not None:
        texts += sorted(PANDAS_GAPS)
    codes = _codes(column, texts, levels, notation)
    return {_literal(text): code for text, code in codes.items()}


def loose_patterns(column: Column, levels: list[str], notation: Notation) -> Patterns:
    """Those that hold in any letter case, and for a number with any leading and trailing zeros."""
    texts = gap_words(column, notation)
    texts += [_positional(number, notation) for number in gap_numbers(column, notation)]
    if not column.as_written:
        texts += _spellings(column, levels)
    patterns = {}
    for text, code in _codes(replace(column, blank_level=None), texts, levels, notation).items():
        patterns[_literal(text.lower() if text.isascii() else text)] = code
        number = notation.number(text)
        if number is not None and abs(number) < _EXACT_BELOW:
            patterns[_any_zeros(number, notation)] = code
    return patterns


def _spellings(column: Column, levels: list[str]) -> list[str]:
    texts = list(_BOOLEANS)
    for level in levels:
        usual = column.spellings.get(level, level)
        texts += [level, usual, unicodedata.normalize("NFD", usual)]
        if re.fullmatch(r"-?[0-9]+(\.0)?", level):
            whole = level.removesuffix(".0")
            texts += [whole, f"{whole}.0"]
    return texts


def _codes(column: Column, texts: list[str], levels: list[str], notation: Notation) -> dict[str, int]:
    """The code of each text that is a gap or one of the levels."""
    code_of = {level: code for code, level in enumerate(levels, FIRST_LEVEL)}
    codes = {}
    for text, level in zip(texts, column.categories(pd.Series(texts, dtype=object), notation), strict=True):
        code = GAP if pd.isna(level) else code_of.get(level, OTHER)
        if code != OTHER:
            codes[text] = code
    return codes


def _literal(text: str) -> str:
    return f"{SPACE}+".join(re.escape(word) for word in text.split())


def _positional(number: float, notation: Notation) -> str:
    return np.format_float_positional(number, trim="-").replace(".", notation.decimal)


def _any_zeros(number: float, notation: Notation) -> str:
    sign = "-" if number < 0 else r"\+?"
    mark = re.escape(notation.decimal)
    whole, _, fraction = _positional(abs(number), notation).partition(notation.decimal)
    if fraction:
        return f"{sign}0*{whole.lstrip('0')}{mark}{fraction}0*"
    return f"{sign}0*{whole}(?:{mark}0*)?"
