"""A stack: fold x configuration x ensemble networks, in that order, along the first axis of one set of tensors.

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

from deltasweep.network import deltas, scales
from deltasweep.network.deltas import Layer, Pass
from deltasweep.network.last_layer import OUTPUTS
from deltasweep.network.own import activation_of
from deltasweep.network.products import Inputs
from deltasweep.settings import ModelSettings, Settings
from deltasweep.settings.size import SPARE_MASKS
from deltasweep.training.optimizers import OPTIMIZERS, decay, descend
from deltasweep.training.rows import Batch, DeviceRows, FoldArrays

_VALUES_PER_PASS = 2**18  # scoring many rows goes in slices of about this many activations
_MASK_STRIDE = 101  # how far the window on dropout's pool moves in a step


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


class Stack:
    def __init__(self, members: Members, arrays: FoldArrays, configurations: Sequence[Settings]) -> None:
        self.members, self.arrays, self.configurations = members, arrays, configurations
        self.shape = members.parameters.shape[:3]  # folds, configurations, ensemble
        model, train = configurations[0].model, configurations[0].train
        self.activation = activation_of(model.activation)
        self.output = OUTPUTS[arrays.last_layer.output(model)]
        self.cost = arrays.last_layer.cost(model)
        sharing = arrays.last_layer.sharing(model)
        self._S = None if sharing is None else sharing.to(members.parameters)
        self._sizes = layer_sizes(arrays, model)
        self.layers, self.scales = unpack(members.parameters, self._sizes)
        self._has_scales = model.scales
        self._has_penalty = any(each.train.l2_lambda for each in configurations)
        self._has_decay = any(each.train.weight_decay for each in configurations)
        self._direction, self._beta2 = OPTIMIZERS[train.optimizer].direction, train.beta2
        self._lambda_over_m = _by_member(members.lambda_over_m)
        self._scale_l1 = _by_member(members.scale_l1)
        self._weight_decay = _by_member(members.weight_decay)
        self._masks = [pool.flatten(0, 2) for pool in members.masks]
        self._parts: dict[range, Stack] = {}

    def of_folds(self, folds: range) -> "Stack":
        """Some folds, on the same memory."""
        if len(folds) == self.shape[0]:
            return self
        if folds not in self._parts:
            members = self.members.at(slice(folds.start, folds.stop))
            self._parts[folds] = Stack(members, self.arrays, self.configurations)
        return self._parts[folds]

    def of_configurations(self, places: list[int]) -> "Stack":
        """A copy of some configurations."""
        return Stack(self.members.at((slice(None), places)), self.arrays, [self.configurations[n] for n in places])

    def with_parameters(self, parameters: Tensor) -> "Stack":
        return Stack(self.members._replace(parameters=parameters), self.arrays, self.configurations)

    def plain_layers(self) -> list[Layer]:
        """The layers with the scales and the sharing multiplied in."""
        layers = self._shared_layers()
        if self._has_scales:
            layers[0] = Layer(scales.scaled(layers[0].W, self.scales), layers[0].b)
        return layers

    def _shared_layers(self) -> list[Layer]:
        *hidden, (W, b) = self.layers
        return [*hidden, Layer(W if self._S is None else self._S @ W, b)]

    def forward(self, x: Inputs, step: int) -> Pass:
        """The forward pass of training. `step` picks dropout's masks."""
        first = step * _MASK_STRIDE % SPARE_MASKS
        masks = [pool.narrow(2, first, x.shape[2]) for pool in self._masks]
        return deltas.forward(self.plain_layers(), x, self.activation, masks)

    def logits(self, x: Inputs) -> Tensor:
        """z of shape (fold, configuration, ensemble, output, row), without ever holding all rows' activations."""
        layers = self.plain_layers()
        rows = max(256, _VALUES_PER_PASS // (self.shape.numel() * sum(self._sizes[1:])))
        parts = [deltas.forward(layers, part, self.activation).z for part in x.split(rows, -1)]
        return self.by_fold(torch.cat(parts, -1))

    def by_fold(self, z: Tensor) -> Tensor:
        """(member, output, row) as (fold, configuration, ensemble, output, row)."""
        return z.view(self.shape + z.shape[1:])

    def mean_cost(self, z: Tensor, batch: Batch) -> Tensor:
        """Shape (fold, configuration, ensemble): the cost of `logits` on the batch, without the penalty."""
        return (self.cost.per_row(z, batch.y) * batch.share.squeeze(3)).sum(-1)

    def J(self, z: Tensor, batch: Batch) -> Tensor:
        """The same with the penalty."""
        J = self.mean_cost(z, batch)
        if self._has_penalty:
            J = J + deltas.penalty(self.layers, self._lambda_over_m).view_as(J)
        if self._has_scales:
            J = J + scales.penalty(self.scales, self._scale_l1).view_as(J)
        return J

    def output_delta(self, z: Tensor, batch: Batch) -> Tensor:
        """d(L), times each row's share of the cost."""
        folds, groups, _, _, rows = batch.share.shape
        z_by_group = z.view(folds, groups, -1, self._sizes[-1], rows)
        return self.cost.delta(z_by_group, batch.y).mul_(batch.share).view_as(z)

    def gradient(self, forward: Pass, batch: Batch) -> Tensor:
        """dJ by the flat parameters."""
        layers = self._shared_layers()
        gradients, _ = deltas.backward(layers, forward, self.output_delta(forward.z, batch), self.activation)
        of_scales = []
        if self._has_scales:
            dW, ds = scales.backward(layers[0].W, self.scales, gradients[0].W)
            scales.add_penalty_gradient(ds, self.scales, self._scale_l1)
            gradients[0] = Layer(dW, gradients[0].b)
            of_scales = [ds.flatten(1)]
        if self._S is not None:  # the layer's weights are V = S W, so dJ/dW = S^T dJ/dV
            gradients[-1] = Layer(self._S.T @ gradients[-1].W, gradients[-1].b)
        if self._has_penalty:
            deltas.add_penalty_gradient(gradients, self.layers, self._lambda_over_m)
        pieces = [tensor.flatten(1) for layer in gradients for tensor in layer]
        return torch.cat(pieces + of_scales, 1).view_as(self.members.parameters)

    def update(self, gradient: Tensor, factor: Tensor | None) -> None:
        """One step of the optimiser, at `factor` times each member's learning rate."""
        members = self.members
        lr = members.lr if factor is None else members.lr * factor
        direction = self._direction(gradient, members.memory, members.momentum, self._beta2)
        if self._has_decay:
            decay([W for W, _ in self.layers], _by_member(lr), self._weight_decay)
        if self._has_scales:  # they come last, and have a rate of their own
            first = -self._sizes[0]
            descend(members.parameters[..., :first], direction[..., :first], lr)
            descend(members.parameters[..., first:], direction[..., first:], lr * members.scale_lr_factor)
        else:
            descend(members.parameters, direction, lr)


def _by_member(tensor: Tensor) -> Tensor:
    """(fold, configuration, ensemble, n) as (member, 1, n), which is how the derivation takes it."""
    return tensor.reshape(-1, 1, tensor.shape[3])


def new_stack(rows: DeviceRows, configurations: Sequence[Settings]) -> Stack:
    """The members as they start."""
    first = configurations[0]
    shape = (len(rows.folds), len(configurations), first.model.ensemble, -1)

    def each(value: Callable[[Settings], float]) -> Tensor:
        values = rows.tensor([value(settings) for settings in configurations])
        return values.view(1, -1, 1, 1).expand(shape).contiguous()

    parameters = _start_parameters(rows.arrays, configurations).view(shape).to(rows.like)
    kept = each(lambda settings: 1 - settings.train.dropout)
    factors = rows.tensor(np.array(rows.arrays.penalty_factors)).view(-1, 1, 1, 1)
    members = Members(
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
    return Stack(members, rows.arrays, configurations)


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
