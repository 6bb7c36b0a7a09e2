"""What every kind of column answers for the calculator and for ONNX."""

import base64
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self

from numpy.typing import NDArray

from deltasweep.data.columns.base import ItsCoding
from deltasweep.export.graph import Graph
from deltasweep.portable.cells import GAPS, Notation, marked_numbers, plain_text
from deltasweep.portable.columns.base import Coding, Column

Json = dict[str, Any]


class InputGroup(NamedTuple):
    """Some of the network's inputs."""

    value: str  # of shape (row, input)
    columns: list[str]  # for each input, the name of the column that it comes from


@dataclass(frozen=True)
class ExportedColumn(ABC, Generic[ItsCoding]):
    column: Column
    notation: Notation
    codings: list[ItsCoding]  # one for each of the model's encoders
    onnx_type: ClassVar[type]  # of the graph's input, as NumPy names it

    @property
    @abstractmethod
    def onnx_help(self) -> str:
        """What the graph's input takes, for the file's metadata."""

    @abstractmethod
    def field(self) -> Json:
        """For the kind's `read` in the script. The page shows a list of its `options`, or a box with its `hint`."""

    def coding(self, coding: ItsCoding) -> Json:
        """For the kind's `encode` in the script."""
        return {key: value for key, value in vars(coding).items() if key != "column"}

    @classmethod
    @abstractmethod
    def onnx_read(cls, graph: Graph, columns: Sequence[Self], inputs: list[str]) -> str:
        """The values of all columns of the kind, of shape (row, column). So a wide table adds few nodes."""

    @classmethod
    @abstractmethod
    def onnx_encode(cls, graph: Graph, columns: Sequence[Self], encoder: int, values: str) -> Iterator[InputGroup]:
        """Their inputs under one encoder. Each column's come in the order in which the network takes them."""

    @classmethod
    @abstractmethod
    def onnx_doubts(cls, graph: Graph, columns: Sequence[Self], inputs: list[str], values: str) -> Iterator[str]:
        """The coding's `doubts`, as flags of shape (row, any number)."""

    @classmethod
    def onnx_gaps(cls, graph: Graph, columns: Sequence[Self], values: str) -> str:
        """Which cells are empty, of shape (row, column)."""
        return graph.op("IsNaN", values)

    @property
    def gap_numbers(self) -> list[float]:
        numbers: list[float] = marked_numbers(self.column.markers, self.notation).tolist()
        return [number for number in numbers if not math.isnan(number)]

    @property
    def gap_words(self) -> list[str]:
        """In lower case."""
        usual = GAPS.difference(map(plain_text, self.column.not_missing))
        own = [plain_text(marker) for marker in self.column.markers if self.notation.number(marker) is None]
        return sorted(usual.union(own))


def packed(numbers: NDArray[Any], precision: str = "<f4") -> str:
    return base64.b64encode(numbers.astype(precision).tobytes()).decode()


def outside(graph: Graph, values: str, ranges: Sequence[tuple[float, float]]) -> str:
    lows, highs = map(graph.floats, zip(*ranges, strict=True))
    return graph.op("Or", graph.op("Less", values, lows), graph.op("Greater", values, highs))


def gap_flags(graph: Graph, codings: Sequence[Coding], gaps: str) -> Iterator[InputGroup]:
    flagged = [n for n, coding in enumerate(codings) if coding.flag_gaps]
    if flagged:
        yield InputGroup(graph.double(graph.pick(gaps, flagged)), [codings[n].column for n in flagged])
