"""The costs of every fold and configuration after each epoch. Epoch 0 is the start."""

from typing import NamedTuple

import torch
from torch import Tensor

from deltasweep.network import costs
from deltasweep.training.rows import HELD_OUT, TRAINING, Batch, DeviceRows
from deltasweep.training.stack import Stack

SAMPLE = 256  # training rows of each fold, where scoring them all would cost more than the training


class Check(NamedTuple):
    train_cost: Tensor  # fold, configuration; outside a bag, the final fit is the only fold
    val_cost: Tensor  # fold, configuration; 0 for a fold that holds nothing out
    z: Tensor | None  # the logits of all rows, if they were computed


class Scorer:
    """Scores no more rows than the curves need."""

    def __init__(self, rows: DeviceRows, stack: Stack, whole: bool) -> None:
        configurations = stack.configurations
        train = configurations[0].train
        self._stack = stack
        self._rows = rows
        self._needs_all_rows = whole or bool(train.target_accuracy)
        folds = rows.folds if train.bag else range(1)
        if self._needs_all_rows or not (train.bag or train.steps_per_epoch):
            self._training = rows.everything(configurations, TRAINING, folds)
        else:
            x, y, share, _ = rows.only(configurations, TRAINING, SAMPLE)
            self._training = Batch(x[: len(folds)], y[: len(folds)], share[: len(folds)], folds)
        self._validates = rows.arrays.held_out.any()
        self._held_out = rows.only(configurations, HELD_OUT)
        index, _ = rows.numbers(HELD_OUT)
        self._held_out_index = torch.from_numpy(index).to(rows.like.device)[:, None, None]

    def check(self, z: Tensor | None) -> Check:
        """`z` is that of a forward pass over all rows, if one is at hand."""
        if z is not None:
            z = self._stack.by_fold(z)
        elif self._needs_all_rows:
            z = self._stack.logits(self._rows.x)
        return Check(self._train_cost(z), self._val_cost(z), z)

    def _train_cost(self, z: Tensor | None) -> Tensor:
        batch = self._training
        stack = self._stack.of_folds(batch.folds)
        z = stack.logits(batch.x) if z is None else z[: len(batch.folds)]
        return stack.J(z, batch).mean(2)

    def _val_cost(self, z: Tensor | None) -> Tensor:
        """The cost of each ensemble's mean prediction."""
        stack = self._stack
        if not self._validates:
            return self._rows.like.new_zeros(stack.shape[:2])
        z = stack.logits(self._held_out.x) if z is None else self._held_out_part(z)
        mean_z = costs.ensemble_logits(z, stack.output).unsqueeze(2)
        return stack.mean_cost(mean_z, self._held_out).squeeze(2)

    def _held_out_part(self, z: Tensor) -> Tensor:
        return z.gather(4, self._held_out_index.expand(*z.shape[:4], -1))


class Curves:
    """Both tensors have the shape (epoch, fold, configuration)."""

    def __init__(self, epochs: int) -> None:
        self._epochs = epochs
        self.train_cost = self.val_cost = torch.empty(0)

    def record(self, epoch: int, check: Check) -> None:
        if epoch == 0:
            self.train_cost = check.train_cost.new_empty(self._epochs + 1, *check.train_cost.shape)
            self.val_cost = check.val_cost.new_empty(self._epochs + 1, *check.val_cost.shape)
        self.train_cost[epoch] = check.train_cost
        self.val_cost[epoch] = check.val_cost

    def keep(self, places: list[int]) -> None:
        self.train_cost = self.train_cost[:, :, places]
        self.val_cost = self.val_cost[:, :, places]
