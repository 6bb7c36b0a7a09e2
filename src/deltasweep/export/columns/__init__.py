"""The kinds of column in an exported model. Beside each module lies its part of the calculator's script."""

from typing import Any

from deltasweep.export.columns.base import Kind
from deltasweep.export.columns.category import Category
from deltasweep.export.columns.date import Date
from deltasweep.export.columns.number import Number
from deltasweep.export.columns.text import Text
from deltasweep.portable.model import Model

KINDS: dict[str, type[Kind[Any]]] = {"number": Number, "category": Category, "date": Date, "text": Text}


def columns_of(model: Model) -> list[Kind[Any]]:
    encoders = model.encoders
    return [
        KINDS[column.kind](column, model.schema.notation, [encoder.codings[n] for encoder in encoders])
        for n, column in enumerate(model.schema.columns)
    ]
