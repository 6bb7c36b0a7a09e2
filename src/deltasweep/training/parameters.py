"""A member's parameters as one flat row: where each tensor lies in it, and how it starts."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from deltasweep.network import deltas, periodic
from deltasweep.network.deep import Norm
from deltasweep.network.deltas import Layer
from deltasweep.network.last_layer import OUTPUTS
from deltasweep.network.periodic import Embedding
from deltasweep.portable.networks import Networks
from deltasweep.settings import ModelSettings, Settings
from deltasweep.settings.size import EMBEDDED, WAVES
from deltasweep.training.rows import FoldArrays


class Parameters(NamedTuple):
    """Or their gradients, in the order of the flat row. Each tensor has the members on its first axis."""

    layers: list[Layer]
    norms: list[Norm]
    embedding: Embedding | None
    scales: Tensor | None  # member, 1, input

    def flat(self) -> Tensor:
        tensors = [tensor for pair in (*self.layers, *self.norms) for tensor in pair]
        tensors += self.embedding or ()
        if self.scales is not None:
            tensors.append(self.scales)
        return torch.cat([tensor.flatten(1) for tensor in tensors], 1)

    @property
    def weights(self) -> list[Layer]:
        """Those whose W the penalty and the decay shrink: the layers, and an embedding's mix."""
        if not self.embedding:
            return self.layers
        return [*self.layers, Layer(self.embedding.mix.flatten(1, 2), self.embedding.phases)]


def embedded_numbers(arrays: FoldArrays, model: ModelSettings) -> int:
    return len(arrays.numbers[0]) if model.frequency_scale and arrays.numbers else 0


def layer_sizes(arrays: FoldArrays, model: ModelSettings) -> list[int]:
    """The first layer takes the embedded inputs, and then the rows' own."""
    return [EMBEDDED * embedded_numbers(arrays, model) + arrays.x.shape[2], *model.hidden, arrays.last_layer.units]


def unpack(flat: Tensor, arrays: FoldArrays, model: ModelSettings) -> Parameters:
    """Views of flat parameters, with one axis for all members."""
    rest = flat.view(-1, flat.shape[-1])

    def take(*shape: int) -> Tensor:
        nonlocal rest
        taken, rest = rest.tensor_split([math.prod(shape)], 1)
        return torch.unflatten(taken, 1, shape)

    sizes, numbers = layer_sizes(arrays, model), embedded_numbers(arrays, model)
    layers = [Layer(take(units, inputs), take(units, 1)) for inputs, units in pairwise(sizes)]
    norms = [Norm(take(units, 1), take(units, 1)) for units in model.normed]
    embedding = None
    if numbers:
        embedding = Embedding(take(numbers, WAVES, 1), take(numbers, WAVES, 1), take(numbers, EMBEDDED, WAVES))
    return Parameters(layers, norms, embedding, take(1, sizes[0]) if model.scales else None)


def each_member(arrays: FoldArrays, configurations: Sequence[Settings]) -> list[tuple[int, Settings, int]]:
    """Each member's slice of the arrays, its settings and its place in the ensemble."""
    return [
        (fold, settings, place)
        for fold in range(len(arrays.folds))
        for settings in configurations
        for place in range(settings.model.ensemble)
    ]


def start_parameters(arrays: FoldArrays, configurations: Sequence[Settings]) -> Tensor:
    @cache
    def member(fold: int, seed: int, model: ModelSettings, place: int) -> Tensor:
        if arrays.start:
            layers, norms, embedding, _ = _stored(arrays.start, place)
        else:
            random = np.random.default_rng([seed, arrays.folds[fold], 1 + place])
            layers, norms, embedding, _ = _drawn(arrays, fold, model, random)
        if (S := arrays.last_layer.sharing(model)) is not None:
            V = layers[-1].W if arrays.start else layers[-1].W[:, :1].expand_as(layers[-1].W)  # else all start alike
            layers[-1] = Layer((S.pinverse() @ V.double()).float(), layers[-1].b)  # the W for which S W is V
        W, b = layers[0]
        padding = 0, arrays.x.shape[2] - arrays.widths[fold]  # a padded input is 0, so its weight of 0 never moves
        layers[0] = Layer(pad(W, padding), b)
        scales = pad(torch.ones(1, 1, W.shape[2]), padding) if model.scales else None
        return Parameters(layers, norms, embedding, scales).flat()

    members = each_member(arrays, configurations)
    return torch.cat([member(fold, settings.seed, settings.model, place) for fold, settings, place in members])


def _drawn(arrays: FoldArrays, fold: int, model: ModelSettings, random: np.random.Generator) -> Parameters:
    numbers = embedded_numbers(arrays, model)
    layers = deltas.random_start([EMBEDDED * numbers + arrays.widths[fold], *layer_sizes(arrays, model)[1:]], random)
    layers[-1].W.mul_(OUTPUTS[arrays.last_layer.output(model)].start)
    if model.init == "prior":
        layers = _at_the_prior(layers, arrays, fold, model)
    elif model.init == "zeros":
        layers = [Layer(torch.zeros_like(W), b) for W, b in layers]
    norms = [Norm(torch.ones(1, units, 1), torch.zeros(1, units, 1)) for units in model.normed]
    embedding = periodic.random_start(numbers, model.frequency_scale or 0, random) if numbers else None
    return Parameters(layers, norms, embedding, None)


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


def _stored(networks: Networks, place: int) -> Parameters:
    def own(array: Any) -> Tensor:
        return torch.tensor(array[place : place + 1])

    stored = networks.embedding
    return Parameters(
        [Layer(own(W), own(b)) for W, b in networks.layers],
        [Norm(own(gain), own(shift)) for gain, shift in networks.norms],
        Embedding(own(stored.frequencies), own(stored.phases), own(stored.mix)) if stored else None,
        None,
    )
