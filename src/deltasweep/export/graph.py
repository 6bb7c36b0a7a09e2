"""Builds an ONNX graph one operator at a time. A value in the graph is known by its name.

The graph is plain data until `onnx_model.py` writes it, so the calculator works without the onnx package.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

ML = "ai.onnx.ml"  # the standard's second set of operators


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        """`reserved` are the names of the inputs and outputs, which may be any text."""
        taken = set(reserved)
        self._names = (f"v{n}" for n in count() if f"v{n}" not in taken)
        self.nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []  # kind, inputs, results, attributes
        self.constants: dict[object, tuple[str, NDArray[Any]]] = {}  # by content, so that each is stored once

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is the name of a value, or else a number, list or array, which becomes a constant."""
        return self.ops(kind, 1, *operands, **attributes)[0]

    def ops(self, kind: str, results: int, *operands: Any, **attributes: Any) -> list[str]:
        """An operator that gives several values."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        names = [next(self._names) for _ in range(results)]
        self.nodes.append((kind, inputs, names, attributes))
        return names

    def look_up(self, value: str, keys: Sequence[str] | Sequence[int], found: Iterable[int], default: int) -> str:
        its_keys = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": keys}
        return self.op("LabelEncoder", value, domain=ML, values_int64s=list(found), default_int64=default, **its_keys)

    def refusing(self, is_wrong: str, why: str) -> str:
        """Zeros. ONNX has no assertion, but an index out of bounds stops the run, and the error names the node."""
        name = f"{why} ({next(self._names)})"  # no two nodes may share one
        return self.op("Gather", [0.0], self.cast(is_wrong, np.int64), name=name)

    def cast(self, value: Any, dtype: type) -> str:
        return self.op("Cast", value, to=np.dtype(dtype))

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

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        content = array.dtype, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()
        if content not in self.constants:
            self.constants[content] = next(self._names), array
        return self.constants[content][0]
