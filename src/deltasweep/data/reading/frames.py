"""A DataFrame as a table, read as if it had been saved to a file without its index."""

import pandas as pd

from deltasweep.data.reading.table import Table, named_table
from deltasweep.data.reading.typed import plain_cells
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings


def table_of(
    frame: pd.DataFrame, settings: DataSettings, name: str = "the DataFrame", *, keep_empty_rows: bool = False
) -> Table:
    """The frame's columns, with its rows numbered from 1. The frame stays as it is."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"The table must be a pandas DataFrame, not {type(frame).__name__}.")
    return named_table(plain_cells(frame), settings, name, keep_empty_rows)
