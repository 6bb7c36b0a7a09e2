"""The kinds of column in an exported model. Beside each module lies its part of the calculator's script."""

from collections.abc import Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from deltasweep.export.columns.answers import ExportedAnswers
from deltasweep.export.columns.base import ExportedColumn
from deltasweep.export.columns.category import OTHER, ExportedCategory
from deltasweep.export.columns.date import ExportedDate
from deltasweep.export.columns.formulas import onnx_as_input, onnx_formulas, source_kind
from deltasweep.export.columns.number import ExportedNumber
from deltasweep.export.columns.text import ExportedText
from deltasweep.export.graph import Graph
from deltasweep.portable.doubts import fewest_filled, gaps_beyond_chance
from deltasweep.portable.model import Model

KINDS: dict[str, type[ExportedColumn[Any]]] = {
    "number": ExportedNumber,
    "category": ExportedCategory,
    "date": ExportedDate,
    "text": ExportedText,
    "answers": ExportedAnswers,
}


def columns_of(model: Model) -> list[ExportedColumn[Any]]:
    encoders = model.encoders
    return [
        KINDS[column.kind](column, model.schema.notation, [encoder.codings[n] for encoder in encoders])
        for n, column in enumerate(model.schema.columns)
    ]


def inputs_of(model: Model) -> list[ExportedColumn[Any]]:
    """What the user gives."""
    features, notation = {kind.column.name: kind for kind in columns_of(model)}, model.schema.notation
    return [features.get(column.name) or source_kind(column, notation) for column in model.schema.inputs]


class _Read(NamedTuple):
    columns: list[ExportedColumn[Any]]
    inputs: list[str]
    values: str


class GraphColumns:
    """A model's columns in an ONNX graph. Those of one kind are read together, and only once."""

    def __init__(self, graph: Graph, model: Model, input_names: list[str]) -> None:
        self._graph, self._model = graph, model
        self.by_input = dict(zip(input_names, inputs_of(model), strict=True))
        given = {kind.column.name: name for name, kind in self.by_input.items()}
        derived, self._outside = onnx_formulas(graph, model.schema, given)
        features = columns_of(model)
        for each in (each for each in features if each.column.name in derived):
            given[each.column.name] = onnx_as_input(graph, each, derived[each.column.name])
        self._kinds: dict[type[ExportedColumn[Any]], _Read] = {}
        for kind in KINDS.values():
            if columns := [each for each in features if type(each) is kind]:
                inputs = [given[each.column.name] for each in columns]
                self._kinds[kind] = _Read(columns, inputs, kind.onnx_read(graph, columns, inputs))

    def encoded(self, encoder: int) -> str:
        """The networks' inputs, column by column."""
        graph = self._graph
        groups = [
            group
            for kind, read in self._kinds.items()
            for group in kind.onnx_encode(graph, read.columns, encoder, read.values)
        ]
        place_of = {column.name: place for place, column in enumerate(self._model.schema.columns)}
        places = [place_of[column] for group in groups for column in group.columns]
        x = graph.op("Concat", *(group.value for group in groups), axis=1)
        x = graph.pick(x, np.argsort(places, kind="stable").tolist())
        return graph.double(graph.cast(x, np.float32))  # rounded as `Encoder.encode` rounds

    def gaps(self, names: Iterable[str]) -> str:
        """Shape (row, name)."""
        by_kind = [kind.onnx_gaps(self._graph, read.columns, read.values) for kind, read in self._kinds.items()]
        columns = [column for read in self._kinds.values() for column in read.columns]
        return self._graph.pick(self._graph.op("Concat", *by_kind, axis=1), _places(columns, names))

    def unseen(self, names: Iterable[str]) -> str:
        """Shape (row, name)."""
        read = self._kinds[ExportedCategory]
        return self._graph.op("Equal", self._graph.pick(read.values, _places(read.columns, names)), OTHER)

    def doubtful(self) -> str:
        """By row, whether `portable.doubts` marks it."""
        graph, op, schema = self._graph, self._graph.op, self._model.schema
        flags = [flag for kind, read in self._kinds.items() for flag in kind.onnx_doubts(graph, *read)]

        gaps = self.gaps(column.name for column in schema.columns)
        is_filled = graph.double(op("Not", gaps))
        flags.append(op("Less", op("ReduceSum", is_filled, [1]), max(fewest_filled(schema), 1.0)))
        flags.append(op("And", gaps, [bool(self._model.rule.about_a_gap(column)) for column in schema.columns]))

        rows = graph.double(op("Shape", gaps, end=1))
        are_many = op("GreaterOrEqual", rows, graph.floats(map(gaps_beyond_chance, schema.columns)))
        flags.append(op("And", gaps, op("And", are_many, op("Equal", op("ReduceSum", is_filled, [0]), 0.0))))
        is_marked = op("Greater", op("ReduceSum", graph.double(op("Concat", *flags, axis=1)), [1], keepdims=0), 0.0)
        return reduce(partial(op, "Or"), self._outside, is_marked)


def _places(columns: list[ExportedColumn[Any]], names: Iterable[str]) -> list[int]:
    place_of = {each.column.name: place for place, each in enumerate(columns)}
    return [place_of[name] for name in names]
