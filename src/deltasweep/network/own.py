"""A user's own activation or cost: made safe for the deltas to call, and checked against numerical derivatives.

An activation is also turned into a table of its values, so that a stored model needs none of its code.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deltasweep.errors import UserError
from deltasweep.network.activations import ACTIVATIONS, Activation
from deltasweep.network.costs import Cost
from deltasweep.portable.networks import WRITTEN_OUT, ActivationTable
from deltasweep.settings.own import Own
from deltasweep.support.wording import as_text

_STEP = 1e-5
_TOLERANCE = 1e-4
_SHOWN = 5  # places where a derivative differs

Function = Callable[..., Tensor]

_ERROR = 1e-7  # of the straight lines between the knots, near z = 0
_NEAR = 20  # beyond this z the error may grow, or a wave would need knots without end
_HALVINGS = 24
_MOST_KNOTS = 100_000


@cache
def activation_of(name: str) -> Activation:
    """By the value of `model.activation`."""
    if not isinstance(name, Own):
        return ACTIVATIONS[name]
    theirs = name.load(Activation)
    takes = _arguments_of(theirs.slope)

    def g(z: Tensor) -> Tensor:
        return _result(name, "function", name.call(theirs.g, z), z, [z.shape])

    def slope(z: Tensor, a: Tensor) -> Tensor:
        given = name.call(theirs.slope, *({"z": z, "a": a}[each] for each in takes))
        return _result(name, "slope", given, z, [z.shape, ()]).expand_as(z).clone()  # the deltas write over it

    return Activation(g, slope)


def own_cost(name: Own, unpack: Callable[[Tensor], Sequence[Tensor]]) -> Cost:
    """The user's cost may be that of each output, or their sum. `unpack` turns the targets into its arguments."""
    theirs = _their_cost(name)

    def on(function: Function, z: Tensor, y: Tensor) -> Any:
        return name.call(function, z, *(each.expand_as(z) for each in unpack(y)))

    def per_row(z: Tensor, y: Tensor) -> Tensor:
        by_row = (*z.shape[:-2], z.shape[-1])
        cost = _result(name, "cost", on(theirs.per_row, z, y), z, [z.shape, by_row, z[..., :1, :].shape])
        return cost.sum(-2) if cost.ndim == z.ndim else cost

    def delta(z: Tensor, y: Tensor) -> Tensor:
        return _result(name, "delta", on(theirs.delta, z, y), z, [z.shape]).clone(memory_format=torch.contiguous_format)

    return Cost(per_row, delta)


@cache
def _their_cost(name: Own) -> Cost:
    return name.load(Cost)


