"""Prediction intervals for a number, from out-of-fold residuals.

The rows are put into bins by their prediction, and each bin gets the width that holds enough of its own residuals. That
is Mondrian conformal prediction, and so the coverage holds for large predictions too. `widened` then finds how much
wider the interval must be for a row with a missing value or an unseen category.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from deltasweep.data.columns import kind_of
from deltasweep.metrics.confidence import Interval
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import effective_count, share_interval, too_few_groups
from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.metrics.variations import varied_outputs
from deltasweep.portable.columns.category import unseen
from deltasweep.portable.levels import TRUTH
from deltasweep.portable.model import Model
from deltasweep.portable.regression import SELDOM_EMPTY, Band

_ROWS_PER_BIN = 40
_MOST_BINS = 12
_HALVINGS = 4  # of the bin at each end
_REACH = 100  # beyond the last bin, a growing width goes on growing for this many times the predictions' range
_STEEPEST = 1.0  # but no faster than the prediction, since its slope there comes from few rows

_MATTERS = 1.05  # a smaller factor is left out; it would add less than 2 points to a coverage of 90%
_LARGEST = 1e9  # for a band that has no width
_WORK = 5e9  # multiplications; a large model is tried on fewer rows, and on fewer of its parts
_FEWEST_ROWS, _MOST_ROWS = 150, 2_000
_LARGE_POOL = 100  # rows of rare categories, which then show by themselves how an unseen one fares


def fit_band(predictions: Predictions, coverage: float) -> tuple[list[float], list[float]]:
    """Knots and half widths: the interval is prediction ± np.interp(prediction, knots, half_widths).

    Both lists are empty when there are too few rows to promise this coverage.
    """
    predictions = predictions.with_weight()
    fewest = math.ceil(coverage / (1 - coverage) - 1e-9)
    if not len(predictions) or _count(predictions) < fewest:
        return [], []

    predicted = predictions.outputs[:, 0].astype(np.float64)
    shares, halvings = _bin_edges(_count(predictions), fewest)
    bins = np.searchsorted(np.quantile(predicted, shares), predicted)  # equal predictions share a bin
    knots, half_widths = [], []
    for number in np.unique(bins):
        knots.append(float(np.median(predicted[bins == number])))
        half_widths.append(_half_width(predictions.take(bins == number), coverage))
        if number > len(shares) - halvings and len(knots) > 1:
            half_widths[-1] = max(half_widths[-2:])  # a few lucky rows must not narrow the top of a long tail

    if len(knots) > 1 and half_widths[-1] > half_widths[-2]:
        slope = min((half_widths[-1] - half_widths[-2]) / (knots[-1] - knots[-2]), _STEEPEST)
        reach = _REACH * (knots[-1] - knots[0])
        knots.append(knots[-1] + reach)
        half_widths.append(half_widths[-1] + slope * reach)
    return knots, half_widths


def observed_coverage(predictions: Predictions, low: Array, high: Array) -> tuple[float, Interval | str]:
    """The share of rows whose truth lies within their limits, with its 95% interval or the reason for none."""
    inside = (low <= predictions.truth) & (predictions.truth <= high)
    share = float(np.average(inside, weights=predictions.row_weights()))
    return share, too_few_groups(predictions, FEWEST_GROUPS) or share_interval(inside, predictions)


def _count(predictions: Predictions) -> int:
    """The independent rows."""
    return round(effective_count(predictions.row_weights(), predictions.group_numbers()))


def _bin_edges(count: int, fewest: int) -> tuple[list[float], int]:
    """As shares of the rows, and how often the ends were halved. Errors change fastest among extreme predictions."""
    bins = min(count // max(_ROWS_PER_BIN, 4 * fewest), _MOST_BINS)
    if bins < 2:
        return [], 0
    halves = [1 / bins / 2**n for n in range(1, min(_HALVINGS, bins - 2) + 1)]
    ends = [share for share in halves if share * count > fewest]
    middle = [n / bins for n in range(1, bins)]
    return sorted([*ends, *middle, *(1 - end for end in ends)]), len(ends)


def _half_width(predictions: Predictions, coverage: float) -> float:
    """The conformal quantile: of n residuals in rising order, number ceil((n + 1) x coverage)."""
    residuals = np.abs(predictions.outputs[:, 0].astype(np.float64) - predictions.truth)
    count = _count(predictions)
    rank = min(math.ceil((count + 1) * coverage - 1e-9), count)
    share = (rank - 0.5) / count  # the half keeps rounding from picking its neighbour
    return float(np.quantile(residuals, share, weights=predictions.row_weights(), method="inverted_cdf"))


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
    empty_row = features[:1].mask(np.ones(features[:1].shape, bool))
    some, moves = _moves(model, features, held_out, filled, empty_row)
    for_missing = {name: gap_factor(band, held_out.take(some), moves[name]) for name in filled}

    categories = [column.name for column in model.schema.columns if kind_of(column).has_levels]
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
    return replace(band, gap_factors=_that_matter(for_missing), unseen_factors=_that_matter(for_unseen))


def gap_factor(band: Band, held_out: Predictions, moves: Array, shifts: Array | float = 0.0) -> float:
    """By which the band must grow to hold as many true values, once the predictions have moved and those shifted."""
    return min(_needed(band, held_out, moves, shifts) / (_needed(band, held_out) or 1), _LARGEST)


def _needed(band: Band, held_out: Predictions, moves: Array | float = 0.0, shifts: Array | float = 0.0) -> float:
    """The multiple of the band's width that would give these rows its coverage."""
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
    return np.asarray((drawn - by_level.transform("mean")).fillna(0))  # a missing value or a rare level stays as it is


def _moves(
    model: Model, features: pd.DataFrame, held_out: Predictions, names: list[str], other: pd.DataFrame
) -> tuple[NDArray[np.intp], dict[str, Array]]:
    """Some rows, and by column, how far their predictions move on the band's scale with the `other` row's value."""
    assert isinstance(model.rule, Band)
    if not names:
        return np.arange(0), {}
    places = features.columns.get_indexer(names).tolist()
    parts = sorted(model.parts, key=lambda part: -part.weight)
    # The heaviest parts, as many as can be afforded on the fewest rows; then as many rows as those leave room for.
    work_for_a_row = np.cumsum([len(places) * part.predictor.work for part in parts])
    parts = parts[: max(1, int((work_for_a_row * _FEWEST_ROWS <= _WORK).sum()))]
    affordable = int(np.clip(_WORK / work_for_a_row[len(parts) - 1], _FEWEST_ROWS, _MOST_ROWS))
    some = np.random.default_rng(0).permutation(np.flatnonzero(held_out.row_weights()))[:affordable]

    rows = np.arange(len(some))
    outputs = varied_outputs(parts, places, features.iloc[some], rows, other, np.zeros_like(rows))
    whole, *changed = model.rule.scaled(outputs[..., 0])
    return some, {name: its - whole for name, its in zip(names, changed, strict=True)}
