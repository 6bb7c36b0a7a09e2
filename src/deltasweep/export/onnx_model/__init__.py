"""A model as one ONNX graph: raw columns in, the served model's columns out. It computes in float64, as NumPy does."""

import numpy as np
import onnx
from onnx import helper

from deltasweep.export.columns import KINDS, columns_of
from deltasweep.export.columns.base import InputGroup
from deltasweep.export.onnx_model.graph import ML, Graph
from deltasweep.export.onnx_model.networks import mean_outputs
from deltasweep.export.targets import TARGETS
from deltasweep.portable.model import Model
from deltasweep.portable.parts import distinct_encoders

_OPSET = 20  # the first with RegexFullMatch


def to_onnx(model: Model) -> bytes:
    names = input_names(model)
    graph = Graph(reserved=[*names, *model.output_types])
    encoders, places = distinct_encoders(model.parts)
    encoded = _encoded(graph, model, names, len(encoders))
    total_weight = sum(part.weight for part in model.parts)
    target, mean = TARGETS[model.target.kind], None
    for part, place in zip(model.parts, places, strict=True):
        outputs = mean_outputs(graph, part.networks, encoded[place])
        if part.target_coding:
            outputs = target.decoded(graph, outputs, part.target_coding)
        weighted = graph.op("Mul", outputs, part.weight / total_weight)
        mean = weighted if mean is None else graph.op("Add", mean, weighted)
    inputs = {each.column.name: (each, name) for each, name in zip(columns_of(model), names, strict=True)}

    def gaps_in(column: str) -> str:
        kind, name = inputs[column]
        return kind.onnx_gaps(graph, kind.onnx_read(graph, [kind], [name]))

    values = target.columns(graph, model.rule, model.target, mean, gaps_in)
    for (name, dtype), value in zip(model.output_types.items(), values, strict=True):
        graph.output(name, helper.np_dtype_to_tensor_dtype(dtype), value)

    finished = graph.finished()
    opsets = [helper.make_opsetid("", _OPSET)]
    if any(node.domain == ML for node in finished.node):
        opsets.append(helper.make_opsetid(ML, 2))
    whole: onnx.ModelProto = helper.make_model(
        finished,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="deltasweep",
        doc_string=f"Predicts {model.target.column}.",
    )
    helper.set_model_props(whole, {f"input {each.name}": each.doc_string for each in finished.input})
    return bytes(whole.SerializeToString())


def _encoded(graph: Graph, model: Model, names: list[str], encoders: int) -> list[str]:
    """The networks' inputs under each encoder. The columns are read once for all of them."""
    columns = dict(zip(names, columns_of(model), strict=True))
    for name, column in columns.items():
        graph.input(name, column.onnx_type, column.onnx_help)
    groups: list[list[InputGroup]] = [[] for _ in range(encoders)]
    for kind in KINDS.values():
        inputs = [name for name in names if type(columns[name]) is kind]
        if inputs:
            its_columns = [columns[name] for name in inputs]
            values = kind.onnx_read(graph, its_columns, inputs)
            for encoder, found in enumerate(groups):
                found += kind.onnx_encode(graph, its_columns, encoder, values)
    return [_column_by_column(graph, model, found) for found in groups]


def _column_by_column(graph: Graph, model: Model, groups: list[InputGroup]) -> str:
    place_of = {column.name: place for place, column in enumerate(model.schema.columns)}
    places = [place_of[column] for group in groups for column in group.columns]
    x = graph.op("Concat", *(group.value for group in groups), axis=1)
    x = graph.pick(x, np.argsort(places, kind="stable").tolist())
    return graph.double(graph.cast(x, np.float32))  # rounded as `Encoder.encode` rounds


def input_names(model: Model) -> list[str]:
    """The columns' names. ONNX lets no input share an output's name, so such a one gets `input_` in front."""
    outputs = model.output_types
    taken = {*outputs, *(column.name for column in model.schema.columns)}
    names = []
    for column in model.schema.columns:
        name = column.name
        if name in outputs:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        names.append(name)
    return names
