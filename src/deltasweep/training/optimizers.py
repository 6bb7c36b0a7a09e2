"""Update rules in which every member has its own learning rate.

`active` is 1 or 0 for each member. At 0 the member's weights and its optimiser's state stay as they are.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from deltasweep.settings import TrainSettings

Step = Callable[[Sequence[Tensor], Tensor, Tensor], None]  # gradients, lr, active


def descent(parameters: Sequence[Tensor], settings: TrainSettings) -> Step:
    def step(gradients: Sequence[Tensor], lr: Tensor, active: Tensor) -> None:
        rate = lr * active
        for w, g in zip(parameters, gradients, strict=True):
            w.addcmul_(rate, g, value=-1)  # w <- w - lr g

    return step


def momentum(parameters: Sequence[Tensor], settings: TrainSettings) -> Step:
    velocities = [torch.zeros_like(w) for w in parameters]
    descend = descent(parameters, settings)

    def step(gradients: Sequence[Tensor], lr: Tensor, active: Tensor) -> None:
        keep = settings.momentum**active
        for v, g in zip(velocities, gradients, strict=True):
            v.mul_(keep).addcmul_(active, g)  # v <- momentum v + g
        descend(velocities, lr, active)

    return step


def adam(parameters: Sequence[Tensor], settings: TrainSettings) -> Step:
    beta1, beta2, epsilon = 0.9, 0.999, 1e-8
    means = [torch.zeros_like(w) for w in parameters]
    squares = [torch.zeros_like(w) for w in parameters]
    steps = parameters[0].new_zeros(len(parameters[0]), 1, 1)

    def step(gradients: Sequence[Tensor], lr: Tensor, active: Tensor) -> None:
        t = steps.add_(active).clamp(min=1)
        # Both averages start at 0, which 1 - beta^t corrects.
        correction1, correction2 = -(t * math.log(beta1)).expm1(), -(t * math.log(beta2)).expm1()
        rate, new1, new2 = lr * active / correction1, (1 - beta1) * active, (1 - beta2) * active
        for w, g, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean.lerp_(g, new1)
            square.lerp_(g * g, new2)
            w.addcdiv_(rate * mean, (square / correction2).sqrt_().add_(epsilon), value=-1)

    return step


OPTIMIZERS = {"gd": descent, "momentum": momentum, "adam": adam}


def schedule(settings: TrainSettings, epoch: int) -> float:
    """The factor on the learning rate after `epoch` finished epochs."""
    return (1 + math.cos(math.pi * epoch / settings.epochs)) / 2 if settings.schedule == "cosine" else 1.0
