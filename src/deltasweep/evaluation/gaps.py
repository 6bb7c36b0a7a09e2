"""How much wider a prediction interval must be where a column is empty that seldom was in training."""

import numpy as np
import pandas as pd

from deltasweep.evaluation.predictions import Array, Predictions
from deltasweep.portable.model import Model, Part
from deltasweep.portable.regression import SELDOM_EMPTY, Band

_MATTERS = 1.05  # a smaller factor is left out; it would add less than 2 points to a coverage of 90%
_LARGEST = 1e9  # for a band that has no width
_WORK = 5e9  # multiplications; a large model is tried on fewer rows, and on fewer of its parts
_FEWEST_ROWS, _MOST_ROWS = 150, 2_000


def gap_factors(model: Model, features: pd.DataFrame, held_out: Predictions) -> dict[str, float]:
    """By column, the factor on the interval's half width. `held_out` has the out-of-fold predictions for the features.

    Emptying the column moves each row's prediction. Its out-of-fold prediction is taken to move as far.
    """
    band = model.rule
    assert isinstance(band, Band)
    places = [n for n, column in enumerate(model.schema.columns) if column.gap_share < SELDOM_EMPTY]
    if not band.knots or not places:
        return {}
    parts = sorted(model.parts, key=lambda part: -part.weight)
    work = np.cumsum([len(places) * sum(W.size for W, _ in part.networks.layers) for part in parts])
    parts = parts[: max(1, int((work * _FEWEST_ROWS <= _WORK).sum()))]
    affordable = int(np.clip(_WORK / work[len(parts) - 1], _FEWEST_ROWS, _MOST_ROWS))
    some = np.random.default_rng(0).permutation(np.flatnonzero(held_out.row_weights()))[:affordable]

    held_out, shares = held_out.take(some), [part.weight for part in parts]
    outputs = np.average([_with_each_empty(part, features.iloc[some], places) for part in parts], 0, shares)
    whole, *emptied = band.scaled(outputs)
    names = [model.schema.columns[n].name for n in places]
    factors = {name: gap_factor(band, held_out, its - whole) for name, its in zip(names, emptied, strict=True)}
    return {name: factor for name, factor in factors.items() if factor >= _MATTERS}


def gap_factor(band: Band, held_out: Predictions, moves: Array) -> float:
    """By which the band must grow to hold as many of the true values, once the predictions have moved on its scale."""

    def needed(middles: Array) -> float:
        misses = np.abs(band.scaled(held_out.truth) - middles) / band.half_width(middles).clip(min=1e-300)
        return float(np.quantile(misses, band.coverage, weights=held_out.row_weights(), method="inverted_cdf"))

    before = band.scaled(held_out.outputs[:, 0])
    return min(needed(before + moves) / (needed(before) or 1), _LARGEST)


def _with_each_empty(part: Part, features: pd.DataFrame, places: list[int]) -> Array:
    """Shape (1 + column, row): the predictions for the rows as they are, and then with each of those columns empty."""
    x = part.encoder.encode(features).astype(np.float64)
    (empty,) = part.encoder.encode(features[:1].mask(np.ones(features[:1].shape, bool)))
    is_emptied = [part.encoder.input_columns == place for place in [-1, *places]]
    return np.array([part.outputs(np.where(inputs, empty, x))[:, 0] for inputs in is_emptied])
