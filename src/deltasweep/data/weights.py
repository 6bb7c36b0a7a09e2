"""How much each row counts: the column of `data.weight`, and `train.class_weight`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.number import read_numbers
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation, key_of
from deltasweep.portable.schema import Column
from deltasweep.settings import DataSettings
from deltasweep.support.wording import listing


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
    if not weights.any():
        raise UserError(f"data.weight names {column.name!r}, which is 0 in every row. Name another column.")
    return weights


def class_weights(setting: str | Sequence[tuple[str, float]], classes: Sequence[str]) -> list[float] | None:
    """The weight that the user gave to each class, or None for balanced."""
    if isinstance(setting, str):
        return None
    keys = [key_of(label) for label in classes]
    weights = [1.0] * len(keys)
    for label, weight in setting:
        if key_of(label) not in keys:
            raise UserError(f"train.class_weight names {label!r}, but the classes are {listing(classes)}.")
        weights[keys.index(key_of(label))] = weight
    return weights
