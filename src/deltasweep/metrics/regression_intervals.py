"""95% intervals for the true effects of a linear model's inputs, from a fit with no penalty that would shrink them.

The fit is Firth's, which stays finite where a level has no events. Its standard error is the larger of two: the
model's own, and the sandwich estimate over groups, which also holds where the model is wrong.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, stdtrit

from deltasweep.metrics.confidence import HIGH
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import Groups, effective_count, likeness, sums_by_group
from deltasweep.metrics.predictions import Array

MOST_WORK = 5e9  # rows x inputs²; beyond this, the fit would take minutes
TANGLED = "no interval: other columns say the same"


class Family(NamedTuple):
    """A generalised linear model, as functions of the linear predictor z. The cost of a row is cumulant(z) - y z."""

    cumulant: Callable[[Array], Array]
    mean: Callable[[Array], Array]  # the cumulant's derivative
    variance: Callable[[Array], Array]  # and the second
    skew: Callable[[Array], Any]  # the third, over the second
    is_scaled: bool = True  # whether the true variance is any multiple of that

    def intervals(
        self, x: Any, y: Any, weights: Array, groups: Groups, changes: Array
    ) -> list[tuple[float, float] | str]:
        return effect_intervals(x, y, weights, groups, changes, self)


BINOMIAL = Family(
    lambda z: np.logaddexp(0, z), expit, lambda z: expit(z) * expit(-z), lambda z: 1 - 2 * expit(z), False
)
NORMAL = Family(lambda z: z**2 / 2, lambda z: z, np.ones_like, lambda z: 0)
POISSON = Family(np.exp, np.exp, np.exp, lambda z: 1)


def effect_intervals(
    x: NDArray[Any], y: NDArray[Any], weights: Array, groups: Groups, changes: Array, family: Family
) -> list[tuple[float, float] | str]:
    """For each change of the inputs, the limits of the change in z that it brings, or the reason for none."""
    weights, groups = weights / weights.mean(), np.unique(groups, return_inverse=True)[1]
    basis, changes, is_known = independent_inputs(x, changes)
    count = effective_count(weights, groups)
    freedom = min(count - 1, len(y) - basis.shape[1])
    if freedom < FEWEST_GROUPS - 1:
        return ["no interval: too few independent rows"] * len(changes)

    coefficients = _fit(basis, y, weights, family)
    z = basis @ coefficients
    residuals, spreads = y - family.mean(z), np.sqrt(family.variance(z))
    bread = np.linalg.pinv((basis.T * weights * spreads**2) @ basis)
    if family.is_scaled:
        spreads = spreads * np.sqrt(weights @ (residuals / spreads) ** 2 / (len(y) - basis.shape[1]))

    pulls = weights[:, None] * (basis @ (bread @ changes.T))  # how far a row's residual moves each estimate
    alike, expected = likeness(residuals, spreads, groups), pulls * spreads[:, None]
    by_model = alike * (sums_by_group(expected, groups) ** 2).sum(0) + (1 - alike) * (expected**2).sum(0)
    sandwich = (sums_by_group(pulls * residuals[:, None], groups) ** 2).sum(0) * count / (count - 1)
    margins = stdtrit(freedom, HIGH) * np.sqrt(np.maximum(by_model, sandwich))
    return [
        (float(centre - margin), float(centre + margin)) if known else TANGLED
        for centre, margin, known in zip(changes @ coefficients, margins, is_known, strict=True)
    ]


def independent_inputs(x: NDArray[Any], changes: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Uncorrelated inputs that say all that x and a bias do; the changes in those; and which the rows can tell."""
    centred = x - x.mean(0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(x))
    varies = variances > 1e-10 * variances.max()
    to_basis = axes[:, varies] / np.sqrt(variances[varies])
    unseen = np.linalg.norm(changes @ axes[:, ~varies], axis=1)
    basis = np.column_stack([centred @ to_basis, np.ones(len(x))])
    changes_in_basis = np.column_stack([changes @ to_basis, np.zeros(len(changes))])
    return basis, changes_in_basis, unseen <= 1e-3 * np.linalg.norm(changes, axis=1)


def _fit(basis: Array, y: Array, weights: Array, family: Family) -> Array:
    """The likelihood times the root of the information's determinant, at its highest (Firth, 1993)."""
    if family is NORMAL:  # its information is constant, which leaves least squares
        return np.asarray(np.linalg.solve((basis.T * weights) @ basis, basis.T @ (weights * y)))

    def cost_and_gradient(coefficients: Array) -> tuple[float, Array]:
        z = basis @ coefficients
        masses = weights * family.variance(z)
        information = (basis.T * masses) @ basis + 1e-9 * np.eye(basis.shape[1])
        leverages = masses * (basis @ np.linalg.inv(information) * basis).sum(1)
        cost = weights @ (family.cumulant(z) - y * z) - np.linalg.slogdet(information)[1] / 2
        deltas = weights * (family.mean(z) - y) - leverages * family.skew(z) / 2
        return cost / len(y), basis.T @ deltas / len(y)

    start = np.zeros(basis.shape[1])
    found: Array = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-11).x
    return found
