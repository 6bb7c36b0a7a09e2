"""`portable.regression` as operators."""

from typing import TYPE_CHECKING

import numpy as np

from deltasweep.portable.regression import LARGEST_LOG, Band, TargetCoding
from deltasweep.portable.schema import Target

if TYPE_CHECKING:
    from deltasweep.export.onnx_model.graph import Graph


def decoded(graph: "Graph", outputs: str, coding: TargetCoding) -> str:
    values = graph.op("Add", graph.op("Mul", outputs, float(coding.scale)), float(coding.center))
    return graph.op("Exp", graph.op("Min", values, LARGEST_LOG)) if coding.log else values


def columns(graph: "Graph", rule: Band, target: Target, values: str) -> list[str]:
    prediction = graph.pick(values, 0)
    if not len(rule.knots):
        unknown = graph.op("Add", prediction, np.nan)
        return [prediction, unknown, unknown]
    half_width = graph.double(rule.half_widths[0])
    if len(rule.knots) > 1:
        rising = graph.ramps(values, rule.knots[:-1], rule.knots[1:])
        steps = graph.op("Mul", rising, np.diff(graph.floats(rule.half_widths)))
        half_width = graph.op("Add", graph.op("ReduceSum", steps, [1], keepdims=0), half_width)
    bounds = [graph.op("Sub", prediction, half_width), graph.op("Add", prediction, half_width)]
    if rule.floor is not None:
        bounds = [graph.op("Max", bound, float(rule.floor)) for bound in bounds]
    return [prediction, *bounds]
