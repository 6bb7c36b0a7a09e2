"""A DataFrame as a table, read as if it had been saved to a file without its index."""

from pathlib import Path

import pandas as pd

from deltasweep.data.reading.grid import Grid, check_width
from deltasweep.data.reading.table import Table, table_from
from deltasweep.data.reading.typed import plain_cells
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings


def table_of(
    frame: pd.DataFrame, settings: DataSettings, name: str = "the DataFrame", *, keep_empty_rows: bool = False
) -> Table:
    """The frame's columns, with its rows numbered from 1. The frame stays as it is."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"The table must be a pandas DataFrame, not {type(frame).__name__}.")
    check_width(name, frame.shape[1])
    grid = Grid(plain_cells(frame), named=True)
    return table_from(grid, Path(name), name, settings, keep_empty_rows=keep_empty_rows)
