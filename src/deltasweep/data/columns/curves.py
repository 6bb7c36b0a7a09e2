"""Curves of the target along time: what sines cannot follow, such as the weather, a pay day or Christmas.

A curve is a line through many knots, fitted by least squares with a penalty on each rise and fall. It uses the
target, so each training row gets its height from a curve that was fitted without that row's inner fold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from deltasweep.data.columns.base import TrainingRows
from deltasweep.data.columns.profile import MANY
from deltasweep.portable.columns.date import CYCLES, ELAPSED, Array, Curve, place_in, waves
from deltasweep.portable.times import DAY

YEAR = 365 * DAY
_PERIODS = {"weekday": 13 * DAY, "day of the month": 59 * DAY, "time of year": 0.9 * YEAR}  # that it takes to show each
_INNER_FOLDS = 10
_MOST_TARGETS = 8  # classes that get curves of their own
_STEPS = {"hour": 0.25, "day of the month": 1.0, "time of year": 1.0}  # between a cycle's knots
_MOST_KNOTS = 4096
_PENALTIES = 0.25 * 4.0 ** np.arange(10)
_CLEAR_GAIN = 2  # standard errors
_FADE = 0.03  # the share of the training period over which the last height gives way to the recent mean


class FittedCurve(NamedTuple):
    curve: Curve
    out_of_fold: Array  # by row


def cycles_shown_by(clock: Array) -> list[str]:
    """Those that the dates cover, and in which they differ."""
    cycles = [cycle for cycle in CYCLES if len(clock) and np.ptp(clock) >= _PERIODS.get(cycle, 0)]
    places = {cycle: np.unique(place_in(cycle, clock)) for cycle in cycles}
    shown = [cycle for cycle in cycles if len(places[cycle]) > 1]
    days = places.get("day of the month", np.arange(31))
    if len(days) == 1 or days.min() >= 27:  # one date a month, whose weekday means nothing
        return [cycle for cycle in shown if cycle not in ("weekday", "day of the month")]
    return shown


def curves_of(clock: Array, spans: Array, rows: TrainingRows, time_of_day: bool) -> list[FittedCurve]:
    """Of one column, whose `spans` are coded as plain numbers. Rows where it is missing take no part."""
    known = ~np.isnan(clock)
    clock, weights, targets = clock[known], rows.weights[known], rows.targets[known].T
    if len(np.unique(clock)) <= MANY:
        return []
    cycles = cycles_shown_by(clock)
    linear = np.hstack([spans[known], *(waves(cycle, clock) for cycle in cycles)])
    scales = [cycle for cycle in cycles if cycle != "weekday"]  # whose waves miss nothing
    if np.ptp(clock) < 2 * YEAR and "time of year" in scales:  # most days come once, so elapsed time has them
        scales.remove("time of year")

    # A cycle repeats, so its curve must help in a period that it has not seen.
    at_random = rows.folds(_INNER_FOLDS)[known]
    periods = np.searchsorted(np.quantile(clock, np.arange(1, _INNER_FOLDS) / _INNER_FOLDS), clock)
    fitted = []
    for target in targets[np.argsort(-targets.var(1), kind="stable")[:_MOST_TARGETS]]:
        found = fit_curves(clock, scales, linear, target, weights, at_random if time_of_day else periods)
        if not (time_of_day or rows.forward):  # the curve of elapsed time says nothing about later rows
            with_cycles = np.column_stack([linear, *(each.out_of_fold for each in found)])
            found += fit_curves(clock, [ELAPSED], with_cycles, target, weights, at_random)
        fitted += found
    return fitted


def follows_time(column: str, rows: TrainingRows) -> bool:
    """Whether a curve along the column's elapsed time predicts the target out of fold, all by itself."""
    known = rows.features[column].notna().to_numpy()
    clock, weights, folds = rows.features[column].to_numpy()[known], rows.weights[known], rows.inner_folds[known]
    if len(np.unique(clock)) < 3:
        return False
    nothing_else = np.empty((len(clock), 0))
    targets = rows.targets[known].T[:_MOST_TARGETS]
    return any(fit_curves(clock, [ELAPSED], nothing_else, target, weights, folds) for target in targets)


