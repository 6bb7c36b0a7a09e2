"""`portable.classification` as operators."""

import numpy as np

from deltasweep.export.graph import Graph
from deltasweep.portable.classification import Decision, typed
from deltasweep.portable.schema import Target


def columns(graph: Graph, rule: Decision, target: Target, probabilities: str, _: object) -> list[str]:
    classes = target.classes
    if rule.calibration is not None:
        slope, intercepts = rule.calibration
        logs = graph.op("Log", graph.op("Max", probabilities, np.finfo(np.float64).tiny))
        z = graph.op("Add", graph.op("Mul", logs, float(slope)), graph.floats(intercepts))
        probabilities = graph.op("Softmax", z, axis=-1)
    by_class = [graph.pick(probabilities, n) for n in range(len(classes))]
    if len(classes) == 2:
        decided = graph.cast(graph.op("Greater", by_class[1], float(rule.threshold)), np.int64)
    else:
        decided = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    return [graph.op("Gather", typed(classes), decided), *by_class]
