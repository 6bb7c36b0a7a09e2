"""Each metric as a weighted mean of one term for each row. The score and its interval both come from these terms.

scikit-learn gives the same values, but takes longer to score a fold than the stack takes to train it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.evaluation.batch import Batch
from deltasweep.evaluation.predictions import EPSILON, Array


@dataclass(frozen=True)
class Terms:
    values: NDArray[Any]  # (fold, class, row)
    weights: Array  # the same shape; 0 for a row that the mean leaves out
    # How fast the weighted sum of the other rows' terms grows with each row's weight, where terms depend on others.
    side_effects: Callable[[], Array] | None = None
    against: Array | None = None  # the weights of the rows that the terms are measured against
    counts_as_zero: NDArray[Any] | bool = False  # (fold, class): classes that stay in the mean though they have no rows

    def class_means(self) -> Array:
        means: Array = (self.values * self.weights).sum(-1) / self.weights.sum(-1)
        return means

    def mean(self) -> Array:
        """For each fold, the mean over the classes that have a value; NaN if none has."""
        means = self.class_means()
        known = ~np.isnan(means)
        mean: Array = np.where(known, means, 0).sum(1) / (known | self.counts_as_zero).sum(1)
        return mean


def accuracy(batch: Batch) -> Terms:
    return Terms(batch.right, batch.weights)


def recall(batch: Batch) -> Terms:
    return Terms(batch.said_positive, batch.weights * batch.positive)


def specificity(batch: Batch) -> Terms:
    return Terms(~batch.said_positive, batch.weights * ~batch.positive)


def precision(batch: Batch) -> Terms:
    weights = batch.weights * batch.said_positive
    if batch.is_binary:
        return Terms(batch.positive, weights)
    # Leaving out a class that is never predicted would reward a model for ignoring it.
    has_rows = (batch.weights * batch.positive).sum(-1) > 0
    return Terms(batch.positive, weights, counts_as_zero=has_rows)


def npv(batch: Batch) -> Terms:
    return Terms(~batch.positive, batch.weights * ~batch.said_positive)


def f1(batch: Batch) -> Terms:
    """A row counts once for being positive, and once for being called so."""
    return Terms(batch.right, batch.weights * batch.positive + batch.weights * batch.said_positive)


def balanced_accuracy(batch: Batch) -> Terms:
    weights = batch.weights * batch.is_class
    classes_met = weights.any(-1, keepdims=True).sum(1, keepdims=True)
    return Terms(batch.right, weights * (classes_met > 1))


def roc_auc(batch: Batch) -> Terms:
    """For a positive row, the share of negative rows that it outscores. A tie counts half."""
    positives = batch.weights * batch.positive
    negatives = batch.weights * ~batch.positive
    all_negatives = negatives.sum(-1, keepdims=True)

    def outscoring(weights: Array) -> Array:
        return (batch.ranking.above(weights) + batch.ranking.at_or_above(weights)) / 2

    def side_effects() -> Array:
        pairs_won = (positives * beaten).sum(-1, keepdims=True)
        effects: Array = ~batch.positive * (outscoring(positives) - pairs_won) / all_negatives
        return effects

    beaten = np.maximum(1 - outscoring(negatives) / all_negatives, 0)
    return Terms(beaten, positives, side_effects, against=negatives)


def average_precision(batch: Batch) -> Terms:
    """For a positive row, the precision of the cut that just takes it in."""
    positives = batch.weights * batch.positive
    taken_in = batch.ranking.at_or_above(np.broadcast_to(batch.weights, positives.shape))
    taken_in[taken_in == 0] = 1  # only rows of weight 0 lie above this cut
    precisions = batch.ranking.at_or_above(positives) / taken_in

    def at_or_below(amounts: Array) -> Array:
        sums: Array = amounts.sum(-1, keepdims=True) - batch.ranking.above(amounts)
        return sums

    def side_effects() -> Array:
        shares = positives / taken_in
        return batch.positive * at_or_below(shares) - at_or_below(shares * precisions)

    return Terms(precisions, positives, side_effects, against=batch.weights * ~batch.positive)


def log_loss(batch: Batch) -> Terms:
    given_to_truth = (batch.outputs * batch.is_class).sum(1, keepdims=True)
    return Terms(-np.log(np.maximum(given_to_truth, EPSILON)), batch.weights)


def brier(batch: Batch) -> Terms:
    misses = batch.outputs[:, batch.scored] - batch.positive
    return Terms((misses**2).sum(1, keepdims=True), batch.weights)


def squared_error(batch: Batch) -> Terms:
    return Terms((batch.outputs - batch.truth) ** 2, batch.weights)


def absolute_error(batch: Batch) -> Terms:
    return Terms(np.abs(batch.outputs - batch.truth), batch.weights)


def unexplained_share(batch: Batch) -> Terms:
    """A row's squared error over the target's variance. The mean of these is 1 - R²."""
    total = batch.weights.sum(-1, keepdims=True)
    # Measured from one of its own values, a constant target has a variance of exactly 0.
    origin = np.take_along_axis(batch.truth, batch.weights.argmax(-1, keepdims=True), -1)
    shifted = batch.truth - origin
    deviations = (shifted - (batch.weights * shifted).sum(-1, keepdims=True) / total) ** 2
    variance = (batch.weights * deviations).sum(-1, keepdims=True) / total
    shares = squared_error(batch).values / np.where(variance > 0, variance, np.nan)

    def side_effects() -> Array:
        mean_share = (batch.weights * shares).sum(-1, keepdims=True) / total
        effects: Array = mean_share * (1 - deviations / variance)
        return effects

    return Terms(shares, batch.weights, side_effects)
