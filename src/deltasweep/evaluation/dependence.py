"""Partial dependence: the mean prediction when every row is given the same value in one column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltasweep.evaluation.predictions import Array
from deltasweep.portable.model import Model

_POINTS = 15
_MULTIPLICATIONS = 2e9  # a large model is tried on fewer rows, to stay within about this much work for a column


def partial_dependence(model: Model, features: pd.DataFrame, weights: Array, names: Sequence[str]) -> pd.DataFrame:
    """A row for each column, value and label. Of two classes, only the positive one has rows."""
    size = sum(W.size for part in model.parts for W, _ in part.networks.layers)
    affordable = int(np.clip(_MULTIPLICATIONS / (_POINTS * size), 30, 500))
    some = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:affordable]
    rows = features.iloc[some]
    labels = dict(enumerate(model.target.classes or [model.target.column]))
    if len(labels) == 2:
        del labels[0]

    table = []
    by_name = {column.name: column for column in model.schema.columns}
    for column in (by_name[name] for name in names):
        grid = _grid(features[column.name].dropna())
        if grid.empty:
            continue
        outputs = _outputs_at(model, rows, grid)
        for value, mean in zip(grid, np.average(outputs, 1, weights[some]), strict=True):
            shown = column.spellings.get(value, value)
            table += [(column.name, shown, label, mean[place]) for place, label in labels.items()]
    return pd.DataFrame(table, columns=["column", "value", "label", "prediction"])


def _grid(known: pd.Series) -> pd.Series:
    """The commonest categories, or numbers that occur, from the 2nd to the 98th percentile."""
    if known.dtype == "category":
        counts = known.value_counts()
        return pd.Series(counts.index[counts > 0][:_POINTS], name=known.name)
    values = np.unique(known)
    if len(values) > _POINTS:
        values = np.unique(np.quantile(known, np.linspace(0.02, 0.98, _POINTS), method="nearest"))
    return pd.Series(values, name=known.name)


def _outputs_at(model: Model, rows: pd.DataFrame, grid: pd.Series) -> Array:
    """Shape (value, row, output)."""
    copies = rows.iloc[np.tile(np.arange(len(rows)), len(grid))].reset_index(drop=True)
    copies[grid.name] = grid.repeat(len(rows)).reset_index(drop=True)
    return model.outputs(copies).reshape(len(grid), len(rows), -1)
