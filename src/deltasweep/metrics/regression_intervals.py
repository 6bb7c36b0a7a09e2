"""95% intervals for the true effects of a linear model's inputs, from a fit with no penalty that would shrink them.

Of classes and numbers the fit is Firth's, which stays finite where a level has no events. Of the time to an event it
is proportional hazards. The standard error is the larger of two: the model's own, and the sandwich estimate over
groups, which also holds where the model is wrong.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, stdtrit

from deltasweep.metrics.confidence import HIGH, Interval
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import Groups, effective_count, intraclass_correlation, sums_by_group
from deltasweep.metrics.predictions import Array
from deltasweep.portable.networks import LARGEST_Z

MOST_WORK = 5e9  # rows x inputs²; beyond this, the fit would take minutes
_SLIGHT_PENALTY = 0.01  # keeps a hazard ratio finite where a level has no events

Limits = list[Interval | str]  # of each effect, or the reason for none


class Family(NamedTuple):
    """A generalised linear model, as functions of the linear predictor z. The cost of a row is cumulant(z) - y z."""

    cumulant: Callable[[Array], Array]
    mean: Callable[[Array], Array]  # the cumulant's derivative
    variance: Callable[[Array], Array]  # and the second
    skew: Callable[[Array], Any]  # the third, over the second
    is_scaled: bool = True  # whether the true variance is any multiple of that

    def intervals(self, x: NDArray[Any], y: NDArray[Any], weights: Array, groups: Groups, changes: Array) -> Limits:
        """For each change of the inputs, the limits of the change in z that it brings, or the reason for none."""
        weights, groups = weights / weights.mean(), np.unique(groups, return_inverse=True)[1]
        basis, changes, is_known = _independent_inputs(x, changes)
        count = effective_count(weights, groups)
        freedom = min(count - 1, len(y) - basis.shape[1])
        if freedom < FEWEST_GROUPS - 1:
            return ["no interval: too few independent rows"] * len(changes)

        coefficients = self._fit(basis, y, weights)
        z = basis @ coefficients
        residuals, spreads = y - self.mean(z), np.sqrt(self.variance(z))
        bread = np.linalg.pinv((basis.T * weights * spreads**2) @ basis)
        if self.is_scaled:
            spreads = spreads * np.sqrt(weights @ (residuals / spreads) ** 2 / (len(y) - basis.shape[1]))

        pulls = weights[:, None] * (basis @ (bread @ changes.T))  # how far a row's residual moves each estimate
        by_model = _by_model(pulls * spreads[:, None], groups, intraclass_correlation(residuals, spreads, groups))
        sandwich = _sandwich(pulls * residuals[:, None], groups, count)
        return _limits(changes @ coefficients, [by_model, sandwich], freedom, is_known)

    def _fit(self, basis: Array, y: Array, weights: Array) -> Array:
        """The likelihood times the root of the information's determinant, at its highest (Firth, 1993)."""
        if self is NORMAL:  # its information is constant, which leaves least squares
            return np.asarray(np.linalg.solve((basis.T * weights) @ basis, basis.T @ (weights * y)))

        def cost_and_gradient(coefficients: Array) -> tuple[float, Array]:
            z = basis @ coefficients
            masses = weights * self.variance(z)
            information = (basis.T * masses) @ basis + 1e-9 * np.eye(basis.shape[1])
            leverages = masses * (basis @ np.linalg.inv(information) * basis).sum(1)
            cost = weights @ (self.cumulant(z) - y * z) - np.linalg.slogdet(information)[1] / 2
            deltas = weights * (self.mean(z) - y) - leverages * self.skew(z) / 2
            return cost / len(y), basis.T @ deltas / len(y)

        start = np.zeros(basis.shape[1])
        found: Array = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-11).x
        return found


BINOMIAL = Family(
    lambda z: np.logaddexp(0, z), expit, lambda z: expit(z) * expit(-z), lambda z: 1 - 2 * expit(z), False
)
NORMAL = Family(lambda z: z**2 / 2, lambda z: z, np.ones_like, lambda z: 0)
POISSON = Family(np.exp, np.exp, np.exp, lambda z: 1)


class ProportionalHazards:
    """A row's hazard in a period is that period's baseline hazard times the row's hazard ratio, exp(w x).

    y is a network's own target: each row's exposure in each period, and then its event in each period.
    """

    def __init__(self, x: NDArray[Any], y: Array, weights: Array) -> None:
        self.x, self.y, self.weights = x, y, weights
        self.exposure, self.events = np.hsplit(y, 2)

    def at(self, rows: NDArray[Any]) -> "ProportionalHazards":
        return ProportionalHazards(self.x[rows], self.y[rows], self.weights[rows])

    def baseline_hazards(self, ratios: Array) -> Array:
        """For each period, the one at which the rows expect as many events as they had."""
        return np.asarray(self.weights @ self.events / (self.weights * ratios @ self.exposure).clip(1e-300))

    def loss(self, w: Array, penalty: float = 0) -> tuple[float, Array]:
        """The network's cost, summed over the rows, with the best baseline hazards. Also its gradient."""
        ratios = hazard_ratios(self.x, w)
        baselines = self.baseline_hazards(ratios)
        expected, observed = ratios * (self.exposure @ baselines), self.events.sum(1)
        by_row = expected - observed * np.log(ratios) - self.events @ np.log(np.where(baselines > 0, baselines, 1))
        deltas = (self.weights * (expected - observed)).astype(self.x.dtype)
        return float(self.weights @ by_row + penalty / 2 * w @ w), deltas @ self.x + penalty * w

    def fit(self, penalty: float, start: Array) -> Array:
        found = minimize(self.loss, start, (penalty,), "L-BFGS-B", jac=True, options={"maxiter": 200, "ftol": 1e-7})
        return np.asarray(found.x)


