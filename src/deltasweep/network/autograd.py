"""Joins the hand-written deltas to PyTorch's autograd and to `torch.func`.

Parameters are passed flat: every W (unit, input), then every b (unit), then any gains and shifts. Under `vmap`, every
tensor gets one more axis in front, and the deltas take those axes as the members of a stack.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from deltasweep.network import deep, deltas
from deltasweep.network.activations import Activation
from deltasweep.network.costs import Cost
from deltasweep.network.deltas import Layer

_USE_LINEAR = "For this, apply torch.nn.functional.linear to the network's weights and biases."


def logits(activation: Activation, x: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """(..., input) to (..., output)"""
    z: Tensor = _Logits.apply(activation, x, *parameters)[0]  # type: ignore[no-untyped-call]
    return z


class Wiring(NamedTuple):
    activation: Activation
    depth: int  # layers, the last one too
    skip: bool


def deep_logits(wiring: Wiring, x: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """The same with norms or skips."""
    z: Tensor = _DeepLogits.apply(wiring, x, *parameters)  # type: ignore[no-untyped-call]
    return z


def total_cost(cost: Cost, lambda_over_m: float, z: Tensor, y: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """J, from logits and targets of shape (output, row)."""
    J: Tensor = _Cost.apply(cost, lambda_over_m, z, y, *parameters)  # type: ignore[no-untyped-call]
    return J


def opaque(function: Callable[..., Any], *tensors: Tensor) -> Any:
    """Call a function on plain tensors, even under `vmap`. Differentiating the result raises an error."""
    return _Function.apply(function, *tensors)  # type: ignore[no-untyped-call]


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(function: Callable[..., Any], *tensors: Tensor) -> Any:
        with torch.autocast(tensors[0].device.type, enabled=False):
            return function(*tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        raise NotImplementedError(
            f"Network has no second derivatives, since its backward pass is written by hand. {_USE_LINEAR}"
        )

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> Any:
        raise NotImplementedError(
            "Network has no forward-mode derivatives (jvp, jacfwd, torch.func.hessian), since only its backward "
            f"pass is written. First derivatives work with grad and jacrev. {_USE_LINEAR}"
        )

    @classmethod
    def vmap(cls, info: Any, axes: tuple[Any, ...], *inputs: Any) -> tuple[Any, int]:
        batched = [_axis_first(value, axis, info.batch_size) for value, axis in zip(inputs, axes, strict=True)]
        return cls.apply(*batched), 0  # type: ignore[no-untyped-call]


class _Logits(_Function):
    """Gives the logits and, for the backward pass, each hidden layer's a and then any z that it has not overwritten."""

    @staticmethod
    def forward(activation: Activation, x: Tensor, *parameters: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        layers = _stack(parameters)
        with torch.autocast(x.device.type, enabled=False):
            kept = deltas.forward(layers, _by_column(x, len(layers[0].W)), activation)
        hidden_z = [z for z, a in kept.hidden if z is not a]
        return tuple(_by_row(each, x).clone() for each in (kept.z, *kept.a[1:], *hidden_z))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.activation, x, *parameters = inputs
        ctx.depth, hidden = len(parameters) // 2, output[1:]
        ctx.mark_non_differentiable(*hidden)
        ctx.save_for_backward(x, *hidden, *parameters)

    @staticmethod
    def backward(ctx: Any, dz: Tensor, *_: Tensor) -> Any:  # type: ignore[override]
        return None, *opaque(partial(_gradients, ctx.activation, ctx.depth), dz, *ctx.saved_tensors)


def _gradients(activation: Activation, depth: int, dz: Tensor, *saved: Tensor) -> tuple[Tensor, ...]:
    """dJ/dx, and the gradient of each parameter."""
    (x, *hidden), parameters = saved[: -2 * depth], saved[-2 * depth :]
    layers = _stack(parameters)
    members = len(layers[0].W)
    # The deltas overwrite each hidden a, which a second backward pass would need, so they get copies. Copies made
    # from dz also have its batch axis under `is_grads_batched`.
    copies = [dz.new_zeros(each.shape).add_(each) for each in hidden]
    columns = [_by_column(each, members) for each in (x, *copies)]
    a, hidden_z = columns[:depth], columns[depth:] or columns[1:]
    d = _by_column(dz, members)
    kept = deltas.Pass(a, list(zip(hidden_z, a[1:], strict=True)), torch.empty(0))  # the logits are not read
    gradients, (first_delta, *_) = deltas.backward(layers, kept, d, activation)
    dx = torch.bmm(layers[0].W.mT, first_delta)
    return _by_row(dx, x), *_unstack(gradients, parameters)


class _DeepLogits(_Function):
    """Its backward pass repeats the forward one, in place of keeping each layer's five tensors."""

    @staticmethod
    def forward(wiring: Wiring, x: Tensor, *parameters: Tensor) -> Tensor:  # type: ignore[override]
        with torch.autocast(x.device.type, enabled=False):
            return _by_row(_deep_pass(wiring, x, parameters)[2].z, x).clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.wiring, *tensors = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, dz: Tensor) -> Any:  # type: ignore[override]
        return None, *opaque(partial(_deep_gradients, ctx.wiring), dz, *ctx.saved_tensors)


