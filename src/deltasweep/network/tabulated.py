"""An activation as a table of its values, and back. With the table, a stored model needs none of its code."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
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
    return Activation(partial(_looked_up, table), partial(_slope_of_the_span, table))


def _looked_up(table: ActivationTable, z: Tensor) -> Tensor:
    return torch.as_tensor(table(z.double().numpy(force=True))).to(z)


def _slope_of_the_span(table: ActivationTable, z: Tensor) -> Tensor:
    span = np.searchsorted(table.z[1:-1], z.double().numpy(force=True))
    return torch.as_tensor((np.diff(table.a) / np.diff(table.z))[span]).to(z)
