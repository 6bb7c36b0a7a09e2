"""What each member of a stack has of its own, and how it starts.

A member's random numbers come from its seed, its fold and its place in the ensemble, and nothing else.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from deltasweep.network import deltas
from deltasweep.network.deltas import Layer
from deltasweep.network.last_layer import OUTPUTS
from deltasweep.settings import ModelSettings, Settings
from deltasweep.settings.size import SPARE_MASKS
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.optimizers import OPTIMIZERS
from deltasweep.training.rows import DeviceRows


class Members(NamedTuple):
    """Every tensor here starts with the axes (fold, configuration, ensemble)."""

    parameters: Tensor  # one flat row: W and b of each layer in turn, then the scales
    lr: Tensor
    scale_lr_factor: Tensor
    lambda_over_m: Tensor
    momentum: Tensor
    weight_decay: Tensor
    scale_l1: Tensor  # over m, like lambda
    memory: list[Tensor]  # the optimiser's
    masks: list[Tensor]  # dropout's pool for each hidden layer: unit, mask

    def at(self, index: Any) -> "Members":
        """The members at this index of the first axes."""

        def pick(item: Any) -> Any:
            return [tensor[index] for tensor in item] if isinstance(item, list) else item[index]

        return Members(*map(pick, self))


def layer_sizes(arrays: FoldArrays, model: ModelSettings) -> list[int]:
    return [arrays.x.shape[2], *model.hidden, arrays.last_layer.units]


def unpack(flat: Tensor, sizes: Sequence[int]) -> tuple[list[Layer], Tensor]:
    """Views of the layers and of the scales within flat parameters, with one axis for all members."""
    rest = flat.view(-1, flat.shape[-1])
    layers = []
    for inputs, units in pairwise(sizes):
        W, b, rest = rest.tensor_split([units * inputs, units * inputs + units], 1)
        layers.append(Layer(W.unflatten(1, (units, inputs)), b[:, :, None]))
    return layers, rest[:, None]


def start(rows: DeviceRows, configurations: Sequence[Settings]) -> Members:
    first = configurations[0]
    shape = (len(rows.folds), len(configurations), first.model.ensemble, -1)

    def each(value: Callable[[Settings], float]) -> Tensor:
        values = rows.tensor([value(settings) for settings in configurations])
        return values.view(1, -1, 1, 1).expand(shape).contiguous()

    parameters = _start_parameters(rows.arrays, configurations).view(shape).to(rows.like)
    kept = each(lambda settings: 1 - settings.train.dropout)
    factors = rows.tensor(np.array(rows.arrays.penalty_factors)).view(-1, 1, 1, 1)
    return Members(
        parameters=parameters,
        lr=each(lambda settings: settings.train.lr),
        scale_lr_factor=each(lambda settings: settings.train.scale_lr_factor),
        lambda_over_m=each(lambda settings: settings.train.l2_lambda) * factors / rows.tensor(rows.m).view(-1, 1, 1, 1),
        momentum=each(lambda settings: settings.train.momentum),
        weight_decay=each(lambda settings: settings.train.weight_decay),
        scale_l1=each(lambda settings: settings.train.scale_l1) / rows.tensor(rows.m).view(-1, 1, 1, 1),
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
        layers = deltas.random_start([width, *units], random)
        layers[-1].W.mul_(OUTPUTS[arrays.last_layer.output(model)].start)
        if arrays.start:
            layers = [Layer(torch.tensor(W[place]), torch.tensor(b[place])) for W, b in arrays.start]
        elif init == "prior":
            layers = _at_the_prior(layers, arrays, fold, model)
        elif init == "zeros":
            layers = [Layer(torch.zeros_like(W), b) for W, b in layers]
        if (S := arrays.last_layer.sharing(model)) is not None:
            V = layers[-1].W if arrays.start else layers[-1].W[:, :1].expand_as(layers[-1].W)  # else all start alike
            layers[-1] = Layer((S.pinverse() @ V.double()).float(), layers[-1].b)  # the W for which S W is V
        tensors = [tensor for layer in layers for tensor in layer]
        tensors[0] = pad(tensors[0], (0, inputs - width))  # a padded input is 0, so its weight of 0 never moves
        if model.scales:
            tensors.append(pad(torch.ones(width), (0, inputs - width)))
        return torch.cat([tensor.flatten() for tensor in tensors])

    members = _each_member(arrays, configurations)
    return torch.stack([member(fold, settings.seed, settings.model.init, place) for fold, settings, place in members])


def _at_the_prior(layers: list[Layer], arrays: FoldArrays, fold: int, model: ModelSettings) -> list[Layer]:
    """Smaller weights, within 1 / sqrt(inputs), and output biases that are right when no column is known."""
    for W, _ in layers:
        _, units, inputs = W.shape
        W *= math.sqrt((inputs + units) / (6 * inputs))  # from Glorot's range
    training = arrays.training[fold]
    layers[-1].b[0, :, 0] = arrays.last_layer.prior(
        model, arrays.targets[fold, training], arrays.weights[fold, training]
    )
    return layers


def _mask_pools(rows: DeviceRows, configurations: Sequence[Settings], kept: Tensor) -> list[Tensor]:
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
