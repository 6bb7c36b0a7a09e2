"""`portable.networks` as operators. An ensemble's members lie on the first axis: (member, row, unit)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.export.onnx_model.graph import Graph
from deltasweep.portable.networks import LARGEST_Z, ActivationTable, Networks

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "sin": "Sin"}


def mean_outputs(graph: Graph, networks: Networks, x: str) -> str:
    """Shape (row, output)."""
    a = x
    for W, b in networks.layers[:-1]:
        z = _layer(graph, a, W, b)
        a = _looked_up(graph, z, networks.table) if networks.table else graph.op(_ACTIVATIONS[networks.activation], z)
    W, b = networks.layers[-1]
    z = _layer(graph, a, W, b)
    by_member = _output(graph, z, networks.output, units=W.shape[1])
    return graph.op("ReduceMean", by_member, [0], keepdims=0)


def _looked_up(graph: Graph, z: str, table: ActivationTable) -> str:
    """`numpy.interp`. ONNX has no search, so each halving of a binary one is written out."""
    z = graph.op("Min", graph.op("Max", z, table.z[0]), table.z[-1])
    last_span = len(table.z) - 2
    span: Any = 0
    for power in reversed(range(last_span.bit_length())):
        further = graph.op("Min", graph.op("Add", span, 2**power), last_span)
        span = graph.op("Where", graph.op("GreaterOrEqual", z, graph.op("Gather", table.z, further)), further, span)
    slopes = np.diff(table.a) / np.diff(table.z)
    start, value, slope = (graph.op("Gather", each, span) for each in (table.z, table.a, slopes))
    return graph.op("Add", value, graph.op("Mul", slope, graph.op("Sub", z, start)))


def _layer(graph: Graph, a: str, W: NDArray[np.float32], b: NDArray[np.float32]) -> str:
    """The file holds float32, which the runtime widens once, when it loads."""
    weights = graph.double(W.transpose(0, 2, 1))
    biases = graph.double(b[:, None, :])
    return graph.op("Add", graph.op("MatMul", a, weights), biases)


def _output(graph: Graph, z: str, output: str, units: int) -> str:
    if output == "linear":
        return z
    if output == "exp":
        return graph.op("Exp", graph.op("Min", z, LARGEST_Z))
    if units == 1:
        z = graph.op("Mul", z, [0.0, 1.0])  # the softmax of (0, z) is (1 - sigmoid z, sigmoid z)
    elif output == "sigmoid":
        z = _log_sigmoid(graph, z)  # so that the softmax divides the sigmoids by their sum
    return graph.op("Softmax", z, axis=-1)


def _log_sigmoid(graph: Graph, z: str) -> str:
    """min(z, 0) - log(1 + exp(-|z|)), which cannot overflow."""
    small = graph.op("Exp", graph.op("Neg", graph.op("Abs", z)))
    return graph.op("Sub", graph.op("Min", z, 0.0), graph.op("Log", graph.op("Add", small, 1.0)))
