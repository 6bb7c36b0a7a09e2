"""A model as one ONNX graph: raw columns in, the served model's columns out. It computes in float64, as NumPy does."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from deltasweep.export.columns import GraphColumns
from deltasweep.export.graph import ML, Graph
from deltasweep.export.targets import TARGETS
from deltasweep.portable.model import Model
from deltasweep.portable.networks import LARGEST_Z, NORM_EPSILON, ActivationTable, Networks, StoredEmbedding
from deltasweep.portable.parts import Predictor, distinct_encoders
from deltasweep.portable.trees import Trees

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "sin": "Sin"}
_OPSET = 20  # the first with RegexFullMatch


def to_onnx(model: Model) -> bytes:
    names = input_names(model)
    graph = Graph(reserved=[*names, *model.output_types])
    encoders, places = distinct_encoders(model.parts)
    columns = GraphColumns(graph, model, names)
    encoded = [columns.encoded(n) for n in range(len(encoders))]
    total_weight = sum(part.weight for part in model.parts)
    target, mean = TARGETS[model.target.kind], None
    for part, place in zip(model.parts, places, strict=True):
        outputs = _outputs(graph, part.predictor, encoded[place])
        if part.target_coding:
            outputs = target.decoded(graph, outputs, part.target_coding)
        weighted = graph.op("Mul", outputs, part.weight / total_weight)
        mean = weighted if mean is None else graph.op("Add", mean, weighted)

    values = [*target.columns(graph, model.rule, model.target, mean, columns), columns.doubtful()]
    types = model.output_types | {"warning": np.dtype(bool)}
    graph.nodes += [("Identity", [value], [name], {}) for name, value in zip(types, values, strict=True)]
    inputs = [_by_row(name, column.onnx_type, column.onnx_help) for name, column in columns.by_input.items()]
    return _written(graph, inputs, [_by_row(*each) for each in types.items()], f"Predicts {model.target.column}.")


def _by_row(name: str, dtype: Any, description: str = "") -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["row"], description)


def _written(graph: Graph, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto], about: str) -> bytes:
    nodes = []
    for kind, operands, results, attributes in graph.nodes:
        if kind == "Cast":
            attributes = {"to": helper.np_dtype_to_tensor_dtype(attributes["to"])}
        nodes.append(helper.make_node(kind, operands, results, **attributes))
    constants = [numpy_helper.from_array(array, name) for name, array in graph.constants.values()]
    opsets = [helper.make_opsetid("", _OPSET)]
    if any(node.domain == ML for node in nodes):
        opsets.append(helper.make_opsetid(ML, 2))
    whole: onnx.ModelProto = helper.make_model(
        helper.make_graph(nodes, "deltasweep", inputs, outputs, constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="deltasweep",
        doc_string=about,
    )
    helper.set_model_props(whole, {f"input {each.name}": each.doc_string for each in inputs})
    return bytes(whole.SerializeToString())


def input_names(model: Model) -> list[str]:
    """The columns' names. ONNX lets no input share an output's name, so such a one gets `input_` in front."""
    outputs = model.output_types
    taken = {*outputs, *(column.name for column in model.schema.inputs)}
    names = []
    for column in model.schema.inputs:
        name = column.name
        if name in outputs:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        names.append(name)
    return names


def _outputs(graph: Graph, predictor: Predictor, x: str) -> str:
    return _tree_outputs(graph, predictor, x) if isinstance(predictor, Trees) else _mean_outputs(graph, predictor, x)


def _tree_outputs(graph: Graph, trees: Trees, x: str) -> str:
    """Each row walks down all the trees, a level at a time. ONNX's usual operator for trees gives only float32."""
    count, leaves, units = trees.values.shape
    splits = leaves - 1
    roots = (splits + leaves) * np.arange(count, dtype=np.int32)
    at_leaves = [(0, 0), (0, leaves)]
    inputs, borders = np.pad(trees.inputs, at_leaves).ravel(), np.pad(trees.borders, at_leaves).ravel()
    staying = np.broadcast_to(np.arange(splits, splits + leaves, dtype=np.int32)[:, None], (count, leaves, 2))
    children = (np.hstack([trees.children, staying]) + roots[:, None, None]).reshape(-1, 2)

    x = graph.cast(x, np.float32)
    nodes = graph.op("Expand", roots, graph.op("Concat", graph.op("Shape", x, end=1), [count], axis=0))  # row, tree
    reached = roots
    while (reached % (splits + leaves) < splits).any():
        values = graph.op("GatherElements", x, graph.op("Gather", inputs, nodes), axis=1)
        side = graph.cast(graph.op("Greater", values, graph.op("Gather", borders, nodes)), np.int32)
        nodes = graph.op("Gather", children.ravel(), graph.op("Add", graph.op("Add", nodes, nodes), side))
        reached = np.unique(children[reached])
    places = graph.op("Sub", nodes, splits * np.arange(1, count + 1, dtype=np.int32))
    sums = graph.op(
        "ReduceSum", graph.op("Gather", graph.double(trees.values.reshape(-1, units)), places), [1], keepdims=0
    )
    return _output(graph, graph.op("Add", sums, graph.double(trees.bias)), trees.output, len(trees.bias))


def _mean_outputs(graph: Graph, networks: Networks, x: str) -> str:
    """`portable.networks` as operators. From (member, row, unit) in each layer to (row, output)."""
    a = _embedded(graph, x, networks.embedding) if networks.embedding else x
    for n, (W, b) in enumerate(networks.layers[:-1]):
        z = _layer(graph, a, W, b)
        if networks.norms:
            z = _normalised(graph, z, *networks.norms[n])
        g = _looked_up(graph, z, networks.table) if networks.table else graph.op(_ACTIVATIONS[networks.activation], z)
        if networks.skip and n:  # a negative padding cuts
            g = graph.op("Add", g, graph.op("Pad", a, [0, 0, 0, 0, 0, W.shape[1] - W.shape[2]]))
        a = g
    W, b = networks.layers[-1]
    z = _layer(graph, a, W, b)
    by_member = _output(graph, z, networks.output, units=W.shape[1])
    return graph.op("ReduceMean", by_member, [0], keepdims=0)


def _embedded(graph: Graph, x: str, embedding: StoredEmbedding) -> str:
    """From (row, input) to (member, row, embedded and own inputs)."""
    numbers = graph.op("Unsqueeze", graph.op("Transpose", graph.pick(x, embedding.numbers.tolist())), [2])
    angles = graph.op("Mul", graph.op("Mul", numbers, 2 * np.pi), graph.double(embedding.frequencies[:, :, None]))
    angles = graph.op("Add", angles, graph.double(embedding.phases[:, :, None]))  # member, number, row, wave
    cosines = graph.op("Sin", graph.op("Add", angles, np.pi / 2))  # not every runtime has Cos in float64
    mixed = graph.op("MatMul", cosines, graph.double(embedding.mix.transpose(0, 1, 3, 2)))
    by_row = graph.op("Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, embedding.width])
    return graph.op("Concat", by_row, graph.op("Expand", x, [len(embedding.mix), 1, 1]), axis=2)


def _normalised(graph: Graph, z: str, gain: NDArray[np.float32], shift: NDArray[np.float32]) -> str:
    centred = graph.op("Sub", z, graph.op("ReduceMean", z, [2]))
    variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), [2])
    n = graph.op("Div", centred, graph.op("Sqrt", graph.op("Add", variance, NORM_EPSILON)))
    return graph.op("Add", graph.op("Mul", n, graph.double(gain[:, None])), graph.double(shift[:, None]))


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
