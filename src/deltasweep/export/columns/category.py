"""A column of categories in the calculator and in ONNX, where each is a small whole number, its code.

ONNX can neither trim text nor, without a locale, change its case, but it can match a pattern. So the ways in which
a category may be written become patterns, and the model's own reader says what each means.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd

from deltasweep.export.columns.base import ExportedColumn, InputGroup, Json, gap_flags
from deltasweep.export.graph import Graph
from deltasweep.portable.cells import USUAL_WIDTH, Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.category import CategoryCoding
from deltasweep.portable.levels import PANDAS_GAPS, TRUTH

OTHER, GAP, FIRST_LEVEL = 0, 1, 2
_LONGEST_PATTERN = 6000  # characters; with many more, RE2 runs out of memory and takes a slow way
SPACE = "[\\s\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}]"
_OTHER_WIDTH = {usual: chr(code) for code, usual in USUAL_WIDTH.items() if usual != chr(code)}
_BOOLEANS = ["1.0", "0.0", *(case(word) for word in TRUTH for case in (str.lower, str.title, str.upper))]
_EXACT_BELOW = 1e15  # longer codes are not compared by their value

Patterns = dict[str, int]  # the code that each pattern stands for


class ExportedCategory(ExportedColumn[CategoryCoding]):
    onnx_type = np.object_
    onnx_help = "A category, or ? for a missing value."

    @cached_property
    def levels(self) -> list[str]:
        """Those that some part has weights for, in the order of their codes. Any other counts as unseen."""
        return list(dict.fromkeys(level for coding in self.codings for level in coding.levels))

    def field(self) -> Json:
        named = [(code, self.column.spellings.get(level, level)) for code, level in enumerate(self.levels, FIRST_LEVEL)]
        options = [(GAP, "(not known)"), *named, (OTHER, "(another category)")]
        return {"options": options, "has_pool": any(coding.has_pool for coding in self.codings)}

    def coding(self, coding: CategoryCoding) -> Json:
        places, inputs = self._places_by_code(coding), _input_places(coding)
        return {"places": places, "inputs": inputs, "shares": coding.shares, "flag_gaps": coding.flag_gaps}

    @classmethod
    def onnx_read(cls, graph: Graph, columns: Sequence[Self], inputs: list[str]) -> str:
        return graph.side_by_side([column._code(graph, texts) for column, texts in zip(columns, inputs, strict=True)])

    @classmethod
    def onnx_encode(cls, graph: Graph, columns: Sequence[Self], encoder: int, values: str) -> Iterator[InputGroup]:
        codings = [column.codings[encoder] for column in columns]
        # The columns' tables lie end to end, so that one look-up serves them all.
        tables = [column._places_by_code(column.codings[encoder]) for column in columns]
        offsets = [0, *accumulate(len(table) for table in tables[:-1])]
        places = graph.op("Gather", np.concatenate(tables).astype(np.int32), graph.op("Add", values, offsets))

        owners = [n for n, coding in enumerate(codings) for _ in _input_places(coding)]
        own_places = [place for coding in codings for place in _input_places(coding)]
        shares = graph.floats(coding.shares[place] for coding in codings for place in _input_places(coding))
        found = graph.pick(places, owners)
        is_hot = graph.op("Equal", found, np.array(own_places, dtype=np.int32))
        has_no_place = graph.op("Less", found, np.int32(0))
        encoded = graph.op("Where", has_no_place, shares, graph.double(is_hot))
        yield InputGroup(encoded, [codings[n].column for n in owners])
        yield from gap_flags(graph, codings, graph.op("Equal", values, GAP))

    @classmethod
    def onnx_doubts(cls, graph: Graph, columns: Sequence[Self], inputs: list[str], values: str) -> Iterator[str]:
        yield graph.op("Equal", values, OTHER)
        for each, texts in zip(columns, inputs, strict=True):
            if each.column.blank_level is not None:
                blanks = dict.fromkeys(map(literal, PANDAS_GAPS.difference(each.column.lost_words)), 1)
                yield graph.op("Equal", graph.side_by_side([_matched(graph, texts, blanks, flags="")]), 1)

    @classmethod
    def onnx_gaps(cls, graph: Graph, columns: Sequence[Self], values: str) -> str:
        return graph.op("Equal", values, GAP)

    def _places_by_code(self, coding: CategoryCoding) -> list[int]:
        """For each code, its place in the coding's `shares`, or -1 where the shares stand in for it."""
        pool = len(coding.levels) if coding.has_pool else -1
        place_of = {level: place for place, level in enumerate(coding.levels)}
        return [pool, -1, *(place_of.get(level, pool) for level in self.levels)]

    def _code(self, graph: Graph, texts: str) -> str:
        loose = _matched(graph, texts, self._loose_patterns(), flags="(?i)")
        patterns = self._exact_patterns()
        if not patterns:
            return loose
        exact = _matched(graph, texts, patterns, flags="")
        return graph.op("Where", graph.op("Equal", exact, OTHER), loose, exact)

    def _exact_patterns(self) -> Patterns:
        """Those in which letter case matters. They go before the loose ones."""
        texts = self._spellings() if self.column.as_written else []
        if self.column.blank_level is not None:
            texts += sorted(PANDAS_GAPS)
        return {literal(text): code for text, code in self._codes(self.column, texts).items()}

    def _loose_patterns(self) -> Patterns:
        """Those that hold in any letter case, and for a number with any leading and trailing zeros."""
        texts = self.gap_words + [_positional(number, self.notation) for number in self.gap_numbers]
        if not self.column.as_written:
            texts += self._spellings()
        patterns = {}
        for text, code in self._codes(replace(self.column, blank_level=None), texts).items():
            patterns[literal(text.lower() if text.isascii() else text)] = code
            number = self.notation.number(text)
            if number is not None and abs(number) < _EXACT_BELOW:
                patterns[_any_zeros(number, self.notation)] = code
        return patterns

    def _spellings(self) -> list[str]:
        texts = list(_BOOLEANS)
        for level in self.levels:
            usual = self.column.spellings.get(level, level)
            texts += [level, usual, unicodedata.normalize("NFD", usual)]
            if re.fullmatch(r"-?[0-9]+(\.0)?", level):
                whole = level.removesuffix(".0")
                texts += [whole, f"{whole}.0"]
        return texts

    def _codes(self, column: Column, texts: list[str]) -> dict[str, int]:
        """The code of each text that is a missing value or one of the levels."""
        code_of = {level: code for code, level in enumerate(self.levels, FIRST_LEVEL)}
        codes = {}
        levels = CategoryCoding.read(column, pd.Series(texts, dtype=object), self.notation)
        for text, level in zip(texts, levels, strict=True):
            code = GAP if pd.isna(level) else code_of.get(level, OTHER)
            if code != OTHER:
                codes[text] = code
        return codes


