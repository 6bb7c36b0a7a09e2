"""A model as one ONNX graph: raw columns in, the served model's columns out. It computes in float64, as NumPy does."""

import onnx
from onnx import helper

from deltasweep.export.onnx_model.encoding import encode
from deltasweep.export.onnx_model.graph import Graph
from deltasweep.export.onnx_model.inputs import read_columns
from deltasweep.export.onnx_model.networks import part_outputs
from deltasweep.export.onnx_model.rules import add_outputs, output_types
from deltasweep.portable.model import Model
from deltasweep.portable.parts import distinct_encoders

_OPSET = 20  # the first with RegexFullMatch


def to_onnx(model: Model) -> bytes:
    names = input_names(model)
    graph = Graph(reserved=[*names, *output_types(model)])
    columns = read_columns(graph, model, names)

    encoders, places = distinct_encoders(model.parts)
    encoded = [encode(graph, encoder, columns) for encoder in encoders]
    total_weight = sum(part.weight for part in model.parts)
    mean = None
    for part, place in zip(model.parts, places, strict=True):
        outputs = part_outputs(graph, part, encoded[place])
        weighted = graph.op("Mul", outputs, part.weight / total_weight)
        mean = weighted if mean is None else graph.op("Add", mean, weighted)
    assert mean is not None
    add_outputs(graph, model, mean)

    opsets = [helper.make_opsetid("", _OPSET)]
    whole: onnx.ModelProto = helper.make_model(
        graph.finished(),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="deltasweep",
        doc_string=f"Predicts {model.target.column}.",
    )
    return bytes(whole.SerializeToString())


def input_names(model: Model) -> list[str]:
    """The columns' names. ONNX lets no input share an output's name, so such a one gets `input_` in front."""
    outputs = output_types(model)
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
