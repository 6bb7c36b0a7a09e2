"""Keeps the weights of the best epoch. It works by masks, so that the device never waits for the host."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.training.rows import DeviceRows
from deltasweep.training.stack import Stack


class Best:
    """Each fold's weights from the epoch at which its judges' summed validation cost was lowest.

    `judges` has the shape (fold, fold): row n marks the folds that judge fold n. One without judges keeps the
    latest weights, as does a configuration that asks for neither patience nor a bag.
    """

    def __init__(self, stack: Stack, rows: DeviceRows, judges: NDArray[np.bool_]) -> None:
        trains = [each.train for each in stack.configurations]
        judges = judges & rows.arrays.held_out.any(1)
        choosing = np.array([bool(train.patience or train.bag) for train in trains])
        self._judges = rows.tensor(judges)
        self._takes_latest = rows.tensor(~np.outer(judges.any(1), choosing)).bool()
        self._patience = rows.tensor([train.patience or np.inf for train in trains])
        self.parameters = stack.members.parameters.clone()
        # These have the shape (fold, configuration).
        self._lowest = torch.full_like(self._takes_latest, torch.inf, dtype=rows.like.dtype)
        self.epoch = torch.zeros_like(self._lowest)
        self.waiting = torch.ones_like(self._takes_latest)

    def observe(self, epoch: int, parameters: Tensor, val_cost: Tensor, running: Tensor) -> None:
        cost = self._judges @ val_cost
        better = (cost < self._lowest) | self._takes_latest | (epoch == 1)  # the start is no model
        better &= self.waiting & running
        self._lowest = torch.where(better, cost, self._lowest)
        self.epoch.masked_fill_(better, epoch)
        self.waiting &= epoch - self.epoch < self._patience
        torch.where(better[:, :, None, None], parameters, self.parameters, out=self.parameters)

    def keep(self, places: list[int]) -> None:
        self._takes_latest = self._takes_latest[:, places]
        self._patience = self._patience[places]
        self.parameters = self.parameters[:, places]
        self._lowest = self._lowest[:, places]
        self.epoch = self.epoch[:, places]
        self.waiting = self.waiting[:, places]


def all_folds(held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.ones((len(held_out), len(held_out)), bool)


def own_fold(held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.eye(len(held_out), dtype=bool)


def other_folds(held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The folds that hold out none of this fold's held-out rows. With repeats, that is not all the others."""
    marks = held_out.astype(np.float32)
    disjoint: NDArray[np.bool_] = marks @ marks.T == 0
    return disjoint
