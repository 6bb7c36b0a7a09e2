"""Prediction intervals for a number, from out-of-fold residuals.

The rows are put into bins by their prediction, and each bin gets the width that holds enough of its own residuals. That
is Mondrian conformal prediction, and so the coverage holds for large predictions too.
"""

import math

import numpy as np

from deltasweep.metrics.confidence import Interval
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import effective_count, share_interval, too_few_groups
from deltasweep.metrics.predictions import Array, Predictions

_ROWS_PER_BIN = 40
_MOST_BINS = 12
_HALVINGS = 4  # of the bin at each end
_REACH = 100  # beyond the last bin, a growing width goes on growing for this many times the predictions' range
_STEEPEST = 1.0  # but no faster than the prediction, since its slope there comes from few rows


def fit_band(predictions: Predictions, coverage: float) -> tuple[list[float], list[float]]:
    """Knots and half widths: the interval is prediction ± np.interp(prediction, knots, half_widths).

    Both lists are empty when there are too few rows to promise this coverage.
    """
    predictions = predictions.take(predictions.row_weights() > 0)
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
    """Of n residuals, number ceil((n + 1) x coverage)."""
    residuals = np.abs(predictions.outputs[:, 0].astype(np.float64) - predictions.truth)
    count = _count(predictions)
    rank = min(math.ceil((count + 1) * coverage - 1e-9), count)
    share = (rank - 0.5) / count  # the half keeps rounding from picking its neighbour
    return float(np.quantile(residuals, share, weights=predictions.row_weights(), method="inverted_cdf"))
