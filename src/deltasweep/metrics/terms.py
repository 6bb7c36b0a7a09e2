"""Each metric as a weighted mean of one term for each row. The score and its interval both come from these terms.

scikit-learn gives the same values, but takes longer to score a fold than the stack takes to train it. So one pass
scores several folds: every array has the axes (fold, class, row), and short folds are filled with rows of weight 0.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.metrics.predictions import EPSILON, Array, Predictions
from deltasweep.portable.networks import decide

Mask = NDArray[np.bool_]


class PaddedFolds:
    def __init__(self, folds: Sequence[Predictions]) -> None:
        self.folds = folds
        self.outputs = self.side_by_side(fold.outputs.T for fold in folds)
        self.weights = self.side_by_side(fold.row_weights() for fold in folds)
        width = self.outputs.shape[1]
        self.classes = np.arange(width)[:, None]
        self.is_binary = width == 2
        # Two classes are scored on the positive one. Of more, each is scored against the rest.
        self.scored = slice(1, 2) if self.is_binary else slice(None)

    def side_by_side(self, by_fold: Iterable[NDArray[Any]]) -> Array:
        """From each fold's (class, row) or (row)."""
        arrays = [np.atleast_2d(each) for each in by_fold]
        padded = np.zeros((len(arrays), len(arrays[0]), max(1, *map(len, self.folds))))
        for number, array in enumerate(arrays):
            padded[number, :, : array.shape[1]] = array
        return padded

    @cached_property
    def truth(self) -> Array:
        return self.side_by_side(fold.truth for fold in self.folds)

    @cached_property
    def decided(self) -> Array:
        return self.side_by_side(decide(fold.outputs, fold.threshold) for fold in self.folds)

    @cached_property
    def is_class(self) -> Mask:
        return np.equal(self.truth, self.classes)

    @cached_property
    def positive(self) -> Mask:
        return self.is_class[:, self.scored]

    @cached_property
    def said_positive(self) -> Mask:
        return np.equal(self.decided, self.classes[self.scored])

    @cached_property
    def right(self) -> Mask:
        return np.equal(self.decided, self.truth)

    @cached_property
    def ranking(self) -> "SortedScores":
        return SortedScores(self.outputs[:, self.scored])


class SortedScores:
    """The rows from the highest score to the lowest, for sums over all the rows that outscore a row."""

    def __init__(self, scores: Array) -> None:
        self.shape = scores.shape
        rows = scores.shape[-1]
        # Places count through all folds and classes, as in the flattened array.
        starts = np.arange(0, scores.size, rows)
        self.order = (np.argsort(-scores.reshape(-1, rows)) + starts[:, None]).ravel()
        ranked = scores.ravel()[self.order]

        opens_tie = np.ones(scores.size, bool)
        opens_tie[1:] = ranked[1:] != ranked[:-1]
        opens_tie[starts] = True
        tie = np.empty(scores.size, np.intp)
        tie[self.order] = opens_tie.cumsum() - 1
        edges = np.append(np.flatnonzero(opens_tie), scores.size)
        self.first_of_tie = edges[tie].reshape(self.shape)
        self.last_of_tie = edges[tie + 1].reshape(self.shape) - 1

    def above(self, amounts: Array) -> Array:
        """For each row, the sum of `amounts` over the rows with a higher score."""
        ranked = self._ranked(amounts)
        before = np.zeros(self.shape)
        before[..., 1:] = ranked[..., :-1].cumsum(-1)
        return before.take(self.first_of_tie)

    def at_or_above(self, amounts: Array) -> Array:
        sums: Array = self._ranked(amounts).cumsum(-1).take(self.last_of_tie)
        return sums

    def _ranked(self, amounts: Array) -> Array:
        return amounts.take(self.order).reshape(self.shape)


@dataclass(frozen=True)
class Terms:
    values: NDArray[Any]  # (fold, class, row)
    weights: Array  # the same shape; 0 for a row that the mean leaves out
    # How fast the weighted sum of the other rows' terms grows with each row's weight, where terms depend on others.
    side_effects: Callable[[], Array] | None = None
    against: Array | None = None  # the weights of the rows that the terms are measured against
    counts_as_zero: NDArray[Any] | bool = False  # (fold, class): classes that stay in the mean though they have no rows

    @property
    def sides(self) -> Array:
        """Of the first fold, the weights of each set of rows that a mean rests on, as (side, class, row)."""
        return np.array([weights[0] for weights in (self.weights, self.against) if weights is not None])

    def class_means(self) -> Array:
        means: Array = (self.values * self.weights).sum(-1) / self.weights.sum(-1)
        return means

    def mean(self) -> Array:
        """For each fold, the mean over the classes that have a value; NaN if none has."""
        means = self.class_means()
        known = ~np.isnan(means)
        mean: Array = np.where(known, means, 0).sum(1) / (known | self.counts_as_zero).sum(1)
        return mean


