"""Partial dependence: the mean prediction when every row is given the same value in one column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltasweep.data.columns import kind_of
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
        grid = kind_of(column).grid(features[column.name].dropna(), _POINTS).rename(column.name)
        if grid.empty:
            continue
        outputs = _outputs_at(model, rows, grid)
        for shown, mean in zip(kind_of(column).shown(grid), np.average(outputs, 1, weights[some]), strict=True):
            table += [(column.name, shown, label, mean[place]) for place, label in labels.items()]
    return pd.DataFrame(table, columns=["column", "value", "label", "prediction"])


def _outputs_at(model: Model, rows: pd.DataFrame, grid: pd.Series) -> Array:
    """Shape (value, row, output)."""
    copies = rows.iloc[np.tile(np.arange(len(rows)), len(grid))].reset_index(drop=True)
    copies[grid.name] = grid.repeat(len(rows)).reset_index(drop=True)
    return model.outputs(copies).reshape(len(grid), len(rows), -1)
