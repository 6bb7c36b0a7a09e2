"""`portable.regression` as operators."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from deltasweep.portable.regression import LARGEST_LOG, Band, TargetCoding
from deltasweep.portable.schema import Target

if TYPE_CHECKING:
    from deltasweep.export.onnx_model.graph import Graph


def decoded(graph: "Graph", outputs: str, coding: TargetCoding) -> str:
    values = graph.op("Add", graph.op("Mul", outputs, float(coding.scale)), float(coding.center))
    if coding.log:
        values = _exp(graph, values)
    return graph.op("Clip", values, *map(float, coding.limits))


def columns(graph: "Graph", rule: Band, target: Target, values: str, gaps_in: Callable[[str], str]) -> list[str]:
    prediction = graph.pick(values, 0)
    if not len(rule.knots):
        unknown = graph.op("Add", prediction, np.nan)
        return [prediction, unknown, unknown]
    if rule.log:
        values = graph.op("Log", values)
    middle = graph.pick(values, 0)
    half_width = graph.double(rule.half_widths[0])
    if len(rule.knots) > 1:
        rising = graph.ramps(values, rule.knots[:-1], rule.knots[1:])
        steps = graph.op("Mul", rising, np.diff(graph.floats(rule.half_widths)))
        half_width = graph.op("Add", graph.op("ReduceSum", steps, [1], keepdims=0), half_width)
    if rule.gap_factors:
        gaps = graph.op("Concat", *map(gaps_in, rule.gap_factors), axis=1)
        added = graph.op("MatMul", graph.double(gaps), graph.floats(rule.gap_factors.values()) ** 2 - 1)
        half_width = graph.op("Mul", half_width, graph.op("Sqrt", graph.op("Add", added, 1.0)))
    bounds = [graph.op("Sub", middle, half_width), graph.op("Add", middle, half_width)]
    if rule.log:
        bounds = [_exp(graph, bound) for bound in bounds]
    if rule.floor is not None:
        bounds = [graph.op("Max", bound, float(rule.floor)) for bound in bounds]
    return [prediction, *bounds]


def _exp(graph: "Graph", values: str) -> str:
    return graph.op("Exp", graph.op("Min", values, LARGEST_LOG))