def hazard_ratios(x: Array, w: Array) -> Array:
    """In the precision of x, since NumPy would otherwise copy all of it as float64."""
    z: Array = (x @ w.astype(x.dtype)).astype(np.float64)
    return np.asarray(np.exp(z.clip(-LARGEST_Z, LARGEST_Z)))


def hazard_ratio_intervals(x: NDArray[Any], y: Array, weights: Array, groups: Groups, changes: Array) -> Limits:
    """As `Family.intervals`, for the logs of hazard ratios. The sandwich estimate is Lin and Wei's."""
    weights, groups = weights / weights.mean(), np.unique(groups, return_inverse=True)[1]
    basis, changes, is_known = _independent_inputs(x, changes)
    x, changes = basis[:, :-1], changes[:, :-1]  # the baseline hazards stand in for the bias
    model = ProportionalHazards(x, y, weights)
    count = effective_count(weights, groups)
    freedom = min(count - 1, float(model.events.sum()))
    if freedom < FEWEST_GROUPS - 1 or model.events.sum() <= x.shape[1]:
        return ["no interval: too few independent events"] * len(changes)

    # The events that the fit expects of each row in each period, and the martingale residuals: observed less those.
    w = model.fit(_SLIGHT_PENALTY, np.zeros(x.shape[1]))
    ratios = hazard_ratios(x, w)
    expected = weights[:, None] * model.exposure * np.outer(ratios, model.baseline_hazards(ratios))
    residuals = weights[:, None] * model.events - expected
    of_row, of_period = expected.sum(1), expected.sum(0)

    # An event tells about w only as far as its row differs from the mean row at risk in that period.
    mean_at_risk = expected.T @ x / of_period.clip(1e-300)[:, None]
    information = (x.T * of_row) @ x - (mean_at_risk.T * of_period) @ mean_at_risk
    bread = np.linalg.solve(information + _SLIGHT_PENALTY * np.eye(len(w)), changes.T)

    def pulls(events: Array) -> Array:
        """How far each row would move each estimate with these events, given by row and period."""
        return np.asarray((events.sum(1)[:, None] * x - events @ mean_at_risk) @ bread)

    # By the model, a row's events are a Poisson count, whose variance is its mean.
    spreads = np.sqrt(of_row * weights).clip(1e-150)
    alike = intraclass_correlation(residuals.sum(1) / weights, spreads / weights, groups)
    by_model = _by_model(pulls(expected) * (weights / spreads)[:, None], groups, alike)
    by_information = (changes * bread.T).sum(1)
    sandwich = _sandwich(pulls(residuals), groups, count)
    return _limits(changes @ w, [by_information, by_model, sandwich], freedom, is_known)


def _by_model(spreads: Array, groups: Groups, alike: float) -> Array:
    """Each estimate's variance, from the standard deviation of each row's pull on it. Groups are this much alike."""
    return np.asarray(alike * (sums_by_group(spreads, groups) ** 2).sum(0) + (1 - alike) * (spreads**2).sum(0))


def _sandwich(pulls: Array, groups: Groups, count: float) -> Array:
    """Each estimate's variance, from how far the groups really pull it."""
    return np.asarray((sums_by_group(pulls, groups) ** 2).sum(0) * count / (count - 1))


def _limits(estimates: Array, variances: list[Array], freedom: float, is_known: NDArray[np.bool_]) -> Limits:
    margins = stdtrit(freedom, HIGH) * np.sqrt(np.max(variances, axis=0))
    return [
        (float(centre - margin), float(centre + margin)) if known else "no interval: other columns say the same"
        for centre, margin, known in zip(estimates, margins, is_known, strict=True)
    ]


def _independent_inputs(x: NDArray[Any], changes: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Uncorrelated inputs that say all that x and a bias do; the changes in those; and which the rows can tell."""
    centred = x - x.mean(0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(x))
    varies = variances > 1e-10 * variances.max()
    to_basis = axes[:, varies] / np.sqrt(variances[varies])
    unseen = np.linalg.norm(changes @ axes[:, ~varies], axis=1)
    basis = np.column_stack([centred @ to_basis, np.ones(len(x))])
    changes_in_basis = np.column_stack([changes @ to_basis, np.zeros(len(changes))])
    return basis, changes_in_basis, unseen <= 1e-3 * np.linalg.norm(changes, axis=1)
