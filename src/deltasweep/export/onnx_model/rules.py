"""`portable.rules` as operators: from the parts' mean to the graph's outputs."""

import numpy as np
from onnx import TensorProto, helper

from deltasweep.export.onnx_model.graph import Graph
from deltasweep.portable.model import Band, Decision, Model, typed


def output_types(model: Model) -> dict[str, int]:
    """The served model's columns, each with its ONNX type."""
    classes = model.target.classes
    columns = model.rule.columns(np.ones((1, len(classes) or 1)), classes)
    return {name: helper.np_dtype_to_tensor_dtype(values.dtype) for name, values in columns.items()}


def add_outputs(graph: Graph, model: Model, mean: str) -> None:
    if isinstance(model.rule, Decision):
        values = _decision(graph, model.rule, model.target.classes, mean)
    else:
        values = _band(graph, model.rule, mean)
    for (name, element_type), value in zip(output_types(model).items(), values, strict=True):
        graph.output(name, element_type, value)


def _decision(graph: Graph, rule: Decision, classes: list[str], probabilities: str) -> list[str]:
    if rule.calibration is not None:
        slope, intercepts = rule.calibration
        logs = graph.op("Log", graph.op("Max", probabilities, np.finfo(np.float64).tiny))
        z = graph.op("Add", graph.op("Mul", logs, float(slope)), graph.floats(intercepts))
        probabilities = graph.op("Softmax", z, axis=-1)
    by_class = [graph.pick(probabilities, n) for n in range(len(classes))]
    if len(classes) == 2:
        is_positive = graph.op("Greater", by_class[1], float(rule.threshold))
        decided = graph.op("Cast", is_positive, to=TensorProto.INT64)
    else:
        decided = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    return [graph.op("Gather", typed(classes), decided), *by_class]


def _band(graph: Graph, rule: Band, values: str) -> list[str]:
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
