"""The network as an `nn.Module`, whose backward pass is the hand-written deltas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from deltasweep.network import costs, deltas
from deltasweep.network.activations import ACTIVATIONS, Activation
from deltasweep.network.deltas import Layer
from deltasweep.network.products import transposed_times
from deltasweep.settings import ModelSettings


class Network(nn.Module):
    """A classifier with `hidden` layers; with none it is one neuron. Calling it gives the logits.

    The start weights come from `seed`, or else from PyTorch's global generator.
    """

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int] = (16,),
        classes: int = 2,
        *,
        activation: str = "sigmoid",
        output: str = "sigmoid",
        cost: str = "cross_entropy",
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if inputs < 1 or classes < 2:
            raise ValueError(f"A network needs an input and two classes, not {inputs} and {classes}.")
        self.settings = ModelSettings(tuple(hidden), activation, output, cost)
        self.classes = classes
        random = np.random.default_rng(int(torch.randint(2**31, ())) if seed is None else seed)
        start = deltas.random_start([inputs, *hidden, costs.output_units(classes)], random)
        self.weights = nn.ParameterList(W[0] for W, _ in start)  # unit, input
        self.biases = nn.ParameterList(b[0, :, 0] for _, b in start)  # unit

    def forward(self, x: Tensor) -> Tensor:
        """(row, input) to logits of shape (row, output)."""
        z: Tensor = _Logits.apply(ACTIVATIONS[self.settings.activation], x, *self.weights, *self.biases)  # type: ignore[no-untyped-call]
        return z

    def probabilities(self, x: Tensor) -> Tensor:
        """(row, input) to probabilities of shape (row, class)."""
        return costs.probabilities(self(x).T, self.settings.output).T

    def cost(self, x: Tensor, labels: Tensor, l2_lambda: float = 0.0, m: int | None = None) -> Tensor:
        """J on rows labelled 0 to classes - 1. For a mini-batch, give m, the number of all training rows."""
        cost = costs.cost_for(self.settings.output, self.settings.cost, self.classes)
        y = costs.targets(labels.long().flatten(), self.classes).to(x.dtype)
        lambda_over_m = x.new_full((1, 1, 1), l2_lambda / (m or len(x)))
        J: Tensor = _Cost.apply(cost, y, lambda_over_m, self(x).T, *self.weights, *self.biases)  # type: ignore[no-untyped-call]
        return J


def _stack_of_one(parameters: Sequence[Tensor]) -> list[Layer]:
    depth = len(parameters) // 2
    return [Layer(W[None], b[None, :, None]) for W, b in zip(parameters[:depth], parameters[depth:], strict=True)]


def _unstacked(layers: Sequence[Layer]) -> list[Tensor]:
    return [W[0] for W, _ in layers] + [b[0, :, 0] for _, b in layers]


class _Logits(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activation: Activation, x: Tensor, *parameters: Tensor) -> Tensor:
        a, z = deltas.forward(_stack_of_one(parameters), x.T[None], activation)
        ctx.save_for_backward(*a, *parameters)
        ctx.activation, ctx.depth = activation, len(a)
        return z[0].T.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dz: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        (x, *hidden), layers = saved[: ctx.depth], _stack_of_one(saved[ctx.depth :])
        a = [x, *(each.clone() for each in hidden)]  # with retain_graph, they are needed again
        gradients, d = deltas.backward(layers, a, dz.T[None], ctx.activation)
        dx = transposed_times(layers[0].W, d, torch.ones_like(x))[0].T if ctx.needs_input_grad[1] else None
        return None, dx, *_unstacked(gradients)


class _Cost(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cost: costs.Cost, y: Tensor, lambda_over_m: Tensor, z: Tensor, *parameters: Tensor) -> Tensor:
        ctx.save_for_backward(y, lambda_over_m, z, *parameters)
        ctx.cost = cost
        return cost.per_row(z, y).mean() + deltas.penalty(_stack_of_one(parameters), lambda_over_m).sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dJ: Tensor) -> tuple[Tensor | None, ...]:
        y, lambda_over_m, z, *parameters = ctx.saved_tensors
        gradients = _stack_of_one([torch.zeros_like(parameter) for parameter in parameters])
        deltas.add_penalty_gradient(gradients, _stack_of_one(parameters), dJ * lambda_over_m)
        return None, None, None, dJ * ctx.cost.delta(z, y) / z.shape[1], *_unstacked(gradients)
