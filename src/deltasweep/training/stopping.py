"""When each configuration stops, and which of its weights it delivers."""

import math

import torch
from torch import Tensor

from deltasweep.training.best import Best, all_folds, other_folds, own_fold
from deltasweep.training.curves import Check
from deltasweep.training.rows import TRAINING, DeviceRows
from deltasweep.training.stack import Stack

_ASK_EVERY = 16  # epochs; on a GPU, asking who has stopped makes the host wait for the device
_RUNGS = (1 / 4, 1 / 2, 3 / 4)  # the shares of the epochs at which pruning halves the stack


class TargetAccuracy:
    """Freezes each member once it classifies that share of its own training rows correctly."""

    def __init__(self, stack: Stack, rows: DeviceRows, target: float) -> None:
        self._y = rows.everything(stack.configurations, TRAINING).y
        self._training = rows.tensor(rows.arrays.training)[:, None, None]
        self._needed = rows.tensor([math.ceil(m * target - 1e-9) for m in rows.m])[:, None, None]
        self.moving = rows.like.new_ones(stack.shape, dtype=torch.bool)
        self.epoch = rows.like.new_zeros(stack.shape)  # the last one in which the member moved

    def observe(self, epoch: int, stack: Stack, z: Tensor) -> None:
        one_output = z.shape[3] == 1
        right = (z > 0).eq(self._y > 0).squeeze(3) if one_output else z.argmax(3) == self._y.argmax(3)
        self.epoch.masked_fill_(self.moving, epoch)
        self.moving &= (right * self._training).sum(-1) < self._needed
        stack.members.lr.mul_(self.moving[..., None])

    def keep(self, places: list[int]) -> None:
        self.moving = self.moving[:, places]
        self.epoch = self.epoch[:, places]


class Stopping:
    """Follows the configurations of a stack. One that has stopped stays as it was, however late it is asked about."""

    def __init__(self, stack: Stack, rows: DeviceRows) -> None:
        trains = [each.train for each in stack.configurations]
        held_out, accuracy = rows.arrays.held_out, trains[0].target_accuracy
        self.epochs = [train.epochs_on(rows.count) for train in trains]
        self._on_cpu = rows.like.is_cpu
        self._target = TargetAccuracy(stack, rows, accuracy) if accuracy else None
        self._best: list[Best] = []  # the weights to deliver, then those to score the held-out rows with
        if trains[0].bag:
            self._best = [Best(stack, rows, own_fold(held_out)), Best(stack, rows, other_folds(held_out))]
        elif any(train.patience for train in trains):
            self._best = [Best(stack, rows, all_folds(held_out))]
        self._stops_early = bool(self._target or self._best)
        self._running = rows.like.new_ones(len(trains), dtype=torch.bool)
        self._last_epoch = rows.like.new_zeros(len(trains))

    def observe(self, epoch: int, stack: Stack, check: Check) -> None:
        if epoch == 0 or not self._stops_early:  # the start is no model
            return
        self._last_epoch.masked_fill_(self._running, epoch)
        for best in self._best:
            best.observe(epoch, stack.members.parameters, check.val_cost, self._running)
        if self._best:
            self._running &= (self._best[0].waiting | self._best[-1].waiting).any(0)
        if self._target and check.z is not None:
            self._target.observe(epoch, stack, check.z)
            self._running &= self._target.moving.any(2).any(0)
        self._running &= _finite(check)

    def stopped(self, epoch: int, check: Check) -> list[int]:
        """The places of the configurations that have reached their end, stopped early or overflowed."""
        due = epoch % _ASK_EVERY == 0 or epoch in self.epochs or (self._stops_early and self._on_cpu)
        if epoch == 0 or not due:
            return []
        running = (self._running & _finite(check)).tolist()
        return [n for n, epochs in enumerate(self.epochs) if epoch == epochs or not running[n]]

    def last_epoch(self, place: int, epoch: int) -> int:
        return int(self._last_epoch[place]) if self._stops_early else epoch

    def chosen_epoch(self, place: int, epoch: int, bag: bool) -> int:
        """The epoch of the final fit's weights, or the median of a bag's."""
        epochs = torch.full((1,), epoch, device=self._running.device)
        if self._best:
            epochs = self._best[0].epoch[:, place]
        if self._target:
            epochs = epochs.minimum(self._target.epoch[:, place].amax(1))
        return int(epochs.median() if bag else epochs[0])

    def best_parameters(self, places: list[int]) -> list[Tensor]:
        return [best.parameters[:, places] for best in self._best]

    def keep(self, places: list[int]) -> None:
        self.epochs = [self.epochs[n] for n in places]
        self._running = self._running[places]
        self._last_epoch = self._last_epoch[places]
        for best in self._best:
            best.keep(places)
        if self._target:
            self._target.keep(places)


def _finite(check: Check) -> Tensor:
    return (check.train_cost.sum(0) + check.val_cost.sum(0)).isfinite()


def rungs(epochs: int) -> set[int]:
    """The epochs after which successive halving stops the worse half."""
    return {math.ceil(share * epochs) for share in _RUNGS}


def worse_half(val_cost: Tensor, places: list[int]) -> list[int]:
    """Of these places, those whose lowest validation cost so far is highest. Takes (epoch, fold, configuration)."""
    lowest = val_cost.sum(1).amin(0).nan_to_num(math.inf).tolist()
    ranked = sorted(places, key=lowest.__getitem__)
    if not ranked:
        return []
    last_to_stay = ranked[(len(ranked) - 1) // 2]
    return [n for n in ranked if lowest[n] > lowest[last_to_stay]]
