"""Builds an ONNX graph one operator at a time. A value in the graph is known by its name."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"  # the standard's second set of operators


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        """`reserved` are the names of the inputs and outputs, which may be any text."""
        taken = set(reserved)
        self._names = (f"v{n}" for n in count() if f"v{n}" not in taken)
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}  # by content, so that each is stored once

    def input(self, name: str, dtype: type, description: str) -> None:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element_type, ["row"], description))

    def output(self, name: str, element_type: int, value: str) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type, ["row"]))

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is the name of a value, or else a number, list or array, which becomes a constant."""
        return self.ops(kind, 1, *operands, **attributes)[0]

    def ops(self, kind: str, results: int, *operands: Any, **attributes: Any) -> list[str]:
        """An operator that gives several values."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        names = [next(self._names) for _ in range(results)]
        self._nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names

    def look_up(self, value: str, keys: Sequence[str] | Sequence[int], found: Iterable[int], default: int) -> str:
        its_keys = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": keys}
        return self.op("LabelEncoder", value, domain=ML, values_int64s=list(found), default_int64=default, **its_keys)

    def refusing(self, is_wrong: str, why: str) -> str:
        """Zeros. ONNX has no assertion, but an index out of bounds stops the run, and the error names the node."""
        name = f"{why} ({next(self._names)})"  # no two nodes may share one
        return self.op("Gather", [0.0], self.cast(is_wrong, np.int64), name=name)

    def cast(self, value: Any, dtype: type) -> str:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def double(self, value: Any) -> str:
        return self.cast(value, np.float64)

    @staticmethod
    def floats(values: Iterable[float]) -> Any:
        """A stored setting may be a whole number, which would otherwise make a constant of integers."""
        return np.array(list(values), dtype=np.float64)

    def ramps(self, values: str, starts: Sequence[float], ends: Sequence[float]) -> str:
        """Each rises from 0 at its start to 1 at its end."""
        widths = np.maximum(self.floats(ends) - self.floats(starts), np.finfo(np.float64).tiny)
        rising = self.op("Div", self.op("Sub", values, self.floats(starts)), widths)
        return self.op("Clip", rising, 0.0, 1.0)

    def pick(self, matrix: str, columns: int | Sequence[int]) -> str:
        """matrix[:, columns]"""
        return self.op("Gather", matrix, columns, axis=1)

    def side_by_side(self, vectors: Sequence[str]) -> str:
        return self.op("Concat", *(self.op("Unsqueeze", vector, [1]) for vector in vectors), axis=1)

    def finished(self) -> onnx.GraphProto:
        constants = list(self._constants.values())
        return helper.make_graph(self._nodes, "deltasweep", self._inputs, self._outputs, constants)

    def _constant(self, value: Any) -> str:
        tensor = numpy_helper.from_array(np.asarray(value))
        content = tensor.SerializeToString()
        if content not in self._constants:
            tensor.name = next(self._names)
            self._constants[content] = tensor
        return str(self._constants[content].name)
