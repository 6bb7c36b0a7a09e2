"""What a stack trains on: the same rows once for each fold, and their weights."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.weights import class_weights
from deltasweep.network.last_layer import LastLayer
from deltasweep.network.sparse import Matrix
from deltasweep.settings import TrainSettings

Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]  # W: ensemble, unit, input; b: ensemble, unit


@dataclass(frozen=True)
class SparseRows:
    """Stands for an array of shape (fold, row, input), and stores none of its zeros."""

    folds: tuple[Matrix, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.folds), *self.folds[0].shape

    @property
    def dtype(self) -> Any:
        return self.folds[0].dtype

    @property
    def size(self) -> int:
        """The values that are stored."""
        return sum(fold.size for fold in self.folds)

    def repeat(self, times: int, axis: Literal[0]) -> "SparseRows":
        return SparseRows(tuple(fold for fold in self.folds for _ in range(times)))


@dataclass(frozen=True)
class FoldArrays:
    """The rows as each fold encodes them. In a fold, a row is for training, held out, or neither."""

    x: NDArray[np.floating[Any]] | SparseRows  # fold, row, input; a fold with fewer inputs is padded with zeros
    widths: tuple[int, ...]  # each fold's own number of inputs
    training: NDArray[np.bool_]  # fold, row
    held_out: NDArray[np.bool_]  # fold, row
    weights: NDArray[np.floating[Any]]  # fold, row
    targets: NDArray[Any]  # fold, row: class numbers, or values that the fold has standardised
    last_layer: LastLayer
    folds: tuple[int, ...]  # the numbers that seed each fold's random streams; 0 is the final fit
    penalty_factors: tuple[float, ...] = (1.0,)  # on lambda: one for each fold, or one for all
    start: Layers | None = None  # the weights that every fold starts from, in place of random ones

    def dense(self, fold: int, rows: NDArray[Any]) -> NDArray[np.floating[Any]]:
        """Shape (row, input): a copy of some rows, by number or by mask, of the fold at this place."""
        return np.asarray(self.x.folds[fold][rows].toarray() if isinstance(self.x, SparseRows) else self.x[fold, rows])


def row_weights(arrays: FoldArrays, settings: TrainSettings) -> NDArray[np.float64]:
    """Shape (2, fold, row): each row's weight as a training row and as a held-out row. Each set averages 1."""
    used = np.stack([arrays.training, arrays.held_out])
    weights = used.astype(np.float64)
    weights *= arrays.weights
    if settings.class_weight:
        classes = arrays.last_layer.classes
        given = class_weights(settings.class_weight, classes)
        for fold, labels in enumerate(arrays.targets.astype(np.intp)):
            by_class = np.array(given) if given else _balanced(labels, weights[0, fold], len(classes))
            weights[:, fold] *= by_class[labels]
    totals = weights.sum(-1, keepdims=True)
    weights /= np.where(totals > 0, totals, 1)
    weights *= used.sum(-1, keepdims=True)
    return weights


def _balanced(labels: NDArray[np.intp], weights: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """Gives every class the same total. One that the training rows lack counts as a single row."""
    totals = np.bincount(labels, weights, minlength=classes)
    one_row = weights.sum() / np.count_nonzero(weights)
    return 1 / np.where(totals > 0, totals, one_row)
