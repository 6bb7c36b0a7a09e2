"""`portable.regression` as operators."""

import numpy as np

from deltasweep.export.columns import GraphColumns
from deltasweep.export.graph import Graph
from deltasweep.portable.regression import LARGEST_LOG, Band, TargetCoding
from deltasweep.portable.schema import Target


def decoded(graph: Graph, outputs: str, coding: TargetCoding) -> str:
    values = graph.op("Add", graph.op("Mul", outputs, float(coding.scale)), float(coding.center))
    if coding.log:
        values = _exp(graph, values)
    return graph.op("Clip", values, *map(float, coding.limits))


def columns(graph: Graph, rule: Band, target: Target, values: str, read: GraphColumns) -> list[str]:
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
    variance = graph.double(1.0)
    for factors, cells in [(rule.gap_factors, read.gaps), (rule.unseen_factors, read.unseen)]:
        if factors:
            added = graph.op("MatMul", graph.double(cells(factors)), graph.floats(factors.values()) ** 2 - 1)
            variance = graph.op("Add", variance, added)
    half_width = graph.op("Mul", half_width, graph.op("Sqrt", variance))
    bounds = [graph.op("Sub", middle, half_width), graph.op("Add", middle, half_width)]
    if rule.log:
        bounds = [_exp(graph, bound) for bound in bounds]
    if rule.floor is not None:
        bounds = [graph.op("Max", bound, float(rule.floor)) for bound in bounds]
    return [prediction, *bounds]


def _exp(graph: Graph, values: str) -> str:
    return graph.op("Exp", graph.op("Min", values, LARGEST_LOG))
