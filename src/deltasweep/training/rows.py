"""What a stack trains on: the same rows once for each fold, first as arrays and then on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.data.targets.classification import class_weights
from deltasweep.network.last_layer import LastLayer
from deltasweep.network.products import Rows
from deltasweep.network.sparse import Matrix, SparseInputs
from deltasweep.portable.networks import Networks
from deltasweep.settings import Settings, TrainSettings

TRAINING, HELD_OUT = 0, 1  # the two roles of a row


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
    start: Networks | None = None  # the weights that every fold starts from, in place of random ones
    numbers: tuple[tuple[int, ...], ...] = ()  # for each fold, the inputs that `model.frequency_scale` embeds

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


class Batch(NamedTuple):
    """Some rows for each of some folds. A group is a run of configurations that see the rows alike.

    A row with a share of 0 has no effect. That lets folds of unequal size share a stack.
    """

    x: Rows  # fold (times group), input, row
    y: Tensor  # fold, group or 1, 1, output, row
    share: Tensor  # fold, group, 1, 1, row: the row's weight over the number of rows
    folds: range


class DeviceRows:
    """Hands out batches in which the configurations of one stack each have their own class weights."""

    def __init__(self, arrays: FoldArrays, configurations: Sequence[Settings], device: str) -> None:
        self.arrays = arrays
        self.like = torch.from_numpy(np.empty(0, arrays.x.dtype)).to(device)  # has the stack's precision and device
        self.x = _inputs(arrays, self.like.device)  # fold, input, row
        self.folds = range(len(arrays.folds))
        self.count = arrays.x.shape[1]
        self.m = arrays.training.sum(1)
        self._y = arrays.last_layer.targets(torch.tensor(arrays.targets)).to(self.like)  # fold, row, output
        by_class_weight = {each.train.class_weight: each.train for each in configurations}
        self._weights = {key: row_weights(arrays, train) for key, train in by_class_weight.items()}

    def tensor(self, values: Any) -> Tensor:
        return torch.from_numpy(np.asarray(values)).to(self.like, non_blocking=True)

    def weights(self, settings: Settings, role: int) -> NDArray[np.float64]:
        """Shape (fold, row)."""
        weights: NDArray[np.float64] = self._weights[settings.train.class_weight][role]
        return weights

    def everything(self, configurations: Sequence[Settings], role: int, folds: range | None = None) -> Batch:
        """All rows where they lie, with a share for those that have the role."""
        folds = folds or self.folds
        some = slice(folds.start, folds.stop)
        counts = self._having(role).sum(1).clip(min=1)
        share = self._group_weights(configurations, role) / counts[:, None, None]
        y = self._y[some].mT.contiguous()
        return Batch(self.x[some], y[:, None, None], self.tensor(share[some, :, None, None]), folds)

    def only(self, configurations: Sequence[Settings], role: int, most: int | None = None) -> Batch:
        """A copy of the rows that have the role, or of `most` of them, evenly spread."""
        index, present = self.numbers(role, most)
        weights = present * np.take_along_axis(self._group_weights(configurations, role), index, 2)
        y, share = self.gather_targets(index, weights / weights.sum(2, keepdims=True).clip(min=1e-300), self.folds)
        if not isinstance(self.arrays.x, SparseRows):
            return Batch(self.gather_inputs(index, self.folds), y, share, self.folds)
        chosen = [fold[rows[0]] for fold, rows in zip(self.arrays.x.folds, index, strict=True)]
        return Batch(SparseInputs(chosen, self.like.device), y, share, self.folds)

    def numbers(self, role: int, most: int | None = None) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The row numbers of `only`, padded to one length, and which are no padding. Both are (fold, 1, row)."""
        chosen = [_spread(np.flatnonzero(having), most) for having in self._having(role)]
        index = np.zeros((len(chosen), 1, max(1, *map(len, chosen))), np.int64)
        present = np.zeros(index.shape, bool)
        for fold, rows in enumerate(chosen):
            index[fold, 0, : len(rows)] = rows
            present[fold, 0, : len(rows)] = True
        return index, present

    def gather_inputs(self, index: NDArray[np.int64], folds: range) -> Tensor:
        """A dense `Batch.x`. `index` holds row numbers, and has the shape (fold, group, row)."""
        if isinstance(self.x, SparseInputs):
            x = self.tensor([self.arrays.dense(fold, rows.ravel()) for fold, rows in zip(folds, index, strict=True)])
        else:
            x = self._select(self.x.mT, index, folds)
        return x.view(-1, index.shape[2], self.x.shape[1]).mT

    def gather_targets(
        self, index: NDArray[np.int64], share: NDArray[np.float64], folds: range
    ) -> tuple[Tensor, Tensor]:
        """`Batch.y` and `Batch.share`. `share` has the shape of `index`."""
        y = self._select(self._y, index, folds).view(*index.shape, -1)
        return y.mT.contiguous()[:, :, None], self.tensor(share[:, :, None, None])

    def _select(self, by_row: Tensor, index: NDArray[np.int64], folds: range) -> Tensor:
        """Lines of a tensor of shape (fold, row, n), one after another."""
        first_rows = self.count * np.array(folds)[:, None, None]
        flat = torch.from_numpy((index + first_rows).ravel()).to(self.like.device, non_blocking=True)
        return by_row.flatten(0, 1).index_select(0, flat)

    def _having(self, role: int) -> NDArray[np.bool_]:
        return self.arrays.training if role == TRAINING else self.arrays.held_out

    def _group_weights(self, configurations: Sequence[Settings], role: int) -> NDArray[np.float64]:
        """Shape (fold, group, row), with one group for all or one for each configuration."""
        if len({each.train.class_weight for each in configurations}) == 1:
            configurations = configurations[:1]
        return np.stack([self.weights(each, role) for each in configurations], 1)


def _inputs(arrays: FoldArrays, device: torch.device) -> Rows:
    if isinstance(arrays.x, SparseRows):
        return SparseInputs(arrays.x.folds, device)
    return torch.from_numpy(np.require(arrays.x, requirements=("C", "W"))).to(device).mT


def _spread(rows: NDArray[np.intp], most: int | None) -> NDArray[np.intp]:
    if most is None or len(rows) <= most:
        return rows
    return rows[np.arange(most) * len(rows) // most]
