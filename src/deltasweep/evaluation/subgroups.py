"""Scores for each level of a column, since a model that is good on the whole can fail one kind of row."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.evaluation.intervals import intervals, score_cells
from deltasweep.evaluation.metrics import scores
from deltasweep.evaluation.predictions import Predictions

FEWEST_ROWS = 10
GAPS = "(missing)"
_MOST_NUMBERS = 10  # a column with more different numbers is cut into quartiles
_COLUMNS = ["level", "rows", "metric", "value", "low", "high", "note"]

Levels = Iterator[tuple[str, NDArray[np.intp]]]  # each level's name, and the positions of its rows


def subgroup_scores(predictions: Predictions, column: pd.Series, names: Sequence[str]) -> pd.DataFrame:
    """A row for each level and metric. `column` has a cell for each predicted row, in the same order.

    `note` says why a value or its interval is missing.
    """
    if len(column) != len(predictions):
        raise ValueError(f"There are {len(predictions)} predictions, but the column has {len(column)} cells.")
    table = []
    for level, rows in _levels(column.reset_index(drop=True)):
        if len(rows) < FEWEST_ROWS:
            too_small = score_cells(np.nan, f"too small to score: it takes {FEWEST_ROWS} rows")
            cells = dict.fromkeys(names, too_small)
        else:
            part = predictions.take(rows)
            values = scores(part, names)
            cells = {name: score_cells(values[name], interval) for name, interval in intervals(part, names).items()}
        table += [{"level": level, "rows": len(rows), "metric": name, **cells[name]} for name in names]
    return pd.DataFrame(table, columns=_COLUMNS)


def _levels(column: pd.Series) -> Levels:
    known = column.dropna().infer_objects()
    if pd.api.types.is_numeric_dtype(known) and known.nunique() > _MOST_NUMBERS:
        yield from _quartiles(known)
    else:
        for value, cells in known.groupby(known, observed=True):
            yield _name(value), cells.index.to_numpy()
    if len(known) < len(column):
        yield GAPS, np.flatnonzero(column.isna())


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
