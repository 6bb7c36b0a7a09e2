"""The gradient check: the gradients that the loop uses, against finite differences and autograd, in float64."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.network.last_layer import LastLayer
from deltasweep.network.own import check_activation, check_cost
from deltasweep.settings import ModelSettings, Settings, TrainSettings
from deltasweep.training.own import check_optimizer
from deltasweep.training.packing import threads_within
from deltasweep.training.parameters import unpack
from deltasweep.training.rows import TRAINING, Batch, DeviceRows, FoldArrays
from deltasweep.training.stack import Stack, new_stack

TOLERANCE = 1e-5
_STEP = 1e-6
_ROWS = 32


@dataclass(frozen=True)
class GradientError:
    """Relative errors |g - reference| / (|g| + |reference|) of one layer's weights and biases together."""

    layer: int
    units: int
    inputs: int
    finite_differences: float
    autograd: float

    @property
    def worst(self) -> float:
        return max(self.finite_differences, self.autograd)


@threads_within(1)
def check_gradients(
    arrays: FoldArrays, model: ModelSettings, settings: TrainSettings, seed: int, samples: int = 16
) -> list[GradientError]:
    """Check a random start on a few rows. Finite differences take `samples` entries of each tensor."""
    random = np.random.default_rng(seed)
    stack, batch = _small_stack(arrays, model, settings, seed, random)
    parameters = stack.members.parameters
    ours = stack.gradient(stack.forward(batch.x, step=0), batch).flatten().numpy()

    leaf = parameters.clone().requires_grad_()
    with torch.enable_grad():
        (automatic,) = torch.autograd.grad(_cost(stack.with_parameters(leaf), batch), leaf)

    errors = []
    for n, tensors in enumerate(_entries_by_layer(stack)):
        every = np.concatenate(tensors)
        some = np.concatenate([random.permutation(entries)[:samples] for entries in tensors])
        slopes = np.array([_slope(stack, batch, entry) for entry in some])
        by_differences = _relative(ours[some], slopes)
        by_autograd = _relative(ours[every], automatic.flatten().numpy()[every])
        _, units, inputs = stack.layers[n].W.shape
        errors.append(GradientError(n + 1, units, inputs, by_differences, by_autograd))
    return errors


def check_own_functions(settings: Settings, last: LastLayer, targets: NDArray[Any]) -> None:
    """Refuses a wrong derivative or update rule of the user's. `targets` are one fold's of `FoldArrays`."""
    model = settings.model
    check_optimizer(settings.train.optimizer)
    check_activation(model.activation)
    some = targets[np.random.default_rng(0).permutation(len(targets))[: 4 * _ROWS]]
    check_cost(model.cost, last.cost(model), last.targets(torch.tensor(some)).T, last.units)


def _small_stack(
    arrays: FoldArrays, model: ModelSettings, train: TrainSettings, seed: int, random: np.random.Generator
) -> tuple[Stack, Batch]:
    """One float64 member on a few training rows. Biases of 0, factors of 1 or a penalty of 0 would hide a slip."""
    arrays.last_layer.check(model, train)
    some = random.permutation(np.flatnonzero(arrays.training[0] & (arrays.weights[0] > 0)))[:_ROWS]
    width = arrays.widths[0]
    few = FoldArrays(
        x=arrays.dense(0, some)[None, :, :width].astype(np.float64),
        widths=(width,),
        training=arrays.training[:1, some],
        held_out=arrays.held_out[:1, some],
        weights=arrays.weights[:1, some],
        targets=arrays.targets[:1, some],
        last_layer=arrays.last_layer,
        folds=arrays.folds[:1],
        numbers=arrays.numbers[:1],
    )
    model = replace(model, ensemble=1, init="random")
    train = replace(train, batch_size=None, patience=None, l2_lambda=train.l2_lambda or 1, scale_l1=train.scale_l1 or 1)
    configurations = [Settings(model=model, train=train, seed=seed)]
    rows = DeviceRows(few, configurations, "cpu")
    stack = new_stack(rows, configurations)
    for _, b in (*stack.layers, *stack.norms):
        b += torch.from_numpy(random.normal(0, 0.5, b.shape))
    for factor in (stack.scales, *(gain for gain, _ in stack.norms)):
        if factor is not None:
            factor *= torch.from_numpy(random.normal(0.5, 1, factor.shape))
    return stack, rows.everything(configurations, TRAINING)


def _cost(stack: Stack, batch: Batch) -> Tensor:
    """J, with dropout's masks held fixed."""
    z = stack.forward(batch.x, step=0).kept.z
    return stack.J(stack.by_fold(z), batch).sum()


def _slope(stack: Stack, batch: Batch, entry: int) -> float:
    values = stack.members.parameters.view(-1)
    start = float(values[entry])
    values[entry] = start + _STEP
    above = float(_cost(stack, batch))
    values[entry] = start - _STEP
    below = float(_cost(stack, batch))
    values[entry] = start
    return (above - below) / (2 * _STEP)


def _entries_by_layer(stack: Stack) -> list[list[np.ndarray]]:
    """Where each tensor lies in the flat parameters. The scales and the embedding count with the first layer."""
    places = torch.arange(stack.members.parameters.numel())
    layers, norms, embedding, scales = unpack(places, stack.arrays, stack.configurations[0].model)
    by_layer: list[list[Tensor | None]] = [[*layer, *norm] for layer, norm in zip_longest(layers, norms, fillvalue=())]
    by_layer[0] += [scales, *(embedding or ())]
    return [[tensor.flatten().numpy() for tensor in tensors if tensor is not None] for tensors in by_layer]


def _relative(ours: np.ndarray, reference: np.ndarray) -> float:
    # The floor keeps rounding in the differences from counting where the gradient itself vanishes.
    return float(np.linalg.norm(ours - reference) / max(float(np.linalg.norm(ours) + np.linalg.norm(reference)), 1e-3))
