"""A stack: fold x configuration x ensemble networks, in that order, along the first axis of one set of tensors.

A member's random numbers come from its seed, its fold and its place in the ensemble, and nothing else.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from deltasweep.network import deep, deltas, periodic, scales
from deltasweep.network.deltas import Layer, Pass
from deltasweep.network.last_layer import OUTPUTS
from deltasweep.network.own import activation_of
from deltasweep.network.products import Joined, Rows
from deltasweep.network.sparse import SparseInputs
from deltasweep.settings import Settings
from deltasweep.settings.size import EMBEDDED, SPARE_MASKS, WAVES
from deltasweep.training.optimizers import decay, descend
from deltasweep.training.own import optimizer_of
from deltasweep.training.parameters import (
    Parameters,
    each_member,
    embedded_numbers,
    layer_sizes,
    start_parameters,
    unpack,
)
from deltasweep.training.rows import Batch, DeviceRows, FoldArrays

_VALUES_PER_PASS = 2**18  # scoring many rows goes in slices of about this many activations
_MASK_STRIDE = 101  # how far the window on dropout's pool moves in a step


class Members(NamedTuple):
    """Every tensor here starts with the axes (fold, configuration, ensemble)."""

    parameters: Tensor  # one flat row, as `Parameters` lays it out
    lr: Tensor
    scale_lr_factor: Tensor
    lambda_over_m: Tensor
    momentum: Tensor
    weight_decay: Tensor
    scale_l1: Tensor  # over m, like lambda
    numbers: Tensor  # the places of the inputs that are embedded
    memory: list[Tensor]  # the optimiser's
    masks: list[Tensor]  # dropout's pool for each hidden layer: unit, mask

    def at(self, index: Any) -> "Members":
        """The members at this index of the first axes."""

        def pick(item: Any) -> Any:
            return [tensor[index] for tensor in item] if isinstance(item, list) else item[index]

        return Members(*map(pick, self))


class Forward(NamedTuple):
    """All that a forward pass keeps for the backward one."""

    layers: list[Layer]  # with the scales and the sharing multiplied in
    kept: Pass
    normed: list[deep.Normed]
    waves: periodic.Waves | None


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
        self.parameters = unpack(members.parameters, arrays, model)
        self.layers, self.norms, self.embedding, self.scales = self.parameters
        self._weights, self._skip = self.parameters.weights, model.skip
        self._numbers = members.numbers[: self.shape[0], 0, 0]
        self.embedded = EMBEDDED * self._numbers.shape[1]  # the first layer's inputs that come from the embedding
        self._has_penalty = any(each.train.l2_lambda for each in configurations)
        self._has_decay = any(each.train.weight_decay for each in configurations)
        self._direction, self._beta2 = optimizer_of(train.optimizer, members.parameters).direction, train.beta2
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
        if self.scales is not None:
            layers[0] = Layer(scales.scaled(layers[0].W, self.scales), layers[0].b)
        return layers

    def _shared_layers(self) -> list[Layer]:
        *hidden, (W, b) = self.layers
        return [*hidden, Layer(W if self._S is None else self._S @ W, b)]

    def forward(self, x: Rows, step: int) -> Forward:
        """The forward pass of training. `step` picks dropout's masks."""
        first = step * _MASK_STRIDE % SPARE_MASKS
        masks = [pool.narrow(2, first, x.shape[2]) for pool in self._masks]
        return self.through(self.plain_layers(), x, masks)

    def through(self, layers: list[Layer], x: Rows, masks: Sequence[Tensor] = ()) -> Forward:
        """Through the embedding, if there is one, and then these layers."""
        e, waves = periodic.forward(self.embedding, self._numbers_in(x)) if self.embedding else (None, None)
        inputs = x if e is None else Joined(e, x)
        return Forward(layers, *deep.forward(layers, self.norms, self._skip, inputs, self.activation, masks), waves)

    def _numbers_in(self, x: Rows) -> Tensor:
        """Shape (member, number, row). Each fold has them in other places, since its categories differ."""
        sources, _, rows = x.shape
        places = self._numbers.repeat_interleave(sources // self.shape[0], 0)
        picked = (
            x.picked(places) if isinstance(x, SparseInputs) else x.gather(1, places[..., None].expand(-1, -1, rows))
        )
        return picked.repeat_interleave(self.shape.numel() // sources, 0)

    def logits(self, x: Rows) -> Tensor:
        """z of shape (fold, configuration, ensemble, output, row), without ever holding all rows' activations."""
        layers = self.plain_layers()
        units = sum(self._sizes[1:]) + self._numbers.shape[1] * (WAVES + EMBEDDED)
        rows = max(256, _VALUES_PER_PASS // (self.shape.numel() * units))
        parts = [self.through(layers, part).kept.z for part in x.split(rows, -1)]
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
            J = J + deltas.penalty(self._weights, self._lambda_over_m).view_as(J)
        if self.scales is not None:
            J = J + scales.penalty(self.scales, self._scale_l1).view_as(J)
        return J

    def output_delta(self, z: Tensor, batch: Batch) -> Tensor:
        """d(L), times each row's share of the cost."""
        folds, groups, _, _, rows = batch.share.shape
        z_by_group = z.view(folds, groups, -1, self._sizes[-1], rows)
        return self.cost.delta(z_by_group, batch.y).mul_(batch.share).view_as(z)

    def backward(self, forward: Forward, batch: Batch) -> tuple[list[Layer], list[deep.Norm], list[Tensor]]:
        """The gradients of the pass's layers and of the norms, and each layer's delta."""
        layers, kept, normed, _ = forward
        d = self.output_delta(kept.z, batch)
        return deep.backward(layers, self.norms, self._skip, kept, normed, d, self.activation)

    def gradient(self, forward: Forward, batch: Batch) -> Tensor:
        """dJ by the flat parameters."""
        gradients, of_norms, by_layer = self.backward(forward, batch)
        of_embedding = ds = None
        if self.embedding and forward.waves:
            de = forward.layers[0].W[:, :, : self.embedded].mT @ by_layer[0]  # the other inputs need no delta
            of_embedding = periodic.backward(self.embedding, forward.waves, de)
        if self.scales is not None:
            dW, ds = scales.backward(self._shared_layers()[0].W, self.scales, gradients[0].W)
            scales.add_penalty_gradient(ds, self.scales, self._scale_l1)
            gradients[0] = Layer(dW, gradients[0].b)
        if self._S is not None:  # the layer's weights are V = S W, so dJ/dW = S^T dJ/dV
            gradients[-1] = Layer(self._S.T @ gradients[-1].W, gradients[-1].b)
        gradient = Parameters(gradients, of_norms, of_embedding, ds)
        if self._has_penalty:
            deltas.add_penalty_gradient(gradient.weights, self._weights, self._lambda_over_m)
        return gradient.flat().view_as(self.members.parameters)

    def update(self, gradient: Tensor, factor: Tensor | None) -> None:
        """One step of the optimiser, at `factor` times each member's learning rate."""
        members = self.members
        lr = members.lr if factor is None else members.lr * factor
        direction = self._direction(gradient, members.memory, members.momentum, self._beta2)
        if self._has_decay:
            decay([W for W, _ in self._weights], _by_member(lr), self._weight_decay)
        if self.scales is not None:  # they come last, and have a rate of their own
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

    parameters = start_parameters(rows.arrays, configurations).view(shape).to(rows.like)
    kept = each(lambda settings: 1 - settings.train.dropout)
    factors = rows.tensor(np.array(rows.arrays.penalty_factors)).view(-1, 1, 1, 1)
    numbers = rows.arrays.numbers if embedded_numbers(rows.arrays, first.model) else [()] * shape[0]
    members = Members(
        parameters=parameters,
        lr=each(lambda settings: settings.train.lr),
        scale_lr_factor=each(lambda settings: settings.train.scale_lr_factor),
        lambda_over_m=each(lambda settings: settings.train.l2_lambda) * factors / rows.tensor(rows.m).view(-1, 1, 1, 1),
        momentum=each(lambda settings: settings.train.momentum),
        weight_decay=each(lambda settings: settings.train.weight_decay),
        scale_l1=each(lambda settings: settings.train.scale_l1) / rows.tensor(rows.m).view(-1, 1, 1, 1),
        numbers=torch.tensor(numbers, dtype=torch.long, device=rows.like.device)[:, None, None].expand(shape),
        memory=optimizer_of(first.train.optimizer, parameters).empty_memory(parameters),
        masks=_mask_pools(rows, configurations, kept),
    )
    return Stack(members, rows.arrays, configurations)


def _mask_pools(rows: DeviceRows, configurations: Sequence[Settings], kept: Tensor) -> list[Tensor]:
    """Each step takes another window of these masks, which is much cheaper than drawing new ones."""
    if not any(settings.train.dropout for settings in configurations):
        return []
    hidden, batch_size = configurations[0].model.hidden, configurations[0].train.batch_size
    shape = (sum(hidden), min(batch_size or rows.count, rows.count) + SPARE_MASKS)
    draws = [
        np.random.default_rng([settings.seed, rows.arrays.folds[fold], 1 + place, 1]).random(shape, np.float32)
        for fold, settings, place in each_member(rows.arrays, configurations)
    ]
    uniform = rows.tensor(draws).view(*kept.shape[:3], *shape)
    masks = (uniform < kept[..., None]) / kept[..., None]
    return list(masks.split(list(hidden), 3)) if hidden else []
