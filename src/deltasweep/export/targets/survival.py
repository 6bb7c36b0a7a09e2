"""`portable.survival` as operators."""

import numpy as np

from deltasweep.export.graph import Graph
from deltasweep.portable.survival import Periods, Risks, TimeTarget


def decoded(graph: Graph, hazards: str, coding: Periods) -> str:
    expected_events = graph.op("MatMul", hazards, coding.exposures(np.array(coding.times)).T)
    return graph.op("Sub", 1.0, graph.op("Exp", graph.op("Neg", expected_events)))


def columns(graph: Graph, rule: Risks, target: TimeTarget, risks: str, _: object) -> list[str]:
    risks = graph.op("Min", risks, 1.0)
    time_lost = graph.op("ReduceSum", graph.op("Mul", risks, target.time_shares), [1], keepdims=0)
    at_horizons = [graph.pick(risks, target.times.index(horizon)) for horizon in target.horizons]
    return [graph.op("Sub", target.horizons[-1], time_lost), *at_horizons]
