"""The columns of `evaluate.by`, which need not be features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltasweep.data.columns import kind_of
from deltasweep.data.columns.category import learn_levels
from deltasweep.data.columns.profile import as_categories
from deltasweep.data.dataset import Dataset
from deltasweep.data.people import numbered, personal_data
from deltasweep.data.two_files import TwoFiles
from deltasweep.errors import UserError
from deltasweep.portable.cells import plain_text
from deltasweep.portable.columns import read_column
from deltasweep.settings import DataSettings

_MOST_LEVELS = 100


def read_subgroups(dataset: Dataset, names: Sequence[str], settings: DataSettings) -> pd.DataFrame:
    """For each row of the dataset, numbers as numbers and categories as they are mostly written, or numbered."""
    if isinstance(dataset, TwoFiles):  # only the test rows are shown
        start = len(dataset.first.labels)
        tested = read_subgroups(dataset.second, names, settings)
        return tested.set_axis(tested.index + start).reindex(range(len(dataset.labels)))
    found = [dataset.table.find(name, "evaluate.by") for name in names]
    columns = {name: _read(dataset, name, settings) for name in found}
    for name, cells in columns.items():
        if cells.dtype == object and cells.nunique() > _MOST_LEVELS:
            raise UserError(
                f"evaluate.by names {name!r}, which has {cells.nunique():,} different values that are not all "
                f"numbers. Name a column with at most {_MOST_LEVELS}."
            )
    return pd.DataFrame(columns)


def _read(dataset: Dataset, name: str, settings: DataSettings) -> pd.Series:
    for column in dataset.schema.columns:
        if plain_text(column.name) == plain_text(name):
            return kind_of(column).shown(dataset.features[column.name].reset_index(drop=True))

    notation, cells = dataset.schema.notation, dataset.table.cells[name]
    column = as_categories(name, dataset.table, settings)
    distinct = column.distinct(cells, notation)
    are_people = personal_data(name, distinct.cells)
    if not (are_people or column.as_written or np.isnan(distinct.numbers).any()):
        return pd.Series(distinct.values())
    column, _ = learn_levels(column, cells, notation)
    values = kind_of(column).shown(pd.Series(read_column(column, cells, notation)))
    return numbered(values, "person") if are_people else values
