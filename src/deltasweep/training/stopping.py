"""The two ways to stop early. Both work by masks, so that the device never waits for the host."""

import torch
from torch import Tensor

from deltasweep.training.arrays import Batches
from deltasweep.training.stack import Stack


class TargetAccuracy:
    """Freezes each member once it classifies that share of its own training rows correctly."""

    def __init__(self, stack: Stack, batches: Batches, target: float) -> None:
        self._stack, self._batches = stack, batches
        self._needed = (batches.m.double() * target - 1e-9).ceil()
        self.training = torch.ones_like(batches.m)  # 1 until the member is frozen
        self._epochs = torch.zeros_like(batches.m)

    def observe(self, epoch: int, z: Tensor) -> None:
        z, y = self._stack.by_fold(z), self._batches.everything.y
        right = (z > 0).eq(y > 0)[:, :, 0] if y.shape[2] == 1 else z.argmax(2) == y.argmax(2)
        correct = (right * self._batches.training[:, None]).sum(-1).view(-1, 1, 1)
        self._epochs.masked_fill_(self.training > 0, epoch)
        self.training.mul_(correct < self._needed)

    def last_epoch(self) -> Tensor:
        """By configuration: the epoch at which its last member froze."""
        return self._epochs.view(self._stack.shape).amax((0, 2)).long()

    def final_fit_epoch(self) -> Tensor:
        return self._epochs.view(self._stack.shape)[0].amax(1).long()


class Patience:
    """Keeps each configuration's weights from the epoch with the lowest validation cost over its folds."""

    def __init__(self, stack: Stack, patience: int) -> None:
        self._stack, self._patience = stack, patience
        self._kept = [tensor.clone() for tensor in stack.parameters]
        self._lowest = self._kept[0].new_full((stack.shape[1],), torch.inf)
        self.best_epoch = torch.zeros_like(self._lowest, dtype=torch.long)
        self.last_epoch = torch.zeros_like(self.best_epoch)
        self.waiting = torch.ones_like(self._lowest, dtype=torch.bool)

    def observe(self, epoch: int, val_cost: Tensor) -> None:
        better = self.waiting & (val_cost < self._lowest)
        self._lowest = torch.where(better, val_cost, self._lowest)
        self.best_epoch.masked_fill_(better, epoch)
        self.last_epoch.masked_fill_(self.waiting, epoch)
        self.waiting &= epoch - self.best_epoch < self._patience
        members = self._stack.per_member(better) > 0
        for kept, tensor in zip(self._kept, self._stack.parameters, strict=True):
            torch.where(members, tensor, kept, out=kept)

    def restore(self) -> None:
        for kept, tensor in zip(self._kept, self._stack.parameters, strict=True):
            tensor.copy_(kept)