def _input_places(coding: CategoryCoding) -> list[int]:
    """The places in `shares` that are inputs of the network. Of two, only the second is."""
    return [1] if len(coding.shares) == 2 else list(range(len(coding.shares)))


def _matched(graph: Graph, texts: str, patterns: Patterns, flags: str) -> str:
    """The code of the pattern that each text matches, or else 0.

    One match asks whether the text fits any pattern whose code has the bit 1, the next does so for 2, and so on.
    The bits add up to the code, so a hundred categories need only seven matches.
    """
    code = graph.op("Expand", OTHER, graph.op("Shape", texts))
    for power in range(max(patterns.values(), default=0).bit_length()):
        having_it = [pattern for pattern, its_code in patterns.items() if its_code & 2**power]
        with_digit = graph.op("Add", code, 2**power)
        for any_of_them in _alternatives(having_it):
            matches = graph.op("RegexFullMatch", texts, pattern=f"{flags}{SPACE}*(?:{any_of_them}){SPACE}*")
            code = graph.op("Where", matches, with_digit, code)
    return code


def _alternatives(patterns: list[str]) -> Iterator[str]:
    """The patterns joined by |, in as many pieces as it takes."""
    piece: list[str] = []
    length = 0
    for pattern in sorted(patterns):
        if piece and length + len(pattern) > _LONGEST_PATTERN:
            yield "|".join(piece)
            piece, length = [], 0
        piece.append(pattern)
        length += len(pattern)
    if piece:
        yield "|".join(piece)


def literal(text: str) -> str:
    return f"{SPACE}+".join("".join(map(_either_width, word)) for word in text.translate(USUAL_WIDTH).split())


def _either_width(character: str) -> str:
    other = _OTHER_WIDTH.get(character)
    return f"[{re.escape(character)}{other}]" if other else re.escape(character)


def _positional(number: float, notation: Notation) -> str:
    return np.format_float_positional(number, trim="-").replace(".", notation.decimal)


def _any_zeros(number: float, notation: Notation) -> str:
    sign = literal("-") if number < 0 else f"{literal('+')}?"
    zeros, mark = f"{literal('0')}*", literal(notation.decimal)
    whole, _, fraction = _positional(abs(number), notation).partition(notation.decimal)
    if fraction:
        return f"{sign}{zeros}{literal(whole.lstrip('0'))}{mark}{literal(fraction)}{zeros}"
    return f"{sign}{zeros}{literal(whole)}(?:{mark}{zeros})?"
