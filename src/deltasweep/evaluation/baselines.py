"""What a network has to beat. Each baseline is fitted on one fold's training rows, and tunes itself within them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.evaluation.linear import logistic, ridge
from deltasweep.evaluation.sampling import Index

Array = NDArray[np.float64]
Inputs = NDArray[np.floating[Any]]
Learner = Callable[[Inputs, NDArray[Any], Array, Inputs, int, Index, int], Array]


@dataclass(frozen=True)
class Baseline:
    """The learner sees weights that are positive and average 1, and every class, or a standardised target."""

    name: str
    label: str
    learner: Learner

    def predict(
        self,
        x_train: Inputs,
        y_train: NDArray[Any],
        weights: NDArray[Any] | None,
        x_held_out: Inputs,
        classes: int,
        groups_train: Index,
        seed: int,
    ) -> Array:
        """(row, class) probabilities or, when `classes` is 0, (row, 1) values in the units of `y_train`."""
        x, y, groups = x_train, y_train, groups_train
        weights = np.ones(len(y)) if weights is None else weights.astype(np.float64)
        if not weights.all():
            kept = weights > 0
            x, y, groups, weights = x[kept], y[kept], groups[kept], weights[kept]
        weights /= weights.mean()

        if not classes:
            if not np.ptp(y):
                return np.full((len(x_held_out), 1), float(y[0]))
            centre, spread = y.mean(dtype=np.float64), y.std(dtype=np.float64)
            values: Array = self.learner(x, (y - centre) / spread, weights, x_held_out, 0, groups, seed)
            return np.asarray(centre + spread * values)

        present, labels = np.unique(y, return_inverse=True)
        # A class that these rows lack counts as half a row, so that its log loss is finite.
        probabilities = np.full((len(x_held_out), classes), 0.5 / len(y))
        probabilities[:, present] = 1
        if len(present) > 1:
            probabilities[:, present] = self.learner(x, labels, weights, x_held_out, len(present), groups, seed)
        probabilities /= probabilities.sum(1, keepdims=True)
        return probabilities


def _constant(x: Inputs, y: NDArray[Any], weights: Array, x_new: Inputs, classes: int, *_: Any) -> Array:
    """The classes' shares, or the mean."""
    constant = np.bincount(y, weights) / weights.sum() if classes else np.average(y, weights=weights)
    return np.tile(constant, (len(x_new), 1))


def _boosting(*arguments: Any) -> Array:
    from deltasweep.evaluation.boosting import boosting  # most runs do not need this slow import

    return boosting(*arguments)


BASELINES = {
    baseline.name: baseline
    for baseline in (
        Baseline("majority", "the majority class", _constant),
        Baseline("logistic", "logistic regression", logistic),
        Baseline("mean", "the mean", _constant),
        Baseline("ridge", "ridge regression", ridge),
        Baseline("boosting", "boosted trees", _boosting),
    )
}
