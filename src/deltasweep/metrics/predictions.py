"""What a model said about some rows, beside what was true."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Predictions:
    truth: NDArray[Any]  # class numbers, or the target's values
    outputs: NDArray[Any]  # probabilities as (row, class), or predicted values as (row, 1)
    threshold: float = 0.5  # of two classes, a row is positive above this
    groups: NDArray[Any] | None = None  # rows of one group are not independent evidence
    weights: NDArray[Any] | None = None
    bounds: NDArray[Any] | None = None  # of predicted values, as (row, 2): each one's prediction interval
    repeats: int = 1  # how often each row of the table is among these, as with `split.repeats`

    def __len__(self) -> int:
        return len(self.truth)

    def count(self, which: NDArray[np.bool_] | None = None) -> int:
        """Rows of the table, each counted once: all of them, or those where the mask is true."""
        return round((len(self) if which is None else int(which.sum())) / self.repeats)

    def predicted(self) -> NDArray[Any]:
        """As a user's own metric takes them: of two classes, only the probability of the positive one."""
        return self.outputs[:, -1] if self.outputs.shape[1] <= 2 else self.outputs

    def take(self, rows: NDArray[Any] | slice) -> "Predictions":
        """The rows at some positions, or where a mask is true."""
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        bounds = None if self.bounds is None else self.bounds[rows]
        return replace(
            self, truth=self.truth[rows], outputs=self.outputs[rows], groups=groups, weights=weights, bounds=bounds
        )

    def with_weight(self) -> "Predictions":
        """Without the rows of weight 0."""
        return self.take(self.row_weights() > 0)

    def seen_by(self, metric: str) -> "Predictions":
        """The rows that a metric scores. Censored rows have to be turned into others first."""
        return self

    def row_weights(self) -> Array:
        if self.weights is None:
            return np.ones(len(self))
        return np.asarray(self.weights, np.float64)

    def group_numbers(self) -> NDArray[np.intp]:
        """Each row's group, counted from 0. Without groups, each row is its own."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]


class Loss(NamedTuple):
    """A row's loss in two steps, so that a blend can average in between."""

    marks: Callable[[NDArray[Any], NDArray[Any]], Array]  # of outputs and truth; a mean output has the mean mark
    of_marks: Callable[[Array], Array]

    def by_row(self, predictions: Predictions) -> Array:
        return self.of_marks(self.marks(predictions.outputs, predictions.truth))


def _given_to_truth(outputs: NDArray[Any], truth: NDArray[Any]) -> Array:
    return np.asarray(outputs[np.arange(len(truth)), truth], np.float64).clip(min=EPSILON)


LOG_LOSS = Loss(_given_to_truth, lambda probability: -np.log(probability))
SQUARED_ERROR = Loss(lambda outputs, truth: outputs[:, 0].astype(np.float64) - truth, np.square)


def pooled(folds: Sequence[Predictions]) -> Predictions:
    """The rows of several folds as one set."""
    arrays: dict[str, Any] = {}
    for name in ("truth", "outputs", "groups", "weights", "bounds"):
        if getattr(folds[0], name) is not None:
            arrays[name] = np.concatenate([getattr(fold, name) for fold in folds])
    return replace(folds[0], **arrays)


def apart_from(fold: Predictions, folds: Sequence[Predictions]) -> Predictions:
    """The folds' rows, without this fold's groups: with repeats, those come again in other folds."""
    everything = pooled(folds)
    assert everything.groups is not None and fold.groups is not None
    return everything.take(~np.isin(everything.groups, fold.groups))