def fit_curves(
    clock: Array, scales: list[str], linear: Array, target: Array, weights: Array, folds: NDArray[np.intp]
) -> list[FittedCurve]:
    """Each follows what a linear model on `linear` and the earlier curves leave. One that does not help is dropped.

    Arrays of shape (fit, row) hold a fit without each inner fold, and last a fit to all rows.
    """
    folds = np.unique(folds, return_inverse=True)[1]
    if not folds.any():
        return []
    seen = weights / weights.mean() * (folds != np.arange(folds.max() + 2)[:, None])
    own = folds, np.arange(len(clock))  # for each row, the fit that has not seen it
    left = np.array([target - _linear_fit(linear, target, each) for each in seen])

    fitted = []
    for scale in scales:
        places = place_in(scale, clock)
        start, step, knots = _knots(scale, places)
        line = _Line(((places - start) / step).clip(0, knots - 1), knots, left, seen)
        heights = min(
            map(line.heights, _PENALTIES), key=lambda each: seen[-1] @ (left[own] - line.at(each, folds)) ** 2
        )
        unseen = line.at(heights, folds)
        gains = seen[-1] * (left[own] ** 2 - (left[own] - unseen) ** 2)
        if gains.sum() > _CLEAR_GAIN * np.linalg.norm(gains) and gains.sum() > 1e-6 * len(gains) * target.var():
            spread = np.sqrt(np.mean(unseen**2))
            final = _fading(heights[-1]) if scale == ELAPSED else heights[-1]
            fitted.append(FittedCurve(Curve(scale, start, step, (final / spread).round(3).tolist()), unseen / spread))
            left = left - line.at(heights, np.arange(len(seen))[:, None])
    return fitted


def _linear_fit(inputs: Array, target: Array, weights: Array) -> Array:
    x = np.column_stack([np.ones(len(inputs)), inputs])
    penalty = np.diag([1e-9] + [1.0] * inputs.shape[1])
    fit: Array = x @ np.linalg.solve((x.T * weights) @ x + penalty, (x.T * weights) @ target)
    return fit


def _knots(scale: str, places: Array) -> tuple[float, float, int]:
    """The first, the step and their number. A stray date, such as 1900-01-01, does not stretch them."""
    if scale != ELAPSED:
        return 0.0, _STEPS[scale], int(places.max() / _STEPS[scale]) + 2
    low, high = np.quantile(places, [0.25, 0.75])
    reach = 3 * (high - low) or np.inf
    near = np.unique(places[(places >= low - reach) & (places <= high + reach)])
    finest = max(np.diff(near).min(), np.ptp(near) / min(len(places), _MOST_KNOTS))
    return float(near[0]), float(finest), round(np.ptp(near) / finest) + 1


def _fading(heights: Array) -> Array:
    """The last height says little about much later rows."""
    steps = int(np.ceil(_FADE * len(heights)))
    return np.append(heights, np.linspace(heights[-1], heights[-3 * steps :].mean(), steps + 1)[1:])


class _Line:
    """A row lies between two knots, so the normal equations have three diagonals. All fits are solved as one."""

    def __init__(self, steps: Array, knots: int, target: Array, weights: Array) -> None:
        self._knot = np.minimum(steps.astype(np.intp), knots - 2)
        self._share = steps - self._knot  # of the next knot
        share, rest = self._share, 1 - self._share

        def sums(values: Array, later: int = 0) -> Array:
            return np.array([np.bincount(self._knot + later, each, knots) for each in weights * values])

        self._diagonal = sums(rest**2) + sums(share**2, 1) + 1e-6
        self._beside = sums(rest * share)
        self._wanted = sums(rest * target) + sums(share * target, 1)

    def heights(self, penalty: float) -> Array:
        """Shape (fit, knot): they minimise the squared errors + penalty * sum (height - next height)^2."""
        to_next = np.r_[np.full(self._wanted.shape[1] - 1, penalty), 0]
        bands = [(self._diagonal + to_next + to_next[::-1]).ravel(), (self._beside - to_next).ravel()]
        solved: Array = solveh_banded(bands, self._wanted.ravel(), lower=True, check_finite=False)
        return solved.reshape(self._wanted.shape)

    def at(self, heights: Array, fits: NDArray[np.intp]) -> Array:
        """Each row's height, in the given fit."""
        along: Array = (1 - self._share) * heights[fits, self._knot] + self._share * heights[fits, self._knot + 1]
        return along
