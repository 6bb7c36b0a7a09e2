"""A column of dates in the calculator and in ONNX."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Self

import numpy as np

from deltasweep.export.columns.base import ExportedColumn, InputGroup, Json, gap_flags, outside
from deltasweep.export.columns.number import ExportedNumber
from deltasweep.export.graph import Graph
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.date import CYCLES, ELAPSED, Curve, DateCoding, Span, clock_text, plausible_dates
from deltasweep.portable.columns.number import NumberCoding
from deltasweep.portable.times import DAY, HOUR, NEAR, date_text

_SINCE_YEAR_0 = 719468  # days from 1 March of that year to the start of 1970


class ExportedDate(ExportedColumn[DateCoding]):
    onnx_type = np.float64

    @property
    def onnx_help(self) -> str:
        if self.column.time_of_day:
            return "A time of day, as seconds since midnight, or NaN for a missing value."
        clock = "with the date and time taken as written, in no time zone"
        if self.column.zone is not None:
            clock = f"in UTC. A date that names no zone is taken to be in {_zone_name(self.column.zone)}"
        return f"A date, as seconds since 1970-01-01 00:00, {clock}. NaN is a missing value."

    def field(self) -> Json:
        first, last = (clock_text(self.column, end or 0)[:16] for end in (self.column.minimum, self.column.maximum))
        zone = "" if self.column.zone is None else f", in {_zone_name(self.column.zone)}"
        low, high = np.nan_to_num(plausible_dates(self.column)).tolist()
        return {
            "gap_words": self.gap_words,
            "time_of_day": self.column.time_of_day,
            "order": self.column.date_order,
            "zone": self.column.zone,
            "placeholders": [(code - NEAR, code + NEAR) for code in self.column.codes],
            "low": low,
            "high": high,
            "spans": [(span.start, *_plausible_days(span)) for span in self.codings[0].spans_to_it],
            "hint": f"Trained on {first} to {last}{zone}",
            "keypad": "text",
        }

    def coding(self, coding: DateCoding) -> Json:
        return asdict(coding) | {"cycles": [(cycle, *CYCLES[cycle]) for cycle in coding.cycles]}

    @classmethod
    def onnx_read(cls, graph: Graph, columns: Sequence[Self], inputs: list[str]) -> str:
        dates = [_without_placeholders(graph, each.column, its) for each, its in zip(columns, inputs, strict=True)]
        return ExportedNumber.onnx_read(graph, [_number(each.column.name, []) for each in columns], dates)

    @classmethod
    def onnx_doubts(cls, graph: Graph, columns: Sequence[Self], inputs: list[str], values: str) -> Iterator[str]:
        yield outside(graph, values, [plausible_dates(each.column) for each in columns])
        place = {each.column.name: n for n, each in enumerate(columns)}
        for span in (span for each in columns for span in each.codings[0].spans_to_it):
            start, end = (graph.pick(values, [place[str(name)]]) for name in (span.start, span.end))
            yield outside(graph, graph.op("Div", graph.op("Sub", end, start), float(DAY)), [_plausible_days(span)])

    @classmethod
    def onnx_encode(cls, graph: Graph, columns: Sequence[Self], encoder: int, values: str) -> Iterator[InputGroup]:
        codings = [column.codings[encoder] for column in columns]
        seconds = {coding.column: graph.pick(values, [n]) for n, coding in enumerate(codings)}
        for coding in codings:
            for value in _inputs(graph, coding, seconds):
                yield InputGroup(value.value, [coding.column] * len(value.columns))
        yield from gap_flags(graph, codings, graph.op("IsNaN", values))


def _without_placeholders(graph: Graph, column: Column, seconds: str) -> str:
    if not column.codes:
        return seconds
    distances = graph.op("Abs", graph.op("Sub", graph.side_by_side([seconds]), graph.floats(column.codes)))
    near = graph.op("MatMul", graph.double(graph.op("Less", distances, float(NEAR))), np.ones(len(column.codes)))
    return graph.op("Where", graph.op("Greater", near, 0.0), np.nan, seconds)


def _plausible_days(span: Span) -> tuple[float, float]:
    return span.coding.plausible(span.as_column())


def _number(name: str, codings: list[NumberCoding]) -> ExportedNumber:
    return ExportedNumber(Column(name, "number"), Notation(), codings)


def _zone_name(zone: float) -> str:
    return f"UTC{'-' if zone < 0 else '+'}{date_text(abs(zone) + 1)[11:16]}" if zone else "UTC"


def _inputs(graph: Graph, coding: DateCoding, seconds: dict[str, str]) -> Iterator[InputGroup]:
    for span in coding.spans:
        elapsed = seconds[span.end] if span.start is None else graph.op("Sub", seconds[span.end], seconds[span.start])
        days = graph.op("Clip", graph.op("Div", elapsed, float(DAY)), span.shortest, span.longest)
        days = graph.op("Where", graph.op("IsNaN", elapsed), np.nan, days)
        yield from ExportedNumber.onnx_encode(graph, [_number(span.end, [span.coding])], 0, days)

    gaps = graph.op("IsNaN", seconds[coding.column])
    clock = graph.op("Add", graph.op("Where", gaps, 0.0, seconds[coding.column]), float(coding.zone))
    for cycle in coding.cycles:
        length, waves = CYCLES[cycle]
        turns = np.tile(np.arange(1, waves + 1), 2) / length
        angles = graph.op("Mul", _place_in(graph, cycle, clock), 2 * np.pi * turns)
        sines = graph.op("Sin", graph.op("Add", angles, np.repeat([0, np.pi / 2], waves)))  # and then the cosines
        yield InputGroup(graph.op("Where", gaps, 0.0, sines), [cycle] * 2 * waves)
    for curve in coding.curves:
        heights = _along(graph, curve, _place_in(graph, curve.scale, clock))
        yield InputGroup(graph.op("Where", gaps, 0.0, heights), [curve.scale])


def _along(graph: Graph, curve: Curve, places: str) -> str:
    heights = graph.floats([*curve.heights, curve.heights[-1]])
    steps = graph.op("Div", graph.op("Sub", places, float(curve.start)), float(curve.step))
    steps = graph.op("Clip", steps, 0.0, len(curve.heights) - 1.0)
    whole = graph.op("Floor", steps)
    knots = graph.cast(whole, np.int64)
    rise = graph.op("Mul", graph.op("Gather", np.diff(heights), knots), graph.op("Sub", steps, whole))
    return graph.op("Add", graph.op("Gather", heights, knots), rise)


def _place_in(graph: Graph, scale: str, clock: str) -> str:
    """`portable.columns.date.place_in` by arithmetic, since ONNX has no calendar.

    In years that begin on 1 March, a leap day comes last. Then four centuries always have 146,097 days, four years
    have 1,461, and five months 153, and each remainder gives the day within the next shorter period.
    """

    def floor(value: str, times: float, plus: float, over: float) -> str:
        """(value * times + plus) // over"""
        raised = graph.op("Add", graph.op("Mul", value, float(times)), float(plus))
        return graph.op("Floor", graph.op("Div", raised, float(over)))

    def rest(value: str, plus: float, over: float) -> str:
        """(value + plus) % over"""
        return graph.op("Sub", value, floor(floor(value, 1, plus, over), over, -plus, 1))

    if scale == ELAPSED:
        return graph.op("Div", clock, float(DAY))
    if scale == "hour":
        return graph.op("Div", rest(clock, 0, DAY), float(HOUR))
    days = floor(clock, 1, 0, DAY)
    if scale == "weekday":
        return rest(days, 3, 7)
    of_century = floor(rest(floor(days, 4, 4 * _SINCE_YEAR_0 + 3, 1), 0, 146097), 1, 0, 4)
    of_year = floor(rest(floor(of_century, 4, 3, 1), 0, 1461), 1, 0, 4)
    if scale == "time of year":
        return of_year
    return floor(rest(floor(of_year, 5, 2, 1), 0, 153), 1, 0, 5)
