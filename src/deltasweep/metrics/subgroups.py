"""The levels of a column that are scored apart, since a model that is good on the whole can fail one kind of row."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import kind_of, without_rare_values
from deltasweep.data.columns.base import MISSING
from deltasweep.data.columns.histograms import OTHER
from deltasweep.portable.cells import plain_text
from deltasweep.portable.model import Model
from deltasweep.settings import EncodeSettings

FEWEST_ROWS = 10
_MOST_NUMBERS = 10  # a column with more different numbers is cut into quartiles

Levels = Iterator[tuple[str, NDArray[np.intp]]]  # each level's name, and the positions of its rows


def with_rare_pooled(column: pd.Series, scored: NDArray[np.intp], model: Model) -> pd.Series:
    """A category keeps its name if the model has it, or, in a column that is no category of the model, if it is common.

    `column` has a cell for every row of the dataset. Those that are not scored stand for the training rows.
    """
    features = {plain_text(each.name): each for each in without_rare_values(model).schema.columns}
    feature = features.get(plain_text(str(column.name)))
    if pd.api.types.is_numeric_dtype(column) or (feature and not kind_of(feature).holds_words):
        return column
    if feature and feature.spellings:
        named = set(feature.spellings.values())
    else:
        fewest = model.summaries.get("min_count", EncodeSettings().min_count)
        is_scored = np.isin(np.arange(len(column)), scored)
        here, elsewhere = column[is_scored].value_counts(), column[~is_scored].value_counts()
        named = {*here.index[here >= max(fewest, FEWEST_ROWS)], *elsewhere.index[elsewhere >= fewest]}
    return column.where(column.isna() | column.isin(named), OTHER)


def levels_of(column: pd.Series) -> Levels:
    column = column.reset_index(drop=True)
    known = column.dropna().infer_objects()
    if pd.api.types.is_numeric_dtype(known) and known.nunique() > _MOST_NUMBERS:
        yield from _quartiles(known)
    else:
        for value, cells in known.groupby(known, observed=True):
            yield _name(value), cells.index.to_numpy()
    if len(known) < len(column):
        yield MISSING, np.flatnonzero(column.isna())


def _quartiles(numbers: pd.Series) -> Levels:
    """Each is named by its lowest and highest value. Equal values stay together."""
    values = numbers.to_numpy(float)
    edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75, 1], method="inverted_cdf"))
    for start, end in pairwise([None, *edges]):
        inside = values <= end
        if start is not None:
            inside &= values > start
        lowest, highest = _name(values[inside].min()), _name(end)
        name = lowest if lowest == highest else f"{lowest} to {highest}"
        yield name, numbers.index.to_numpy()[inside]


def _name(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else f"{value:.6g}"
    return str(value)
