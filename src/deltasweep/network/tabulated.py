"""An activation as a table of its values, and back. With the table, a stored model needs none of its code."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from deltasweep.network.activations import Activation
from deltasweep.network.own import activation_of
from deltasweep.portable.networks import WRITTEN_OUT, ActivationTable

_ERROR = 1e-7  # of the straight lines between the knots, near z = 0
_NEAR = 20  # beyond this z the error may grow, or a wave would need knots without end
_HALVINGS = 24
_MOST_KNOTS = 100_000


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
    knots, values = torch.tensor(table.z), torch.tensor(table.a)
    slopes = values.diff() / knots.diff()

    def span_of(z: Tensor) -> Tensor:
        return torch.bucketize(z.contiguous(), knots[1:-1].to(z.device))

    def table_of_values(z: Tensor) -> Tensor:
        n = span_of(z).cpu()
        return values[n].to(z) + slopes[n].to(z) * (z - knots[n].to(z))

    return Activation(table_of_values, lambda z: slopes[span_of(z).cpu()])
