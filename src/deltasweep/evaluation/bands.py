"""Prediction intervals for a number, from out-of-fold residuals (conformal prediction)."""

import math

import numpy as np

from deltasweep.evaluation.confidence import Interval
from deltasweep.evaluation.intervals import effective_count, share_interval, too_few_groups
from deltasweep.evaluation.metrics import FEWEST_GROUPS
from deltasweep.evaluation.predictions import Array, Predictions

_ROWS_PER_KNOT = 30
_MOST_KNOTS = 12
_PARTS = 10
_SMALLEST_SCALE = 0.01  # of the mean residual, so that a run of exact predictions divides nothing by 0


def fit_band(predictions: Predictions, coverage: float) -> tuple[list[float], list[float]]:
    """Knots and half widths: the interval is prediction ± np.interp(prediction, knots, half_widths).

    Both lists are empty when there are too few rows to promise this coverage.
    """
    predictions = predictions.take(predictions.row_weights() > 0)
    if not len(predictions):
        return [], []
    weights = predictions.row_weights()
    count = round(effective_count(weights, predictions.group_numbers()))
    rank = math.ceil((count + 1) * coverage - 1e-9)
    if rank > count:
        return [], []
    if not _residuals(predictions).any():
        return [0.0], [0.0]

    knot_count = min(max(count // _ROWS_PER_KNOT, 1), _MOST_KNOTS)
    knots, scales = _typical_residuals(predictions, knot_count)
    relative = _residuals(predictions) / scales[0] if knot_count == 1 else _relative_residuals(predictions, knot_count)
    # Number `rank` of `count`. The half keeps rounding from picking its neighbour.
    factor = np.quantile(relative, (rank - 0.5) / count, weights=weights, method="inverted_cdf")
    return knots.tolist(), (factor * scales).tolist()


def observed_coverage(predictions: Predictions, low: Array, high: Array) -> tuple[float, Interval | str]:
    """The share of rows whose truth lies within their limits, with its 95% interval or the reason for none."""
    inside = (low <= predictions.truth) & (predictions.truth <= high)
    share = float(np.average(inside, weights=predictions.row_weights()))
    return share, too_few_groups(predictions, FEWEST_GROUPS) or share_interval(inside, predictions)


def _residuals(predictions: Predictions) -> Array:
    residuals: Array = np.abs(predictions.outputs[:, 0].astype(np.float64) - predictions.truth)
    return residuals


def _typical_residuals(predictions: Predictions, knot_count: int) -> tuple[Array, Array]:
    """The mean prediction and the mean residual in bins of equally many rows. Equal predictions share a bin."""
    predicted = predictions.outputs[:, 0].astype(np.float64)
    weights = predictions.row_weights()
    residuals = _residuals(predictions)
    edges = np.quantile(predicted, np.arange(1, knot_count) / knot_count)
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]

    totals = np.bincount(bins, weights)
    knots = np.bincount(bins, weights * predicted) / totals
    scales = np.bincount(bins, weights * residuals) / totals
    floor = _SMALLEST_SCALE * residuals.mean() or 1.0
    return knots, np.maximum(scales, floor)


def _relative_residuals(predictions: Predictions, knot_count: int) -> Array:
    """Each residual over a scale that was fitted without its row, as it will be for a new row."""
    parts = predictions.group_numbers() % _PARTS
    relative = _residuals(predictions)
    for part in range(_PARTS):
        held_out = parts == part
        knots, scales = _typical_residuals(predictions.take(~held_out), knot_count)
        relative[held_out] /= np.interp(predictions.outputs[held_out, 0], knots, scales)
    return relative
