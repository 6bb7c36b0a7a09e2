"""A model as one ONNX graph: raw columns in, the served model's columns out. It computes in float64, as NumPy does."""

import numpy as np
import onnx
from onnx import helper

from deltasweep.export.onnx_model.columns import Columns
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
    columns = Columns(graph, model, names)
    encoded = [columns.encoded(n) for n in range(len(encoders))]
    total_weight = sum(part.weight for part in model.parts)
    target, mean = TARGETS[model.target.kind], None
    for part, place in zip(model.parts, places, strict=True):
        outputs = mean_outputs(graph, part.networks, encoded[place])
        if part.target_coding:
            outputs = target.decoded(graph, outputs, part.target_coding)
        weighted = graph.op("Mul", outputs, part.weight / total_weight)
        mean = weighted if mean is None else graph.op("Add", mean, weighted)

    values = [*target.columns(graph, model.rule, model.target, mean, columns), columns.doubtful()]
    types = model.output_types | {"warning": np.dtype(bool)}
    for (name, dtype), value in zip(types.items(), values, strict=True):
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
