"""The graph's inputs, read once for all parts: numbers with their gaps, and categories as codes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, numpy_helper

from deltasweep.export.categories import OTHER, named_levels
from deltasweep.export.markers import gap_numbers
from deltasweep.export.onnx_model.graph import Graph
from deltasweep.export.onnx_model.spellings import SPACE, Patterns, exact_patterns, loose_patterns
from deltasweep.portable.cells import Notation
from deltasweep.portable.model import Model
from deltasweep.portable.schema import LARGEST, Column

_LONGEST_PATTERN = 6000  # characters; with many more, RE2 runs out of memory and takes a slow way


@dataclass
class Columns:
    """Values of shape (row, column), each over the columns of one kind. A kind that the model lacks has none."""

    numbers: str = ""  # NaN for a gap
    codes: str = ""
    levels: list[list[str]] = field(default_factory=list)  # of each category column, in the order of their codes


def read_columns(graph: Graph, model: Model, names: list[str]) -> Columns:
    notation = model.schema.notation
    columns = Columns()
    numbers, codes = [], []
    for n, (column, name) in enumerate(zip(model.schema.columns, names, strict=True)):
        if column.kind == "number":
            graph.input(name, TensorProto.DOUBLE, "A number, or NaN for a gap.")
            numbers.append(_without_markers(graph, name, gap_numbers(column, notation)))
        else:
            graph.input(name, TensorProto.STRING, "A category, or ? for a gap.")
            columns.levels.append(named_levels(model, n))
            codes.append(_code(graph, name, column, columns.levels[-1], notation))
    if numbers:
        columns.numbers = _refusing_infinity(graph, graph.side_by_side(numbers))
    if codes:
        columns.codes = graph.side_by_side(codes)
    return columns


def _without_markers(graph: Graph, values: str, markers: list[float]) -> str:
    for marker in markers:
        values = graph.op("Where", graph.op("Equal", values, marker), np.nan, values)
    return values


def _refusing_infinity(graph: Graph, numbers: str) -> str:
    """ONNX has no assertion. But an index out of bounds stops the run, and the error gives the node's name."""
    is_infinite = graph.op("GreaterOrEqual", graph.op("Abs", numbers), LARGEST)
    index = graph.op("Cast", is_infinite, to=TensorProto.INT64)
    zeros = graph.op("Gather", [0.0], index, name="A number is infinite. Give NaN for a gap.")
    return graph.op("Add", numbers, zeros)


def _code(graph: Graph, texts: str, column: Column, levels: list[str], notation: Notation) -> str:
    loose = _matched(graph, texts, loose_patterns(column, levels, notation), flags="(?i)")
    patterns = exact_patterns(column, levels, notation)
    if not patterns:
        return loose
    exact = _matched(graph, texts, patterns, flags="")
    return graph.op("Where", graph.op("Equal", exact, OTHER), loose, exact)


def _matched(graph: Graph, texts: str, patterns: Patterns, flags: str) -> str:
    """The code of the pattern that each text matches, or else 0.

    Each match finds one binary digit of the code, so a hundred categories need seven matches.
    """
    code = graph.op("ConstantOfShape", graph.op("Shape", texts), value=numpy_helper.from_array(np.array([OTHER])))
    for power in range(max(patterns.values(), default=0).bit_length()):
        having_it = [pattern for pattern, its_code in patterns.items() if its_code & 2**power]
        with_digit = graph.op("Add", code, 2**power)
        for any_of_them in _alternatives(having_it):
            matches = graph.op("RegexFullMatch", texts, pattern=f"{flags}{SPACE}*(?:{any_of_them}){SPACE}*")
            code = graph.op("Where", matches, with_digit, code)
    return code


def _alternatives(patterns: list[str]) -> Iterator[str]:
    """The patterns joined by |, in as many pieces as it takes."""
    piece: list[str] = []
    length = 0
    for pattern in sorted(patterns):
        if piece and length + len(pattern) > _LONGEST_PATTERN:
            yield "|".join(piece)
            piece, length = [], 0
        piece.append(pattern)
        length += len(pattern)
    if piece:
        yield "|".join(piece)
