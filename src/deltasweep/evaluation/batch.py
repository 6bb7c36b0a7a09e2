"""Several folds' predictions in one set of arrays, so that one pass scores them all.

Every array has the axes (fold, class, row), some of them of length 1. Short folds are filled with rows of weight 0.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from deltasweep.evaluation.predictions import Array, Predictions
from deltasweep.portable.networks import decide

Mask = NDArray[np.bool_]


class Batch:
    def __init__(self, folds: Sequence[Predictions]) -> None:
        width = folds[0].outputs.shape[1]
        longest = max(1, *map(len, folds))
        self.outputs = np.zeros((len(folds), width, longest))
        self.truth = np.zeros((len(folds), 1, longest))
        self.decided = np.zeros((len(folds), 1, longest))
        self.weights = np.zeros((len(folds), 1, longest))
        for number, fold in enumerate(folds):
            rows = slice(len(fold))
            self.outputs[number, :, rows] = fold.outputs.T
            self.truth[number, 0, rows] = fold.truth
            self.weights[number, 0, rows] = fold.row_weights()
            if fold.has_classes:
                self.decided[number, 0, rows] = decide(fold.outputs, fold.threshold)

        self.classes = np.arange(width)[:, None]
        self.is_binary = width == 2
        # Two classes are scored on the positive one. Of more, each is scored against the rest.
        self.scored = slice(1, 2) if self.is_binary else slice(None)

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
    def ranking(self) -> "Ranking":
        return Ranking(self.outputs[:, self.scored])


class Ranking:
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
