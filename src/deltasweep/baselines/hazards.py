"""Textbook models of the time to an event: the baselines, and the fit behind the intervals of hazard ratios.

All but Kaplan-Meier learn from a network's own targets, each row's exposure and event in each period.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import stdtrit

from deltasweep.baselines.base import BaselineFold, Index, number_trees
from deltasweep.baselines.linear import PENALTIES, inner_folds, lowest
from deltasweep.data.kaplan_meier import KaplanMeier
from deltasweep.metrics.confidence import HIGH
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import effective_count, likeness, sums_by_group
from deltasweep.metrics.predictions import Array
from deltasweep.metrics.regression_intervals import TANGLED, independent_inputs
from deltasweep.portable.networks import LARGEST_Z
from deltasweep.portable.survival import TimeTarget

_SLIGHT_PENALTY = 0.01  # keeps a weight finite where a level has no events


def kaplan_meier(target: TimeTarget, lesson: BaselineFold) -> Array:
    """The same risks for every row. A span with no event gets half a row's, so that its log loss is finite."""
    curve, edges = KaplanMeier.of_events(lesson.y, lesson.weights), [0, *target.edges]
    shares = -np.diff([1, *curve.after(target.edges), 0])  # the last is of the rows that outlast every span
    added = np.append(0, np.cumsum(shares == 0)) / 2 / len(lesson.y)
    risks = 1 - curve.after(target.times) + np.interp(target.times, edges, added[:-1])
    return np.tile(risks / (1 + added[-1]), (len(lesson.x_new), 1))


def proportional_hazards(lesson: BaselineFold) -> Array:
    """Each period's hazard is its own level times exp(w x), with the penalty chosen by cross-validation."""
    events = np.hsplit(lesson.y, 2)[1].sum(1)
    inner = inner_folds(replace(lesson, y=events), events, lesson.x.shape[1] + 1)
    folds = [(lesson.at(training), lesson.at(held_out)) for training, held_out in inner]
    start = np.zeros(lesson.x.shape[1])

    def losses() -> Iterator[float]:
        fits = [start] * len(folds)
        for penalty in PENALTIES:  # each fit starts from the one before
            fits = [_fit(training, penalty, w) for (training, _), w in zip(folds, fits, strict=True)]
            yield sum(_cost(w, held_out, 0)[0] for (_, held_out), w in zip(folds, fits, strict=True))

    w = _fit(lesson, PENALTIES[lowest(losses())], start)
    return np.outer(_ratios(lesson.x_new, w), _levels(lesson, _ratios(lesson.x, w)))


def hazard_trees(lesson: BaselineFold) -> Array:
    """Boosted trees for the ratio of a row's hazard to the fold's. That is a Poisson fit to events over exposure."""
    exposure, events = (each.sum(1) for each in np.hsplit(lesson.y, 2))
    rows = replace(lesson, y=events / exposure.clip(1e-12), weights=lesson.weights * exposure.clip(1e-12))
    if events.sum() < 10:  # too few to leave some out for stopping
        return np.ones((len(lesson.x_new), lesson.y.shape[1] // 2))
    ratios = number_trees(replace(rows, x_new=np.vstack([lesson.x, lesson.x_new])), "poisson")[:, 0]
    return np.outer(ratios[len(events) :], _levels(lesson, ratios[: len(events)]))


def hazard_ratio_intervals(
    x: NDArray[Any], y: Array, weights: Array, groups: Index, changes: Array
) -> list[tuple[float, float] | str]:
    """As `effect_intervals`, for the logs of hazard ratios. The sandwich estimate is Lin and Wei's."""
    weights, groups = weights / weights.mean(), np.unique(groups, return_inverse=True)[1]
    basis, changes, is_known = independent_inputs(x, changes)
    x, changes = basis[:, :-1], changes[:, :-1]  # the periods' levels stand in for the bias
    exposure, events = np.hsplit(y, 2)
    count = effective_count(weights, groups)
    freedom = min(count - 1, float(events.sum()))
    if freedom < FEWEST_GROUPS - 1 or events.sum() <= x.shape[1]:
        return ["no interval: too few independent events"] * len(changes)

    lesson = BaselineFold(x, y, weights, groups, x, 0)
    w = _fit(lesson, _SLIGHT_PENALTY, np.zeros(x.shape[1]))
    ratios = _ratios(x, w)
    expected = weights[:, None] * exposure * np.outer(ratios, _levels(lesson, ratios))  # row, period
    totals = expected.sum(0)
    means = expected.T @ x / totals.clip(1e-300)[:, None]  # of the rows at risk in each period
    information = (x.T * expected.sum(1)) @ x - (means.T * totals) @ means + _SLIGHT_PENALTY * np.eye(len(w))
    by_change = np.linalg.solve(information, changes.T)

    surprises = weights[:, None] * events - expected
    pulls = (surprises.sum(1)[:, None] * x - surprises @ means) @ by_change  # how far a row moves each estimate
    sandwich = (sums_by_group(pulls, groups) ** 2).sum(0) * count / (count - 1)

    # The same by the model, in which a row's surprise has the variance of its expected events.
    spreads = np.sqrt(expected.sum(1) * weights).clip(1e-150)
    typical_pulls = (expected.sum(1)[:, None] * x - expected @ means) @ by_change * (weights / spreads)[:, None]
    alike = likeness(surprises.sum(1) / weights, spreads / weights, groups)
    by_model = alike * (sums_by_group(typical_pulls, groups) ** 2).sum(0) + (1 - alike) * (typical_pulls**2).sum(0)
    variances = np.max([(changes * by_change.T).sum(1), by_model, sandwich], axis=0)
    margins = stdtrit(freedom, HIGH) * np.sqrt(variances)
    return [
        (float(centre - margin), float(centre + margin)) if known else TANGLED
        for centre, margin, known in zip(changes @ w, margins, is_known, strict=True)
    ]


def _fit(lesson: BaselineFold, penalty: float, start: Array) -> Array:
    found = minimize(_cost, start, (lesson, penalty), "L-BFGS-B", jac=True, options={"maxiter": 200, "ftol": 1e-7})
    return np.asarray(found.x)


def _cost(w: Array, lesson: BaselineFold, penalty: float) -> tuple[float, Array]:
    """The network's cost, summed over the rows, with each period's level at its best. Also its gradient."""
    exposure, events = np.hsplit(lesson.y, 2)
    ratios = _ratios(lesson.x, w)
    levels = _levels(lesson, ratios)
    expected, observed = ratios * (exposure @ levels), events.sum(1)
    by_row = expected - observed * np.log(ratios) - events @ np.log(np.where(levels > 0, levels, 1))
    deltas = (lesson.weights * (expected - observed)).astype(lesson.x.dtype)
    return float(lesson.weights @ by_row + penalty / 2 * w @ w), deltas @ lesson.x + penalty * w


def _ratios(x: Array, w: Array) -> Array:
    """In the precision of x, since NumPy would otherwise copy all of it as float64."""
    z: Array = (x @ w.astype(x.dtype)).astype(np.float64)
    return np.asarray(np.exp(z.clip(-LARGEST_Z, LARGEST_Z)))


def _levels(lesson: BaselineFold, ratios: Array) -> Array:
    """For each period, the level at which the rows expect as many events as they had."""
    exposure, events = np.hsplit(lesson.y, 2)
    levels: Array = lesson.weights @ events / (lesson.weights * ratios @ exposure).clip(1e-300)
    return levels
