"""`portable.formulas` in ONNX, and as data for formulas.js."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.export.columns.base import ExportedColumn, Json
from deltasweep.export.columns.category import FIRST_LEVEL, GAP, OTHER, ExportedCategory
from deltasweep.export.columns.date import ExportedDate
from deltasweep.export.columns.number import ExportedNumber
from deltasweep.export.graph import Graph
from deltasweep.portable.cells import Notation, plain_text
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.category import CategoryCoding
from deltasweep.portable.columns.date import DateCoding
from deltasweep.portable.columns.number import LARGEST, NumberCoding
from deltasweep.portable.formulas import read_source
from deltasweep.portable.schema import Schema

_PLAIN = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "**": "Pow", "min": "Min", "max": "Max", "abs": "Abs"}
_PLAIN |= {
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "floor": "Floor",
    "<": "Less",
    "<=": "LessOrEqual",
    "==": "Equal",
}


def source_kind(column: Column, notation: Notation) -> ExportedColumn[Any]:
    """Its coding encodes nothing. It only lets the kind read the column."""
    if column.kind == "date":
        return ExportedDate(column, notation, [DateCoding(column.name, 0, [], [], [], False)])
    if column.kind == "number":
        return ExportedNumber(column, notation, [NumberCoding(column.name, 0, 0, 1, None, [], [], False)])
    return ExportedCategory(column, notation, [CategoryCoding(column.name, list(column.spellings), [], [], False)])


def onnx_formulas(graph: Graph, schema: Schema, inputs: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """By row: each derived column, and for each condition of `where` whether it fails to hold."""
    formulas = schema.formulas
    trees = [*schema.derived, *formulas.conditions_in_advance]
    sources = {}
    for column in formulas.sources_of(trees):
        kind = source_kind(column, schema.notation)
        values = graph.double(graph.pick(kind.onnx_read(graph, [kind], [inputs[column.name]]), 0))
        if isinstance(kind, ExportedCategory):
            is_gap = graph.op("Equal", values, float(GAP))
            values = graph.op("Where", is_gap, np.nan, graph.op("Sub", values, float(FIRST_LEVEL)))
        sources[column.name] = values
    results, count = formulas.results(trees, _operations(graph), sources), len(schema.derived)
    outside = [graph.op("Not", graph.op("Equal", holds, 1.0)) for holds in results[count:]]
    return dict(zip(schema.derived, results[:count], strict=True)), outside


def onnx_as_input(graph: Graph, kind: ExportedColumn[Any], values: str) -> str:
    """A derived column as its kind takes it. One of `data.categorical` becomes its level's text."""
    if not isinstance(kind, ExportedCategory):
        return values
    texts = np.array(["another", "?", *kind.levels], dtype=object)
    code = graph.op("Where", graph.op("IsNaN", values), GAP, OTHER)
    for its_code, level in enumerate(kind.levels, FIRST_LEVEL):
        code = graph.op("Where", graph.op("Equal", values, float(level)), its_code, code)
    return graph.op("Gather", texts, code)


def _operations(graph: Graph) -> dict[str, Callable[..., str]]:
    op = graph.op

    def strict(function: Callable[..., str], *operands: Any) -> str:
        result = graph.double(function(*operands))
        is_missing = reduce(partial(op, "Or"), (op("IsNaN", operand) for operand in operands))
        is_finite = op("Less", op("Abs", result), LARGEST)
        return op("Where", op("And", is_finite, op("Not", is_missing)), result, np.nan)

    def remainder(a: Any, b: Any) -> str:
        """With the sign of b, as in Python."""
        rest = op("Mod", a, b, fmod=1)
        return op("Where", op("Less", op("Mul", op("Sign", rest), b), 0.0), op("Add", rest, b), rest)

    def quotient(a: Any, b: Any) -> str:
        return op("Round", op("Div", op("Sub", a, remainder(a, b)), b))

    def log10(a: Any) -> str:
        """Exact for a power of ten, which the quotient alone is not."""
        near = op("Div", op("Log", a), np.log(10.0))
        whole = op("Round", near)
        return op("Where", op("Equal", op("Pow", 10.0, whole), a), whole, near)

    def either_is(value: float, otherwise: str, a: Any, b: Any) -> str:
        return op("Where", op("Or", op("Equal", a, value), op("Equal", b, value)), value, op(otherwise, a, b))

    functions: dict[str, Callable[..., str]] = {name: partial(op, kind) for name, kind in _PLAIN.items()}
    functions |= {"%": remainder, "//": quotient, "log10": log10}
    operations: dict[str, Callable[..., str]] = {name: partial(strict, each) for name, each in functions.items()}
    return operations | {
        "isna": lambda a: graph.double(op("IsNaN", a)),
        "fillna": lambda a, b: op("Where", op("IsNaN", a), b, a),
        "if": lambda test, a, b: op("Where", op("IsNaN", test), np.nan, op("Where", op("Equal", test, 1.0), a, b)),
        "and": partial(either_is, 0.0, "Mul"),
        "or": partial(either_is, 1.0, "Add"),
    }


def for_calculator(schema: Schema, fields: list[Json]) -> Json:
    """`fields` are the page's. A list of categories gains those that only a formula names."""
    formulas, places = schema.formulas, {field["name"]: place for place, field in enumerate(fields)}
    trees = [*schema.derived, *formulas.conditions_in_advance]
    sources = []
    for column in formulas.sources_of(trees):
        kind, field = source_kind(column, schema.notation), fields[places[column.name]]
        own = _category(kind, field) if isinstance(kind, ExportedCategory) else kind.field()
        sources.append({"name": column.name, "kind": column.kind, "place": places[column.name], **own})
    needed = formulas.reads(trees)
    return {
        "sources": sources,
        "derive": [(name, tree) for name, tree in formulas.trees.items() if name in needed],
        "conditions": formulas.conditions_in_advance,
        "where": formulas.where,
    }


def _category(kind: ExportedCategory, field: Json) -> Json:
    """The number of each of the field's options or, where words are typed, of each word."""
    spellings = {text: place for place, text in enumerate(kind.column.spellings.values()) if text}
    if "options" not in field:
        return {"words": [(plain_text(text), place) for text, place in spellings.items()], "gaps": kind.gap_words}
    gap, *named, other = field["options"]
    named = [(code, text) for code, text in named if text]
    values = read_source(kind.column, pd.Series([text for _, text in named], dtype=object), kind.notation).tolist()
    extra = {-1 - place: text for text, place in spellings.items() if place not in values}
    field["options"] = [gap, *named, *extra.items(), other]
    by_code = [(code, value) for (code, _), value in zip(named, values, strict=True) if value >= 0]
    words = [*by_code, *((code, -1 - code) for code in extra)]
    return {"words": [(str(code), value) for code, value in words], "gaps": [str(GAP)]}
