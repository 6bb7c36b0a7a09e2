"""The column of `data.weight`: how much each row counts."""

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.reading.numbers import read_numbers
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.portable.schema import Column
from deltasweep.settings import DataSettings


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
