"""The step w <- w - lr direction. An optimiser turns the gradient g into the direction, and a schedule changes lr.

A member's weights, gradient and memory are each one flat row, so a rule is a few passes whatever the depth.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from deltasweep.settings import Settings
from deltasweep.training.rows import DeviceRows

_BETA1, _EPSILON = 0.9, 1e-8


def descend(w: Tensor, direction: Tensor, lr: Tensor) -> None:
    w.addcmul_(lr, direction, value=-1)  # w <- w - lr direction


def decay(weights: Sequence[Tensor], lr: Tensor, weight_decay: Tensor) -> None:
    kept = 1 - lr * weight_decay
    for W in weights:
        W.mul_(kept)  # W <- W - lr weight_decay W, which is no part of J


def gradient_descent(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    return g


def with_momentum(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    (velocity,) = memory
    return torch.addcmul(g, momentum, velocity, out=velocity)  # v <- g + momentum v


def adam(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    mean, square, count1, count2 = memory
    _average_in(g, mean, count1, _BETA1)
    _average_in(g.square_(), square, count2, beta2)
    # mean / (sqrt(square) + epsilon), written over g
    torch.sqrt(square, out=g).add_(_EPSILON)
    return torch.div(mean, g, out=g)


def _average_in(value: Tensor, average: Tensor, count: Tensor, beta: float) -> None:
    """A running mean in which a value counts beta times as much with each step. It needs no correction for bias."""
    count.mul_(beta).add_(1)
    average.lerp_(value, count.reciprocal())  # average += (value - average) / count


class Optimizer(NamedTuple):
    """An update rule: the direction of the step w <- w - lr direction, and what it remembers. That starts at 0."""

    direction: Callable[..., Tensor]
    memory: int = 0  # tensors with a number for each weight
    counts: int = 0  # further ones with a number for each network

    def empty_memory(self, w: Tensor) -> list[Tensor]:
        by_weight = [torch.zeros_like(w) for _ in range(self.memory)]
        by_member = [torch.zeros_like(w[..., :1]) for _ in range(self.counts)]
        return by_weight + by_member


OPTIMIZERS = {"gd": Optimizer(gradient_descent), "momentum": Optimizer(with_momentum, 1), "adam": Optimizer(adam, 2, 2)}


class Schedules:
    """The factor on each configuration's lr: it rises during the warm-up, then stays at 1 or falls along a cosine."""

    def __init__(self, rows: DeviceRows, configurations: Sequence[Settings]) -> None:
        trains = [each.train for each in configurations]
        self._rows = rows
        self._steps = trains[0].steps_on(rows.count)
        self._epochs = np.array([train.epochs_on(rows.count) for train in trains])
        self._warmup = np.array([train.warmup_steps for train in trains])
        self._by_epoch = np.array([train.schedule == "cosine" for train in trains])
        self._by_step = np.array([train.schedule == "cosine_by_step" for train in trains])
        self._constant = all(train.schedule == "constant" and not train.warmup_steps for train in trains)

    def factors(self, epoch: int) -> Sequence[Tensor | None]:
        """For each step after `epoch` finished epochs, a tensor of shape (configuration, 1, 1). None stands for 1."""
        if self._constant:
            return [None] * self._steps
        step = epoch * self._steps + np.arange(self._steps)[:, None]
        warm = ((step + 1) / self._warmup.clip(min=1)).clip(max=1)
        after_warmup = (step - self._warmup).clip(min=0) / (self._epochs * self._steps - self._warmup).clip(min=1)
        done = self._by_epoch * epoch / self._epochs + self._by_step * after_warmup  # 0 for a constant rate
        factors = warm * (1 + np.cos(np.pi * done)) / 2
        return self._rows.tensor(factors[:, :, None, None]).unbind()
