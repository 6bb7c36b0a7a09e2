"""`portable.networks` as operators. An ensemble's members lie on the first axis: (member, row, unit)."""

import numpy as np
from numpy.typing import NDArray

from deltasweep.export.onnx_model.graph import Graph
from deltasweep.portable.networks import LARGEST_Z, Networks

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


def mean_outputs(graph: Graph, networks: Networks, x: str) -> str:
    """Shape (row, output)."""
    a = x
    for W, b in networks.layers[:-1]:
        a = graph.op(_ACTIVATIONS[networks.activation], _layer(graph, a, W, b))
    W, b = networks.layers[-1]
    z = _layer(graph, a, W, b)
    by_member = _output(graph, z, networks.output, units=W.shape[1])
    return graph.op("ReduceMean", by_member, [0], keepdims=0)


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
