"""The rows that a stack trains on, and the batches in which it meets them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.data.weights import class_weights
from deltasweep.network import costs
from deltasweep.settings import TrainSettings


@dataclass(frozen=True)
class FoldArrays:
    """The same rows once for each fold, as that fold encodes them. Fold 0 is the final fit, on all rows.

    A fold's held-out rows get weight 0. That lets folds of unequal size share a stack, and their
    validation cost comes from the forward pass that training needs anyway.
    """

    x: NDArray[np.float32]  # fold, row, input; a fold with fewer inputs is padded with zeros
    widths: tuple[int, ...]  # each fold's own number of inputs
    held_out: NDArray[np.bool_]  # fold, row
    labels: NDArray[np.int64]  # row
    classes: tuple[str, ...]


def row_weights(rows: FoldArrays, settings: TrainSettings) -> NDArray[np.float64]:
    """Shape (2, fold, row): each row's weight as a training row and as a held-out row. Each set averages 1."""
    used = np.stack([~rows.held_out, rows.held_out])
    weights = used.astype(np.float64)
    if settings.class_weight:
        given = class_weights(settings.class_weight, rows.classes)
        for fold, training in enumerate(used[0]):
            counts = np.bincount(rows.labels[training], minlength=len(rows.classes))
            weights[:, fold] *= np.asarray(given or 1 / counts.clip(min=1))[rows.labels]
        weights *= used.sum(-1, keepdims=True) / weights.sum(-1, keepdims=True).clip(min=1e-300)
    return weights


class Batch(NamedTuple):
    x: Tensor  # fold, input, row
    y: Tensor  # fold or 1, 1, output, row
    share: Tensor  # fold, 1, 1, row: the row's class weight over the number of rows in the batch
    active: Tensor  # member, 1, 1: 0 where a small fold has run out of rows before the largest one


class Batches:
    """Keeps the rows on the device, and deals them out for each epoch."""

    def __init__(self, rows: FoldArrays, settings: TrainSettings, members: int, seed: int, like: Tensor) -> None:
        def on_device(array: NDArray[np.generic] | Tensor) -> Tensor:
            return torch.as_tensor(array).to(like)

        folds, total = rows.held_out.shape
        weights = row_weights(rows, settings)
        self._training = [np.flatnonzero(~held_out) for held_out in rows.held_out]
        m = np.array([len(training) for training in self._training])
        self.m = on_device(m).repeat_interleave(members // folds).view(-1, 1, 1)
        self.training = on_device(~rows.held_out)
        self.val_share = on_device(weights[1] / (total - m).clip(min=1)[:, None])[:, None, None]
        self.everything = Batch(
            on_device(rows.x).mT,
            on_device(costs.targets(torch.as_tensor(rows.labels), len(rows.classes))).contiguous()[None, None],
            on_device(weights[0] / m[:, None])[:, None, None],
            torch.ones_like(self.m),
        )
        self.size = min(settings.batch_size or total, total)
        self.whole = self.size == total
        if not self.whole:
            in_batch = (m[:, None] - np.arange(0, total, self.size)).clip(0, self.size)  # fold, step
            in_batch_by_row = in_batch.repeat(self.size, axis=1)[:, :total]
            self._scale = on_device((np.arange(total) < m[:, None]) / in_batch_by_row.clip(min=1))
            self._active = on_device(in_batch.T > 0).repeat_interleave(members // folds, 1)[..., None, None]
            self._weights = on_device(weights[0])
            # The order of a fold's rows comes from the seed and the fold, never from its neighbours.
            self._random = [np.random.default_rng([seed, fold, 0]) for fold in range(folds)]

    def __iter__(self) -> Iterator[Batch]:
        if self.whole:
            yield self.everything
            return
        x, y, _, _ = self.everything
        order = np.zeros(self._weights.shape, dtype=np.int64)
        for fold, (random, training) in enumerate(zip(self._random, self._training, strict=True)):
            order[fold, : len(training)] = random.permutation(training)
        index = torch.from_numpy(order).to(x.device, non_blocking=True)
        shuffled = torch.stack([fold.T.index_select(0, rows) for fold, rows in zip(x, index, strict=True)])
        yield from map(
            Batch,
            shuffled.mT.split(self.size, -1),
            y[0, 0][:, index].transpose(0, 1)[:, None].split(self.size, -1),
            (self._weights.gather(1, index) * self._scale)[:, None, None].split(self.size, -1),
            self._active,
        )
