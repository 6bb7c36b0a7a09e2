"""How far a score can be trusted: its 95% interval, or the reason why none would hold."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import stdtrit

from deltasweep.metrics import confidence
from deltasweep.metrics.confidence import HIGH, Estimate, Interval
from deltasweep.metrics.definitions import METRICS, BuiltInMetric, why_undefined
from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.metrics.terms import PaddedFolds, Terms

Groups = NDArray[np.intp]


def intervals(predictions: Predictions, names: Iterable[str]) -> dict[str, Interval | str]:
    """Each score's (low, high), or a clause to follow "no interval, because"."""
    if not predictions.row_weights().any() or not np.isfinite(predictions.outputs).all():
        return {name: why_undefined(name, predictions) for name in names}
    predictions = predictions.with_weight()
    padded = PaddedFolds([predictions])
    found: dict[str, Interval | str] = {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for name in names:
            seen = predictions.seen_by(name)
            if not len(seen):
                found[name] = why_undefined(name, predictions)
            else:
                its_padded = padded if seen is predictions else PaddedFolds([seen])
                found[name] = _interval(METRICS[name], seen, its_padded)
    return found


def share_interval(happened: NDArray[Any], predictions: Predictions) -> Interval:
    """The 95% interval of the share of these predictions' rows for which something happened, wholly or in part."""
    weights = predictions.row_weights()
    groups = predictions.group_numbers()
    value = float(np.average(happened, weights=weights))
    influences = weights * (happened - value) / weights.sum()
    return confidence.share(_estimate(value, influences, weights[None], groups))


def effective_count(weights: Array, groups: Groups) -> float:
    """How many groups there are, where unequal ones count for fewer (Kish)."""
    totals = np.bincount(groups, weights)
    return float(totals.sum() ** 2 / (totals @ totals))


def smallest_count(sides: Array, groups: Groups) -> float:
    """The effective count of the smallest of some sets of rows, such as the positive ones and the negative ones."""
    return min(effective_count(weights, groups) for weights in sides)


def too_few_groups(predictions: Predictions, needed: int) -> str | None:
    count = np.count_nonzero(np.bincount(predictions.group_numbers(), predictions.row_weights()))
    if count >= needed:
        return None
    if count == 1 and len(predictions) > 1:
        return "all rows are of one group"
    units = "rows" if count == len(predictions) else "independent groups of rows"
    return f"it takes {needed} {units}, not {count}"


def _interval(metric: BuiltInMetric, predictions: Predictions, padded: PaddedFolds) -> Interval | str:
    terms, groups = metric.terms(padded), predictions.group_numbers()
    mean = float(terms.mean()[0])
    if not np.isfinite(mean):
        return why_undefined(metric.name, predictions)
    if groups.max() + 1 < metric.fewest_groups:
        return str(too_few_groups(predictions, metric.fewest_groups))
    fewest = metric.fewest_of_a_class
    if fewest and any(len(np.unique(groups[rows])) < fewest for rows in padded.is_class[0]):
        return f"it takes {fewest} independent rows of each class"
    class_means = terms.class_means()[0]
    if np.isnan(class_means).any():
        return "a class is missing from the rows or from the predictions"

    # A group's rows move the score together, so repeats add no certainty.
    influences = influences_of(terms, padded)
    by_group = np.array([np.bincount(groups, row) for row in influences])
    covariance = by_group @ by_group.T
    estimates = [_estimate(float(mean), influences[n], terms.sides[:, n], groups) for n, mean in enumerate(class_means)]
    class_limits = np.array([metric.ends(estimate, predictions) for estimate in estimates])
    low = mean - _joint_margin(class_means - class_limits[:, 0], covariance)
    high = mean + _joint_margin(class_limits[:, 1] - class_means, covariance)
    ends = [metric.from_mean(max(low, 0)), metric.from_mean(high)]
    return float(min(ends)), float(max(ends))


def _estimate(value: float, influences: Array, sides: Array, groups: Groups) -> Estimate:
    """`sides` are the weights of the rows that the value rests on.

    Its count lies between that of the groups and that of the rows, by how alike a group's rows are. The variance is
    known only as well as the groups tell it, so it grows as Student's t does (Korn and Graubard).
    """
    by_group = np.bincount(groups, influences)
    variance = float(by_group @ by_group)
    of_groups = smallest_count(sides, groups)
    if len(by_group) == len(influences) or of_groups < 2:
        return Estimate(value, variance, of_groups)
    alike = intraclass_correlation(influences, np.abs(influences), groups)
    of_rows = smallest_count(sides, np.arange(len(groups)))
    count = 1 / (alike / of_groups + (1 - alike) / of_rows)
    return Estimate(value, variance * float(stdtrit(of_groups - 1, HIGH) / stdtrit(count - 1, HIGH)) ** 2, count)


def influences_of(terms: Terms, padded: PaddedFolds) -> Array:
    """How far each row moves each class's mean, as (class, row). This is the delta method."""
    pulls = terms.weights * (terms.values - terms.class_means()[..., None])
    if terms.side_effects:
        pulls += padded.weights * terms.side_effects()
    influences: Array = pulls[0] / terms.weights[0].sum(-1, keepdims=True)
    return influences


def _joint_margin(margins: Array, covariance: Array) -> float:
    """The margin of a mean over classes. Their margins add up as standard errors do (Zou and Donner's MOVER)."""
    if len(margins) == 1:
        return max(float(margins[0]), 0)
    errors = np.sqrt(covariance.diagonal()) + 1e-12  # a class that does not vary is correlated with none
    correlation = covariance / np.outer(errors, errors)
    np.fill_diagonal(correlation, 1)
    margins = np.maximum(margins, 0)
    return float(np.sqrt(margins @ correlation @ margins)) / len(margins)


def intraclass_correlation(residuals: Array, spreads: Array, groups: Groups) -> float:
    """The correlation of two residuals of one group, from 0 to 1. `spreads` are their standard deviations."""
    if np.bincount(groups).max() < 2:
        return 0

    def sum_over_pairs(values: Array) -> float:
        totals = np.bincount(groups, values)
        return float(totals @ totals - values @ values)

    if_copies = sum_over_pairs(spreads)
    return float(np.clip(sum_over_pairs(residuals) / if_copies, 0, 1)) if if_copies > 0 else 1


def covariance_of_sums(spreads: Any, groups: Groups, alike: float) -> Any:
    """`spreads` is (row, sum), dense or sparse: the standard deviation of what the row adds to that sum, signed.

    It takes all groups to be equally alike (the exchangeable correlation of Liang and Zeger). A sandwich estimate
    assumes less, but it is far too small for a level that has few rows, no events, or only a group or two.
    """
    by_group = sums_by_group(spreads, groups)
    return alike * (by_group.T @ by_group) + (1 - alike) * (spreads.T @ spreads)


def sums_by_group(values: Any, groups: Groups) -> Any:
    """From (row, column) to (group, column)."""
    rows = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups)), (groups, rows))) @ values
