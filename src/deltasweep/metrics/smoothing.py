"""A band whose width changes smoothly with the prediction.

A bin's width is a high quantile of few residuals, so one outlier can make it many times its neighbour's. The widths'
logarithms are therefore smoothed (Whittaker's method): more where they are noisy, and less where the rows show a bend.
"""

import numpy as np
from scipy.special import ndtri

from deltasweep.metrics.bands import fit_band
from deltasweep.metrics.intervals import effective_count
from deltasweep.metrics.predictions import Array, Predictions

_STIFFNESSES = 4.0 ** np.arange(1, -5, -1)
_PRICE_OF_A_BEND = 6  # in squared standard errors for each degree of freedom, about as in BIC
_LONG_TAIL = 1.5  # the top bin may keep so many times the curve's width, since errors can grow fastest there
_NARROWEST = 1e-3  # of the mean residual; a width of 0 has no logarithm


def smooth_band(predictions: Predictions, coverage: float) -> tuple[list[float], list[float]]:
    """The knots and half widths of `fit_band`, smoothed."""
    knots, half_widths = fit_band(predictions, coverage)
    rows = predictions.with_weight()
    predicted = rows.outputs[:, 0].astype(np.float64)
    middles = np.array([knot for knot in knots if knot <= predicted.max()])  # a last one may lie far beyond the bins
    if len(middles) < 3 or not any(half_widths):
        return knots, half_widths

    residuals, weights = np.abs(predicted - rows.truth), rows.row_weights()
    ranks = _ranks(middles, predicted)
    borders = (ranks[1:] + ranks[:-1]) / 2
    bins = np.searchsorted(borders, _ranks(predicted, predicted))
    sizes = np.diff([0, *borders, 1]) * effective_count(weights, rows.group_numbers())
    means = np.bincount(bins, residuals, len(ranks)) / np.bincount(bins, minlength=len(ranks)).clip(min=1)
    means = means.clip(min=_NARROWEST * residuals.mean())

    rough = np.maximum(half_widths[: len(ranks)], _NARROWEST * residuals.mean())
    precisions = sizes / _variance(residuals / means[bins], coverage)
    widths = np.exp(_smoothed(ndtri(ranks), np.log(rough), precisions))
    misses = residuals / np.interp(predicted, middles, widths)
    widths *= max(1, np.quantile(misses, coverage, weights=weights, method="inverted_cdf"))  # to keep the coverage
    widths[-1] = np.clip(rough[-1], widths[-1], _LONG_TAIL * widths[-1])
    beyond = [widths[-1] + width - rough[-1] for width in half_widths[len(ranks) :]]
    return knots, [float(width) for width in (*widths, *beyond)]


def _ranks(values: Array, among: Array) -> Array:
    """As shares. Equal values get the middle of their places."""
    ordered = np.sort(among)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))


def _variance(residuals: Array, coverage: float) -> float:
    """Of the logarithm of their quantile, times their number. It is large where the tail is steep."""
    step = min(coverage, 1 - coverage) / 2
    low, high = np.quantile(residuals, [coverage - step, coverage + step]).clip(min=_NARROWEST)
    slope = max(np.log(high / low) / (2 * step), _NARROWEST)
    return float(coverage * (1 - coverage) * slope**2)


def _smoothed(x: Array, y: Array, precisions: Array) -> Array:
    """The curve that best trades its distance from y against its bends."""
    slopes = np.diff(np.eye(len(x)), axis=0) / np.diff(x)[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((x[2:] - x[:-2]) / 2)[:, None]
    fit = np.diag(precisions)
    smoothers = [np.linalg.solve(fit + stiffness * bends.T @ bends, fit) for stiffness in _STIFFNESSES]
    best: Array = min(smoothers, key=lambda S: precisions @ (S @ y - y) ** 2 + _PRICE_OF_A_BEND * np.trace(S))
    return best @ y
