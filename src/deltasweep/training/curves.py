"""The costs of every fold and configuration after each epoch. Epoch 0 is the start."""

from typing import NamedTuple

import torch
from torch import Tensor

from deltasweep.network import costs
from deltasweep.training.rows import HELD_OUT, TRAINING, Batch, Rows
from deltasweep.training.stack import Stack

SAMPLE = 512  # training rows of each fold, where scoring them all would cost more than the training


class Check(NamedTuple):
    train_cost: Tensor  # fold that is scored, configuration
    val_cost: Tensor  # fold, configuration; 0 for a fold that holds nothing out
    z: Tensor  # the logits behind `train_cost`


class Scorer:
    """Scores no more rows than the curves need."""

    def __init__(self, rows: Rows, stack: Stack, whole: bool) -> None:
        configurations = stack.configurations
        train = configurations[0].train
        self._stack = stack
        self._one_pass = whole or bool(train.target_accuracy)  # over all rows of all folds
        self._held_out: Batch | None = None
        if self._one_pass:
            self._training = rows.everything(configurations, TRAINING)
        elif train.bag or train.steps_per_epoch:
            self._training = rows.only(configurations, TRAINING, SAMPLE)
        else:
            self._training = rows.everything(configurations, TRAINING, range(1))  # the final fit alone
        if rows.arrays.held_out.any():
            choose = rows.everything if self._one_pass else rows.only
            self._held_out = choose(configurations, HELD_OUT)

    def check(self, z: Tensor | None) -> Check:
        """`z` is that of all rows, if it is at hand."""
        stack = self._stack.of_folds(self._training.folds)
        z = stack.logits(self._training.x) if z is None else z.unflatten(0, stack.shape)
        return Check(stack.J(z, self._training).mean(2), self._val_cost(z), z)

    def _val_cost(self, training_z: Tensor) -> Tensor:
        """The cost of each ensemble's mean prediction."""
        stack = self._stack
        if self._held_out is None:
            return training_z.new_zeros(stack.shape[:2])
        z = training_z if self._one_pass else stack.logits(self._held_out.x)
        mean_z = costs.ensemble_logits(z, stack.output).unsqueeze(2)
        return stack.mean_cost(mean_z, self._held_out).squeeze(2)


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