def _arguments_of(slope: Function) -> list[str]:
    """A slope takes z and a, or only one of them, which is z unless it is called a."""
    try:
        parameters = inspect.signature(slope).parameters.values()
    except (TypeError, ValueError):  # one of PyTorch's own, such as torch.cos
        return ["z"]
    needed = [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if needed in (["a"], ["a", "z"]):
        return needed
    return ["z", "a"] if len(needed) > 1 else ["z"]


def _result(name: Own, part: str, value: Any, z: Tensor, shapes: Sequence[Sequence[int]]) -> Tensor:
    if not isinstance(value, Tensor | int | float):
        raise UserError(f"The {part} of {name} must return a tensor, not {type(value).__name__}.")
    result = torch.as_tensor(value, dtype=z.dtype, device=z.device)
    if result.shape not in shapes:
        raise UserError(
            f"The {part} of {name} must return one value for each value of z, without a mean over the rows. For z "
            f"of shape {tuple(z.shape)}, it returned the shape {tuple(result.shape)}."
        )
    return result


def check_activation(name: str) -> None:
    """Refuses a slope of the user's that is not the derivative of g."""
    if not isinstance(name, Own):
        return
    g, slope = activation_of(name)
    near, far = torch.linspace(-8, 8, 800, dtype=torch.float64), torch.linspace(-20, 20, 160, dtype=torch.float64)
    z = torch.cat([near, far]).sort().values.view(4, 6, -1)
    a = _well_behaved(name, "function", "value", g, z)
    given = _well_behaved(name, "slope", "value", slope, z, a)
    _compare(f"slope of {name}", {"z": z}, given, (a - g(z - _STEP)) / _STEP, (g(z + _STEP) - a) / _STEP)


def check_cost(name: str | None, cost: Cost, y: Tensor, units: int) -> None:
    """Refuses a delta of the user's that is not the derivative of the cost. y holds real targets, with rows last."""
    if not isinstance(name, Own):
        return
    y = y.double().expand(4, 6, *y.shape)
    z = torch.from_numpy(np.random.default_rng(0).uniform(-6, 6, (4, 6, units, y.shape[-1])))
    J = _well_behaved(name, "cost", "row", lambda z, y: cost.per_row(z, y).unsqueeze(-2), z, y)
    given = _well_behaved(name, "delta", "row", cost.delta, z, y)
    steps = _STEP * torch.eye(units, dtype=z.dtype)[:, :, None]  # each moves one output
    below = torch.stack([cost.per_row(z - step, y) for step in steps], -2)
    above = torch.stack([cost.per_row(z + step, y) for step in steps], -2)
    places = {"z": z, "y": y[..., :units, :]}
    _compare(f"delta of {name}", places, given, (J - below) / _STEP, (above - J) / _STEP)


def _well_behaved(name: Own, part: str, unit: str, function: Function, *arguments: Tensor) -> Tensor:
    """The function's result. In a stack, whatever mixed the rows would also mix folds and configurations."""
    copies = [each.clone() for each in arguments]
    result = function(*copies)
    if not all(map(torch.equal, copies, arguments)):
        raise UserError(f"The {part} of {name} changes its arguments. Use no operation that works in place.")
    if not result.isfinite().all():
        z = arguments[0][~result.isfinite().expand_as(arguments[0])]
        raise UserError(f"The {part} of {name} is not a finite number at z = {z[z.abs().argmin()]:.3g}.")
    # A function that mixes nothing gives some of the values, or some of the rows, the same results by themselves.
    some = (slice(1, 2), slice(2, 3), slice(3, 6)) if unit == "value" else (slice(1, 2), 2, slice(None), slice(1, 4))
    if not torch.allclose(function(*(each[some].clone() for each in arguments)), result[some]):
        axis = " The outputs lie along dim=-2." if unit == "row" else ""
        raise UserError(f"The {part} of {name} must treat each {unit} by itself, and without chance.{axis}")
    return result


def _compare(what: str, places: dict[str, Tensor], given: Tensor, from_below: Tensor, from_above: Tensor) -> None:
    """At a kink, such as ReLU's, anything between the slopes of its two sides is right."""
    numerical = (from_below + from_above) / 2
    allowed = (from_above - from_below).abs() / 2 + _TOLERANCE * (1 + numerical.abs())
    miss = (given - numerical).abs()
    wrong = miss > allowed
    if not wrong.any():
        return
    columns = {name: values[wrong] for name, values in (places | {"yours": given, "numerical": numerical}).items()}
    by_z = columns["z"].argsort()
    spread = by_z[[len(by_z) * (2 * n + 1) // (2 * _SHOWN) for n in range(_SHOWN)]]
    shown = {*spread.tolist(), int(miss[wrong].argmax())}
    lines = [[f"{values[n]:.4g}" for values in columns.values()] for n in by_z.tolist() if n in shown]
    raise UserError(
        f"The gradient check failed, so nothing was trained. The {what} differs from the numerical derivative at "
        f"{int(wrong.sum()):,} of {wrong.numel():,} points, with z from {columns['z'].min():.3g} to "
        f"{columns['z'].max():.3g}. The worst of them is among these:\n{as_text([list(columns), *lines], left=0)}"
    )


@cache
def table_for(name: str) -> ActivationTable | None:
    """By the value of `model.activation`. None for those that a stored model knows by name."""
    return None if name in WRITTEN_OUT else tabulated(activation_of(name).g)


@torch.no_grad()
def tabulated(g: Callable[[Tensor], Tensor]) -> ActivationTable:
    """Halves each span until a straight line fits it, so knots crowd where g bends and close in on a kink."""
    far = 2 ** torch.arange(4.25, 40, 0.25, dtype=torch.float64)
    z = torch.cat([-far.flip(0), torch.arange(-16 * 8, 16 * 8 + 1, dtype=torch.float64) / 8, far])
    z = z[g(z).isfinite()]
    for _ in range(_HALVINGS):
        a, middle = g(z), (z[:-1] + z[1:]) / 2
        exact = g(middle)
        allowed = _ERROR * (1 + exact.abs()) * (1 + (middle / _NEAR) ** 4)
        bent = ((a[:-1] + a[1:]) / 2 - exact).abs() > allowed
        if not bent.any() or len(z) + bent.sum() > _MOST_KNOTS:
            break
        z = torch.cat([z, middle[bent]]).sort().values
    return ActivationTable(z.numpy(), g(z).numpy())


def as_activation(table: ActivationTable) -> Activation:
    return Activation(partial(_looked_up, table), partial(_slope_of_the_span, table))


def _looked_up(table: ActivationTable, z: Tensor) -> Tensor:
    return torch.as_tensor(table(z.double().numpy(force=True))).to(z)


def _slope_of_the_span(table: ActivationTable, z: Tensor) -> Tensor:
    span = np.searchsorted(table.z[1:-1], z.double().numpy(force=True))
    return torch.as_tensor((np.diff(table.a) / np.diff(table.z))[span]).to(z)
