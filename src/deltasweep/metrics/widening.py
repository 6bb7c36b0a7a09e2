"""How much wider a prediction interval must be where a column is empty, or has an unseen category."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.portable.columns.category import unseen
from deltasweep.portable.levels import TRUTH
from deltasweep.portable.model import Model, Part
from deltasweep.portable.regression import SELDOM_EMPTY, Band

_MATTERS = 1.05  # a smaller factor is left out; it would add less than 2 points to a coverage of 90%
_LARGEST = 1e9  # for a band that has no width
_WORK = 5e9  # multiplications; a large model is tried on fewer rows, and on fewer of its parts
_FEWEST_ROWS, _MOST_ROWS = 150, 2_000
_LARGE_POOL = 100  # rows of rare categories, which then show by themselves how an unseen one fares


def widened(model: Model, features: pd.DataFrame, held_out: Predictions) -> Band:
    """The model's band with its factors. `held_out` has the out-of-fold predictions for the features.

    Emptying a column, or giving it a new category, moves each row's prediction. Its out-of-fold prediction is taken
    to move as far.
    """
    band = model.rule
    assert isinstance(band, Band)
    if not band.knots:
        return replace(band, gap_factors={})

    filled = [column.name for column in model.schema.columns if column.gap_share < SELDOM_EMPTY]
    some, moves = _moves(model, features, held_out, filled, features[:1].mask(np.ones(features[:1].shape, bool)))
    for_gaps = {name: gap_factor(band, held_out.take(some), moves[name]) for name in filled}

    categories = [column.name for column in model.schema.columns if column.kind == "category"]
    new_row = features[:1].assign(**{name: pd.Categorical([""]) for name in categories})  # no level is empty
    some, moves = _moves(model, features, held_out, categories, new_row)
    for_unseen = {}
    for name in categories:
        is_rare = unseen(model.codings[name], features[name].array) & (held_out.row_weights() > 0)
        levels = features[name].mask(is_rare).iloc[some]
        if is_rare.sum() >= (_LARGE_POOL if levels.nunique() > 1 else 1):
            for_unseen[name] = min(_needed(band, held_out.take(is_rare)) / (_needed(band, held_out) or 1), _LARGEST)
        else:
            rows = held_out.take(some)
            errors = band.scaled(rows.truth) - band.scaled(rows.outputs[:, 0]) - moves[name]
            for_unseen[name] = gap_factor(band, rows, moves[name], _new_effects(levels, errors))
    return replace(band, gap_factors=_that_matter(for_gaps), unseen_factors=_that_matter(for_unseen))


def gap_factor(band: Band, held_out: Predictions, moves: Array, shifts: Array | float = 0.0) -> float:
    """By which the band must grow to hold as many true values, once the predictions have moved and those shifted."""
    return min(_needed(band, held_out, moves, shifts) / (_needed(band, held_out) or 1), _LARGEST)


def _needed(band: Band, held_out: Predictions, moves: Array | float = 0.0, shifts: Array | float = 0.0) -> float:
    middles = band.scaled(held_out.outputs[:, 0]) + moves
    misses = np.abs(band.scaled(held_out.truth) + shifts - middles) / band.half_width(middles).clip(min=1e-300)
    return float(np.quantile(misses, band.coverage, weights=held_out.row_weights(), method="inverted_cdf"))


def _that_matter(factors: dict[str, float]) -> dict[str, float]:
    return {name: factor for name, factor in factors.items() if factor >= _MATTERS}


def _new_effects(levels: pd.Series, errors: Array) -> Array | float:
    """By row, how its true value would change under a new level instead of its own.

    A level's effect is the mean error of its rows when they are predicted as unseen. The k known effects are taken as
    a normal sample, so the next one follows Student's t, with a scale of s sqrt(1 + 1/k). A yes-or-no column has no
    next level: a new word there stands for one of the two.
    """
    by_level = pd.Series(errors).groupby(levels.to_numpy(object))
    means = by_level.mean()
    if len(means) < 2 or set(means.index.str.lower()) <= TRUTH.keys():
        return 0.0
    shares = (np.random.default_rng(0).permutation(len(errors)) + 0.5) / len(errors)
    drawn = means.mean() + means.std() * np.sqrt(1 + 1 / len(means)) * stdtrit(len(means) - 1, shares)
    return np.asarray((drawn - by_level.transform("mean")).fillna(0))  # a gap or a rare level stays as it is


def _moves(
    model: Model, features: pd.DataFrame, held_out: Predictions, names: list[str], other: pd.DataFrame
) -> tuple[NDArray[np.intp], dict[str, Array]]:
    """Some rows, and by column, how far their predictions move on the band's scale with the `other` row's value."""
    assert isinstance(model.rule, Band)
    if not names:
        return np.arange(0), {}
    places = features.columns.get_indexer(names).tolist()
    parts = sorted(model.parts, key=lambda part: -part.weight)
    work = np.cumsum([len(places) * sum(W.size for W, _ in part.networks.layers) for part in parts])
    parts = parts[: max(1, int((work * _FEWEST_ROWS <= _WORK).sum()))]
    affordable = int(np.clip(_WORK / work[len(parts) - 1], _FEWEST_ROWS, _MOST_ROWS))
    some = np.random.default_rng(0).permutation(np.flatnonzero(held_out.row_weights()))[:affordable]

    outputs = [_with_each_replaced(part, features.iloc[some], places, other) for part in parts]
    whole, *changed = model.rule.scaled(np.average(outputs, 0, [part.weight for part in parts]))
    return some, {name: its - whole for name, its in zip(names, changed, strict=True)}


def _with_each_replaced(part: Part, features: pd.DataFrame, places: list[int], other: pd.DataFrame) -> Array:
    """Shape (1 + column, row): the predictions for the rows as they are, and then with each column replaced."""
    x = part.encoder.encode(features).astype(np.float64)
    (replacement,) = part.encoder.encode(other)
    is_replaced = [part.encoder.input_columns == place for place in [-1, *places]]
    return np.array([part.outputs(np.where(inputs, replacement, x))[:, 0] for inputs in is_replaced])
