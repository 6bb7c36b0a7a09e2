"""The 95% limits of a mean of terms.

A standard error alone is too sure of itself, because a small sample tends to miss the rare bad row. So the lower limit
is found as if one more row had been seen with a very low term, and the upper as if with a very high one. For a share of
independent rows this is exactly Clopper and Pearson's interval; Fay and Feuer extend it to rates in the same way.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from deltasweep.metrics.predictions import EPSILON, LOG_LOSS, SQUARED_ERROR, Array, Predictions

Interval = tuple[float, float]
LOW, HIGH = 0.025, 0.975
# The tail of the errors is judged by the few largest. More would reach into the ordinary errors, and so take a cluster
# of large ones for a tail without end. benchmarks/claims.py sets both numbers.
_TAIL, _STRETCH = 6, 1.5


@dataclass(frozen=True)
class Estimate:
    value: float
    variance: float  # of the value, from one sample to the next
    count: float  # one more row, or group, would have 1 / (count + 1) of the say

    def with_unseen(self, term: float) -> tuple[float, float]:
        """The mean and variance once a row with this term takes a random share, Beta(1, count), of the weight."""
        count, difference = self.count, term - self.value
        mean = self.value + difference / (count + 1)
        variance = self.variance * count / (count + 1) + (difference / (count + 1)) ** 2
        return mean, variance * count / (count + 2)

    def beta_limit(self, unseen: float, level: float, top: float = 1) -> float:
        """A limit for terms between 0 and `top`."""
        mean, variance = self.with_unseen(unseen)
        if variance < EPSILON**2 or not 0 < mean < top:
            return unseen
        size = max(mean * (top - mean) / variance - 1, 1)
        return top * float(betaincinv(size * mean / top, size * (1 - mean / top), level))

    def gamma_limit(self, unseen: float, level: float) -> float:
        """A limit for terms that have no ceiling."""
        mean, variance = self.with_unseen(unseen)
        if variance == 0:
            return mean
        return float(gammaincinv(mean**2 / variance, level)) * variance / mean


def share(estimate: Estimate, _: Predictions | None = None) -> Interval:
    return estimate.beta_limit(0, LOW), estimate.beta_limit(1, HIGH)


def roc_auc(estimate: Estimate, _: Predictions) -> Interval:
    """A positive row that the model cannot tell from the negatives still outscores half of them."""
    return estimate.beta_limit(estimate.value / 2, LOW), estimate.beta_limit(1, HIGH)


def average_precision(estimate: Estimate, _: Predictions) -> Interval:
    """Each positive row counts itself as a hit, which flatters a small sample. So the unseen low row counts twice."""
    cautious = replace(estimate, count=estimate.count / 2)
    return cautious.beta_limit(0, LOW), estimate.beta_limit(1, HIGH)


def brier(estimate: Estimate, predictions: Predictions) -> Interval:
    top = 1 if predictions.outputs.shape[1] == 2 else 2
    return estimate.beta_limit(0, LOW, top), estimate.beta_limit(top, HIGH, top)


def log_loss(estimate: Estimate, predictions: Predictions) -> Interval:
    """The unseen row belongs to the model's second choice, at its usual confidence, or is as bad as the worst seen."""
    second_choices = np.sort(predictions.outputs)[:, -2].astype(np.float64)
    surprises = -np.log(np.maximum(second_choices, EPSILON))
    unseen = max(surprises.mean(), LOG_LOSS.by_row(predictions).max())
    return estimate.gamma_limit(0, LOW), estimate.gamma_limit(float(unseen), HIGH)


def squared_error(estimate: Estimate, predictions: Predictions) -> Interval:
    unseen = _beyond_the_largest(_errors(predictions)) ** 2
    return estimate.gamma_limit(0, LOW), estimate.gamma_limit(unseen, HIGH)


def absolute_error(estimate: Estimate, predictions: Predictions) -> Interval:
    unseen = _beyond_the_largest(_errors(predictions))
    return estimate.gamma_limit(0, LOW), estimate.gamma_limit(unseen, HIGH)


def unexplained_share(estimate: Estimate, predictions: Predictions) -> Interval:
    """On the log scale. The unseen row's error adds to the target's variance too."""
    value, count = estimate.value, estimate.count
    if value == 0:
        return 0, 0
    weights = predictions.row_weights()
    center = np.average(predictions.truth, weights=weights)
    variance = np.average((predictions.truth - center) ** 2, weights=weights)
    far_error = _beyond_the_largest(_errors(predictions)) ** 2 / variance
    highest = max((count * value + far_error) / (count + far_error), value)
    factor = np.exp(stdtrit(count - 1, HIGH) * np.sqrt(estimate.variance) / value)
    return float(value / factor), float(highest * factor)


def _errors(predictions: Predictions) -> Array:
    return np.sqrt(SQUARED_ERROR.by_row(predictions))


def _beyond_the_largest(sizes: Array) -> float:
    """A size that a larger sample could hold: the further beyond the largest, the heavier the tail (Hill's index)."""
    sizes = np.sort(sizes[sizes > 0])
    if not len(sizes):
        return 0
    tail = sizes[-_TAIL:]
    heaviness = np.log(tail / tail[0]).sum() / max(len(tail) - 1, 1)
    return float(sizes[-1] * min(np.exp(_STRETCH * heaviness), 2))