def accuracy(padded: PaddedFolds) -> Terms:
    return Terms(padded.right, padded.weights)


def recall(padded: PaddedFolds) -> Terms:
    return Terms(padded.said_positive, padded.weights * padded.positive)


def specificity(padded: PaddedFolds) -> Terms:
    return Terms(~padded.said_positive, padded.weights * ~padded.positive)


def precision(padded: PaddedFolds) -> Terms:
    weights = padded.weights * padded.said_positive
    if padded.is_binary:
        return Terms(padded.positive, weights)
    # Leaving out a class that is never predicted would reward a model for ignoring it.
    has_rows = (padded.weights * padded.positive).sum(-1) > 0
    return Terms(padded.positive, weights, counts_as_zero=has_rows)


def npv(padded: PaddedFolds) -> Terms:
    return Terms(~padded.positive, padded.weights * ~padded.said_positive)


def f1(padded: PaddedFolds) -> Terms:
    """A row counts once for being positive, and once for being called so."""
    return Terms(padded.right, padded.weights * padded.positive + padded.weights * padded.said_positive)


def balanced_accuracy(padded: PaddedFolds) -> Terms:
    weights = padded.weights * padded.is_class
    classes_met = weights.any(-1, keepdims=True).sum(1, keepdims=True)
    return Terms(padded.right, weights * (classes_met > 1))


def roc_auc(padded: PaddedFolds) -> Terms:
    """For a positive row, the share of negative rows that it outscores. A tie counts half."""
    positives = padded.weights * padded.positive
    negatives = padded.weights * ~padded.positive
    all_negatives = negatives.sum(-1, keepdims=True)

    def outscoring(weights: Array) -> Array:
        return (padded.ranking.above(weights) + padded.ranking.at_or_above(weights)) / 2

    def side_effects() -> Array:
        pairs_won = (positives * beaten).sum(-1, keepdims=True)
        effects: Array = ~padded.positive * (outscoring(positives) - pairs_won) / all_negatives
        return effects

    beaten = np.maximum(1 - outscoring(negatives) / all_negatives, 0)
    return Terms(beaten, positives, side_effects, against=negatives)


def average_precision(padded: PaddedFolds) -> Terms:
    """For a positive row, the precision of the cut that just takes it in."""
    positives = padded.weights * padded.positive
    taken_in = padded.ranking.at_or_above(np.broadcast_to(padded.weights, positives.shape))
    taken_in[taken_in == 0] = 1  # only rows of weight 0 lie above this cut
    precisions = padded.ranking.at_or_above(positives) / taken_in

    def at_or_below(amounts: Array) -> Array:
        sums: Array = amounts.sum(-1, keepdims=True) - padded.ranking.above(amounts)
        return sums

    def side_effects() -> Array:
        shares = positives / taken_in
        return padded.positive * at_or_below(shares) - at_or_below(shares * precisions)

    return Terms(precisions, positives, side_effects, against=padded.weights * ~padded.positive)


def log_loss(padded: PaddedFolds) -> Terms:
    given_to_truth = (padded.outputs * padded.is_class).sum(1, keepdims=True)
    return Terms(-np.log(np.maximum(given_to_truth, EPSILON)), padded.weights)


def brier(padded: PaddedFolds) -> Terms:
    misses = padded.outputs[:, padded.scored] - padded.positive
    return Terms((misses**2).sum(1, keepdims=True), padded.weights)


def squared_error(padded: PaddedFolds) -> Terms:
    return Terms((padded.outputs - padded.truth) ** 2, padded.weights)


def absolute_error(padded: PaddedFolds) -> Terms:
    return Terms(np.abs(padded.outputs - padded.truth), padded.weights)


def unexplained_share(padded: PaddedFolds) -> Terms:
    """A row's squared error over the target's variance. The mean of these is 1 - R²."""
    total = padded.weights.sum(-1, keepdims=True)
    # Measured from one of its own values, a constant target has a variance of exactly 0.
    origin = np.take_along_axis(padded.truth, padded.weights.argmax(-1, keepdims=True), -1)
    shifted = padded.truth - origin
    deviations = (shifted - (padded.weights * shifted).sum(-1, keepdims=True) / total) ** 2
    variance = (padded.weights * deviations).sum(-1, keepdims=True) / total
    shares = squared_error(padded).values / np.where(variance > 0, variance, np.nan)

    def side_effects() -> Array:
        mean_share = (padded.weights * shares).sum(-1, keepdims=True) / total
        effects: Array = mean_share * (1 - deviations / variance)
        return effects

    return Terms(shares, padded.weights, side_effects)