def _deep_pass(
    wiring: Wiring, x: Tensor, parameters: Sequence[Tensor]
) -> tuple[list[Layer], list[deep.Norm], deltas.Pass, list[deep.Normed]]:
    layers = _stack(parameters[: 2 * wiring.depth])
    columns = [_members(each.unsqueeze(-1)) for each in parameters[2 * wiring.depth :]]
    norms = list(map(deep.Norm, columns, columns[len(columns) // 2 :]))
    return layers, norms, *deep.forward(layers, norms, wiring.skip, _by_column(x, len(layers[0].W)), wiring.activation)


def _deep_gradients(wiring: Wiring, dz: Tensor, x: Tensor, *parameters: Tensor) -> tuple[Tensor, ...]:
    layers, norms, kept, normed = _deep_pass(wiring, x, parameters)
    d = _by_column(dz, len(layers[0].W))
    gradients, of_norms, by_layer = deep.backward(layers, norms, wiring.skip, kept, normed, d, wiring.activation)
    dx, first = torch.bmm(layers[0].W.mT, by_layer[0]), 2 * wiring.depth
    return _by_row(dx, x), *_unstack(gradients, parameters[:first]), *_unstack(of_norms, parameters[first:])


class _Cost(_Function):
    @staticmethod
    def forward(cost: Cost, lambda_over_m: float, z: Tensor, y: Tensor, *parameters: Tensor) -> Tensor:  # type: ignore[override]
        layers = _stack(parameters)
        J = cost.per_row(_members(z), _members(y)).mean(-1)
        R = deltas.penalty(layers, z.new_full((len(J), 1, 1), lambda_over_m))
        return (J + R.flatten()).reshape(z.shape[:-2]).clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.cost, ctx.lambda_over_m, *tensors = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, dJ: Tensor) -> Any:  # type: ignore[override]
        dz, *gradients = opaque(partial(_cost_gradients, ctx.cost, ctx.lambda_over_m), dJ, *ctx.saved_tensors)
        return None, None, dz, None, *gradients


def _cost_gradients(
    cost: Cost, lambda_over_m: float, dJ: Tensor, z: Tensor, y: Tensor, *parameters: Tensor
) -> tuple[Tensor, ...]:
    """dJ/dz, and the penalty's gradient for each parameter."""
    dJ = dJ.reshape(-1, 1, 1)
    dz = dJ * cost.delta(_members(z), _members(y)) / z.shape[-1]
    gradients = _stack([dJ.new_zeros(parameter.shape) for parameter in parameters])
    deltas.add_penalty_gradient(gradients, _stack(parameters), dJ * lambda_over_m)
    return dz.reshape(z.shape), *_unstack(gradients, parameters)


def _axis_first(value: Any, axis: Any, size: int) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)


def _members(matrices: Tensor) -> Tensor:
    """Any axes in front of the last two, or none, as one."""
    return matrices.reshape(-1, *matrices.shape[-2:])


def _stack(parameters: Sequence[Tensor]) -> list[Layer]:
    depth = len(parameters) // 2
    weights, biases = parameters[:depth], parameters[depth:]
    return [Layer(_members(W), _members(b.unsqueeze(-1))) for W, b in zip(weights, biases, strict=True)]


def _unstack(pairs: Sequence[Layer | deep.Norm], like: Sequence[Tensor]) -> list[Tensor]:
    flat = [first for first, _ in pairs] + [second for _, second in pairs]
    return [tensor.reshape(parameter.shape) for tensor, parameter in zip(flat, like, strict=True)]


def _by_column(a: Tensor, members: int) -> Tensor:
    """PyTorch's (..., unit) as the deltas' (member, unit, row)."""
    return a.reshape(members, -1, a.shape[-1]).transpose(1, 2)


def _by_row(a: Tensor, x: Tensor) -> Tensor:
    """The deltas' (member, unit, row) as (..., unit), with the leading axes of x."""
    return a.transpose(1, 2).reshape(*x.shape[:-1], a.shape[1])
