"""A user's own update rule: made safe for a stack to call, and tried out before anything trains."""

import inspect
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from deltasweep.errors import UserError
from deltasweep.settings.own import Own
from deltasweep.training.optimizers import OPTIMIZERS, Optimizer

_OFFERED = ("g", "w", "memory", "step", "momentum", "beta2")
_MOST_MEMORY = 6  # the estimate of a stack's size leaves room for this many
_THE_STEP = "The step is w <- w - lr direction, so plain descent returns g."


def optimizer_of(name: str, w: Tensor) -> Optimizer:
    """By the value of `train.optimizer`, for these flat parameters."""
    if not isinstance(name, Own):
        return OPTIMIZERS[name]
    theirs, _ = _theirs(name)
    return Optimizer(partial(_direction, name, w), theirs.memory, theirs.counts + 1)  # the last counts the steps


@cache
def _theirs(name: Own) -> tuple[Optimizer, list[str]]:
    """With the arguments that it takes. The first is g, unless it has the name of another."""
    theirs = name.load(Optimizer)
    if not all(isinstance(count, int) and 0 <= count <= _MOST_MEMORY for count in theirs[1:]):
        raise UserError(f"The memory of {name} must be a number of tensors, from 0 to {_MOST_MEMORY}.")
    try:
        parameters = inspect.signature(theirs.direction).parameters.values()
    except (TypeError, ValueError):  # one of PyTorch's own, such as torch.sign
        return theirs, ["g"]
    takes = [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if takes and takes[0] not in _OFFERED:
        takes[0] = "g"
    if "g" not in takes or not set(takes) <= set(_OFFERED):
        raise UserError(f"The direction of {name} must take g, and may take {', '.join(_OFFERED[1:])}. {_THE_STEP}")
    return theirs, takes


def _direction(name: Own, w: Tensor, g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    theirs, takes = _theirs(name)
    *kept, step = memory
    lent = list(kept)
    offered = dict(zip(_OFFERED, (g, w, lent, step.add_(1), momentum, beta2), strict=True))
    direction = name.call(theirs.direction, *(offered[each] for each in takes))
    if not isinstance(direction, Tensor) or direction.shape != g.shape:
        raise UserError(f"The direction of {name} must return a tensor in the shape of g. {_THE_STEP}")
    if any(new is not old for new, old in zip(lent, kept, strict=False)):  # they wrote memory[0] = ...
        direction, copies = direction.clone(), [name.call(torch.clone, new) for new in lent]
        for old, new in zip(kept, copies, strict=False):
            name.call(old.copy_, new)
    return direction


def check_optimizer(name: str) -> None:
    """Takes a few steps on made-up gradients, for a stack of networks and for one of them alone."""
    if not isinstance(name, Own):
        return
    gradients = torch.from_numpy(np.random.default_rng(0).normal(size=(3, 2, 3, 2, 20)))
    gradients[..., 0] = 0  # as for a dead unit
    together, memory = _few_steps(name, gradients)
    if not together.isfinite().all():
        raise UserError(f"The direction of {name} is not a finite number. Where it divides, add 1e-8 or so.")
    one = np.s_[:, 1:, 2:, 1:]
    if not torch.allclose(_few_steps(name, gradients[one])[0], together[one]):
        raise UserError(
            f"The direction of {name} must treat each network by itself, and without chance. One network's weights "
            "lie along dim=-1, as in g.norm(dim=-1, keepdim=True), and only memory may last from step to step."
        )
    if (together[0] * gradients[0]).sum() < 0:
        raise UserError(f"The direction of {name} climbs. {_THE_STEP}")
    if not all(each.any() for each in memory):
        raise UserError(f"The direction of {name} leaves its memory at 0. Write to it, as in memory[0] = ...")


def _few_steps(name: Own, gradients: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The directions, and the memory after them."""
    start = gradients[-1] / 100
    w = start.clone()
    optimizer = optimizer_of(name, w)
    memory, momentum = optimizer.empty_memory(w), torch.full_like(w[..., :1], 0.9)
    directions = [optimizer.direction(g.clone(), memory, momentum, 0.999).clone() for g in gradients]
    if not torch.equal(w, start):
        raise UserError(f"The direction of {name} changes w. {_THE_STEP}")
    return torch.stack(directions), memory
