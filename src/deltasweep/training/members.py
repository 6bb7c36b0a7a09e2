"""What each member of a stack has of its own, and how it starts.

A member's random numbers come from its seed, its fold and its place in the ensemble, and nothing else.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from deltasweep.network import costs, deltas
from deltasweep.settings import ModelSettings, Settings
from deltasweep.settings.size import SPARE_MASKS
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.optimizers import OPTIMIZERS
from deltasweep.training.rows import Rows


class Members(NamedTuple):
    """Every tensor here starts with the axes (fold, configuration, ensemble)."""

    parameters: Tensor  # one flat row: W and b of each layer in turn, then the scales
    lr: Tensor
    lambda_over_m: Tensor
    momentum: Tensor
    weight_decay: Tensor
    kept: Tensor  # 1 - dropout
    scale_l1: Tensor
    scale_lr_factor: Tensor
    memory: list[Tensor]  # the optimiser's
    masks: list[Tensor]  # dropout's pool for each hidden layer: unit, mask

    def at(self, index: Any) -> "Members":
        """The members at this index of the first axes."""
        return Members(*([t[index] for t in item] if isinstance(item, list) else item[index] for item in self))  # type: ignore[arg-type]


def layer_sizes(arrays: FoldArrays, model: ModelSettings) -> list[int]:
    return [arrays.x.shape[2], *model.hidden, costs.output_units(len(arrays.classes))]


def start(rows: Rows, configurations: Sequence[Settings]) -> Members:
    first = configurations[0]
    shape = (len(rows.folds), len(configurations), first.model.ensemble, -1)

    def each(value: Callable[[Settings], float]) -> Tensor:
        values = rows.tensor([value(settings) for settings in configurations])
        return values.view(1, -1, 1, 1).expand(shape).contiguous()

    parameters = _start_parameters(rows.arrays, configurations).view(shape).to(rows.x)
    kept = each(lambda settings: 1 - settings.train.dropout)
    return Members(
        parameters=parameters,
        lr=each(lambda settings: settings.train.lr),
        lambda_over_m=each(lambda settings: settings.train.l2_lambda) / rows.tensor(rows.m).view(-1, 1, 1, 1),
        momentum=each(lambda settings: settings.train.momentum),
        weight_decay=each(lambda settings: settings.train.weight_decay),
        kept=kept,
        scale_l1=each(lambda settings: settings.train.scale_l1),
        scale_lr_factor=each(lambda settings: settings.train.scale_lr_factor),
        memory=OPTIMIZERS[first.train.optimizer].empty_memory(parameters),
        masks=_mask_pools(rows, configurations, kept),
    )


def _each_member(arrays: FoldArrays, configurations: Sequence[Settings]) -> list[tuple[int, Settings, int]]:
    """Each member's slice of the arrays, its settings and its place in the ensemble."""
    return [
        (fold, settings, place)
        for fold in range(len(arrays.folds))
        for settings in configurations
        for place in range(settings.model.ensemble)
    ]


def _start_parameters(arrays: FoldArrays, configurations: Sequence[Settings]) -> Tensor:
    model = configurations[0].model
    inputs, *units = layer_sizes(arrays, model)

    @cache
    def member(fold: int, seed: int, init: str, place: int) -> Tensor:
        random = np.random.default_rng([seed, arrays.folds[fold], 1 + place])
        width = arrays.widths[fold]
        tensors = [tensor for layer in deltas.random_start([width, *units], random) for tensor in layer]
        tensors[0] = pad(tensors[0], (0, inputs - width))  # a padded input is 0, so its weight of 0 never moves
        if init == "zeros":
            tensors = [torch.zeros_like(tensor) for tensor in tensors]
        if model.scales:
            tensors.append(pad(torch.ones(width), (0, inputs - width)))
        return torch.cat([tensor.flatten() for tensor in tensors])

    members = _each_member(arrays, configurations)
    return torch.stack([member(fold, settings.seed, settings.model.init, place) for fold, settings, place in members])


def _mask_pools(rows: Rows, configurations: Sequence[Settings], kept: Tensor) -> list[Tensor]:
    """Each step takes another window of these masks, which is much cheaper than drawing new ones."""
    if not any(settings.train.dropout for settings in configurations):
        return []
    hidden, batch_size = configurations[0].model.hidden, configurations[0].train.batch_size
    shape = (sum(hidden), min(batch_size or rows.count, rows.count) + SPARE_MASKS)
    draws = [
        np.random.default_rng([settings.seed, rows.arrays.folds[fold], 1 + place, 1]).random(shape, np.float32)
        for fold, settings, place in _each_member(rows.arrays, configurations)
    ]
    uniform = rows.tensor(draws).view(*kept.shape[:3], *shape)
    masks = (uniform < kept[..., None]) / kept[..., None]
    return list(masks.split(list(hidden), 3)) if hidden else []
