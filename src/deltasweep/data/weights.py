"""How much each row counts: the column of `data.weight`, and `train.class_weight`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.number import read_numbers
from deltasweep.data.columns.profile import as_numbers
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.findings import acted
from deltasweep.portable.cells import Notation, key_of
from deltasweep.portable.columns.base import Column
from deltasweep.settings import DataSettings
from deltasweep.support.wording import listing


def without_weight_0(table: Table, notation: Notation, settings: DataSettings) -> Table:
    """Such rows go before any other cell is read, so that they can have no effect."""
    if not settings.weight:
        return table
    column = as_numbers(table.find(settings.weight, "data.weight"), table, settings)
    for key, name in {"data.target": settings.target, "data.event": settings.event}.items():
        if name and column.name == table.find(name, key):
            raise UserError(f"data.weight and {key} both name {column.name!r}. Name another column.")
    is_0 = column.distinct(table.cells[column.name], notation).values() == 0
    if is_0.all():
        raise UserError(f"data.weight names {column.name!r}, which is 0 in every row. Name another column.")
    if not is_0.any():
        return table
    left_out = acted("zero_weight", column.name, rows=int(is_0.sum()))
    return replace(table, cells=table.cells[~is_0], findings=[*table.findings, left_out])


def read_weights(table: Table, column: Column, notation: Notation, settings: DataSettings) -> NDArray[np.float64]:
    weights = read_numbers(table, column, notation, settings)
    unfit = np.isnan(weights) | (weights < 0)
    if unfit.any():
        row = int(unfit.argmax())
        found = "is empty" if np.isnan(weights[row]) else f"has {weights[row]:g}"
        raise UserError(
            f"data.weight names {column.name!r}, but {table.cells.index.name} {table.cells.index[row]} {found} "
            "there. Give every labelled row a weight of 0 or more."
        )
    return weights


def class_weights(setting: str | Sequence[tuple[str, float]], classes: Sequence[str]) -> list[float] | None:
    """The weight that the user gave to each class, or None for balanced."""
    if isinstance(setting, str):
        return None
    weights: dict[str, float] = {}
    for label, weight in setting:
        name = _class_named(label, classes)
        if name in weights:
            raise UserError(
                f"train.class_weight names the class {name!r} twice. If its spellings are different classes, name "
                "the target in data.categorical."
            )
        weights[name] = weight
    return [weights.get(name, 1.0) for name in classes]


def _class_named(label: str, classes: Sequence[str]) -> str:
    """The class that is spelt so, or else the only one that is spelt alike."""
    alike = [label] if label in classes else [name for name in classes if key_of(name) == key_of(label)]
    if len(alike) != 1:
        raise UserError(f"train.class_weight names {label!r}, but the classes are {listing(classes)}.")
    return alike[0]
