"""A column of numbers in the calculator and in ONNX."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import zip_longest
from typing import Self

import numpy as np

from deltasweep.export.columns.base import ExportedColumn, InputGroup, Json, gap_flags, outside
from deltasweep.export.graph import Graph
from deltasweep.portable.columns.number import FARTHEST, LARGEST, NumberCoding, is_short_and_whole, is_yes_or_no
from deltasweep.portable.levels import TRUTH
from deltasweep.portable.times import SECONDS_IN


class ExportedNumber(ExportedColumn[NumberCoding]):
    onnx_type = np.float64

    @property
    def onnx_help(self) -> str:
        number = f"A number of {self._duration_unit}" if self._duration_unit else "A number"
        return f"{'1 for yes, 0 for no' if is_yes_or_no(self.column) else number}, or NaN for a missing value."

    @property
    def _duration_unit(self) -> str:
        return (self.column.unit or "days") if self.column.durations else ""

    def field(self) -> Json:
        unit = self._duration_unit
        low, high, coding = self.column.minimum, self.column.maximum, self.codings[0]
        if low is None or high is None:
            low, high = coding.plausible(self.column)
            hint = f"Trained on values around {self._as_typed(coding.center, 3)}"
        else:
            first, last = self._as_typed(low), self._as_typed(high)
            low, high = min(low, float(first)), max(high, float(last))  # so that the hint's own numbers lie within
            hint = f"Trained on {'whole numbers from ' if is_short_and_whole(self.column) else ''}{first} to {last}"
        return {
            "gap_words": self.gap_words,
            "gap_numbers": [number for number in (*self.gap_numbers, *self.column.codes) if math.isfinite(number)],
            "words": list(TRUTH.items()) if is_yes_or_no(self.column) else [],
            "currency": self.column.unit.replace("%", "").lower(),
            "seconds": SECONDS_IN[unit] if unit else None,
            "low": low,
            "high": high,
            "hint": f"{hint} {unit}".strip(),
            "fill": self._as_typed(coding.fill if self.column.median is None else self.column.median),
            "fractions": self.on_a_fraction(),
            "keypad": "decimal" if low >= 0 and not unit else "text",  # a phone's decimal keypad may lack - and :
        }

    def _as_typed(self, value: float, digits: int = 6) -> str:
        """Some readers take 1.234 for 1234. Where that would be in range too, it is written as 1.2340."""
        text = f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
        low, high = self.column.minimum, self.column.maximum
        is_open = low is None or high is None or low <= 1000 * value <= high
        return f"{text}0" if is_open and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text

    def on_a_fraction(self) -> str:
        """A few whole numbers are codes or counts, with nothing between them. An age of 54.5 is possible."""
        column = self.column
        if column.whole:
            return "refuse" if is_short_and_whole(column) else "warn"
        if column.whole is not None:
            return "accept"
        known = (column.minimum, column.median, column.maximum)  # all that format 2 says
        seems_whole = all(value is not None and float(value).is_integer() for value in known)
        return "warn" if is_short_and_whole(replace(column, whole=seems_whole)) else "accept"

    @classmethod
    def onnx_read(cls, graph: Graph, columns: Sequence[Self], inputs: list[str]) -> str:
        numbers = []
        for column, values in zip(columns, inputs, strict=True):
            for marker in column.gap_numbers:
                values = graph.op("Where", graph.op("Equal", values, marker), np.nan, values)
            numbers.append(values)
        values = graph.side_by_side(numbers)
        if is_code := _is_code(graph, columns, values):
            values = graph.op("Where", is_code, np.nan, values)
        is_infinite = graph.op("GreaterOrEqual", graph.op("Abs", values), LARGEST)
        return graph.op("Add", values, graph.refusing(is_infinite, "A number is infinite. Give NaN if it is missing."))

    @classmethod
    def onnx_doubts(cls, graph: Graph, columns: Sequence[Self], inputs: list[str], values: str) -> Iterator[str]:
        yield outside(graph, values, [each.codings[0].plausible(each.column) for each in columns])
        if is_code := _is_code(graph, columns, graph.side_by_side(inputs)):
            yield is_code
        has_fraction = graph.op("Less", graph.op("Floor", values), values)
        yield graph.op("And", has_fraction, [is_short_and_whole(each.column) for each in columns])

    @classmethod
    def onnx_encode(cls, graph: Graph, columns: Sequence[Self], encoder: int, values: str) -> Iterator[InputGroup]:
        codings = [column.codings[encoder] for column in columns]
        gaps = graph.op("IsNaN", values)
        filled = graph.op("Where", gaps, graph.floats(coding.fill for coding in codings), values)
        yield _scaled(graph, codings, filled)
        if any(coding.knots for coding in codings):
            yield _pieces(graph, codings, filled)
        yield from gap_flags(graph, codings, gaps)


def _is_code(graph: Graph, columns: Sequence[ExportedNumber], values: str) -> str | None:
    """One comparison for every column's first code, one for their second, and so on. None if there are no codes."""
    by_place = zip_longest(*(each.column.codes for each in columns), fillvalue=np.nan)
    matches = [graph.op("Equal", values, graph.floats(codes)) for codes in by_place]
    return reduce(partial(graph.op, "Or"), matches) if matches else None


def _scaled(graph: Graph, codings: list[NumberCoding], values: str) -> InputGroup:
    z = graph.op("Sub", values, graph.floats(coding.center for coding in codings))
    z = graph.op("Div", z, graph.floats(coding.scale for coding in codings))
    z = graph.op("Clip", z, -FARTHEST, FARTHEST)
    if any(coding.clip for coding in codings):
        ratio = graph.op("Div", z, graph.floats(coding.clip or np.inf for coding in codings))
        squared = graph.op("Mul", ratio, ratio)
        z = graph.op("Div", z, graph.op("Sqrt", graph.op("Add", squared, 1.0)))
    return InputGroup(z, [coding.column for coding in codings])


def _pieces(graph: Graph, codings: list[NumberCoding], values: str) -> InputGroup:
    owners = [n for n, coding in enumerate(codings) for _ in coding.knot_means]
    starts = [knot for coding in codings for knot in coding.knots[:-1]]
    ends = [knot for coding in codings for knot in coding.knots[1:]]
    means = graph.floats(mean for coding in codings for mean in coding.knot_means)
    rising = graph.ramps(graph.pick(values, owners), starts, ends)
    return InputGroup(graph.op("Sub", rising, means), [codings[n].column for n in owners])
