"""Whether two models differ by more than noise, in the folds or on the same rows, and whether there is any signal."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from deltasweep.metrics.confidence import HIGH, share
from deltasweep.metrics.definitions import FEWEST_GROUPS, METRICS, BuiltInMetric, why_undefined
from deltasweep.metrics.intervals import (
    Groups,
    covariance_of_sums,
    influences_of,
    intraclass_correlation,
    smallest_count,
    too_few_groups,
)
from deltasweep.metrics.predictions import Array, Predictions, pooled
from deltasweep.metrics.terms import PaddedFolds

SIGNIFICANT = 0.05
_FEWEST_PAIRS = 20
_FEWEST_TELLING = 3  # rows that a score rests on, as the AUC does on those of the rarer class
# Folds learn from each other's rows, which about doubles the variance, and several models get a try.
_CLEAR = 3.0  # standard errors
_FEWEST_GROUPS = 20  # with fewer, their own sums say too little about the variance


def paired_p_value(ours: Sequence[float], theirs: Sequence[float], held_out_share: float) -> float:
    """Two-sided, by Nadeau and Bengio's corrected resampled t-test.

    Folds share training rows, so their scores are not independent, and the usual variance / n is too
    small. The correction adds variance x held-out rows / training rows.
    """
    differences = np.subtract(ours, theirs)
    differences = differences[np.isfinite(differences)]
    if len(differences) < 2 or np.allclose(ours, theirs, rtol=1e-7, atol=0, equal_nan=True):
        return 1.0
    variance = differences.var(ddof=1) * (1 / len(differences) + held_out_share / (1 - held_out_share))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / np.sqrt(variance))) if variance else 0.0


class StoredScore(NamedTuple):
    name: str
    value: float
    error: float  # its standard error
    degrees: int  # of freedom of that
    guess: float = np.nan  # the score of guessing, on the same rows

    def as_share(self) -> "StoredScore":
        """Of the score of guessing."""
        return self._replace(value=self.value / self.guess, error=self.error / self.guess, guess=1.0)


def unpaired_p_value(a: StoredScore, b: StoredScore) -> float:
    """Two-sided, by Student's t-test. Where the two tables share rows, it errs towards finding no difference."""
    error = np.hypot(a.error, b.error)
    if not error:
        return float(np.isclose(a.value, b.value))
    return float(2 * stdtr(a.degrees + b.degrees, -abs(a.value - b.value) / error))


class Difference(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan
    note: str = ""  # why something is missing, as a clause to follow "because"


def paired_differences(a: Predictions, b: Predictions, names: Iterable[str]) -> dict[str, Difference]:
    """The second's scores less the first's. It is a paired t-test on how far each group of rows moves the score.

    For the AUC that is DeLong's test. As in confidence.py, the variance allows for one unseen row: it is as telling as
    the most telling one seen.
    """
    a, b = (each.with_weight() for each in (a, b))
    with np.errstate(invalid="ignore", divide="ignore"):
        return {name: _difference(METRICS[name], a.seen_by(name), b.seen_by(name), len(a)) for name in names}


def _difference(metric: BuiltInMetric, a: Predictions, b: Predictions, rows: int) -> Difference:
    if not len(a):
        return Difference(np.nan, note=metric.undefined_if)
    ours, theirs = _Score.of(metric, a), _Score.of(metric, b)
    value, count = theirs.value - ours.value, min(ours.groups, theirs.groups)
    if not np.isfinite(value):
        return Difference(np.nan, note=why_undefined(metric.name, b if np.isfinite(ours.value) else a))
    if rows < _FEWEST_PAIRS:
        return Difference(value, note=f"it takes {_FEWEST_PAIRS} rows")
    if reason := too_few_groups(a, FEWEST_GROUPS):
        return Difference(value, note=reason)
    if count < _FEWEST_TELLING:
        return Difference(value, note="too few independent rows bear on it")
    influences = theirs.influences - ours.influences
    unseen = np.abs(influences).max()
    if metric.ends is share and not np.array_equal(a.outputs, b.outputs):  # the next row may be decided differently
        unseen = max(unseen, 1 / min(ours.rows, theirs.rows))
    error = float(np.sqrt(influences @ influences + unseen**2))
    if not error:
        return Difference(value, value, value, float(value == 0))
    margin = float(stdtrit(count - 1, HIGH)) * error
    return Difference(value, value - margin, value + margin, float(2 * stdtr(count - 1, -abs(value) / error)))


class _Score(NamedTuple):
    value: float
    influences: Array  # how far each group moves it
    groups: float  # that it rests on
    rows: float

    @classmethod
    def of(cls, metric: BuiltInMetric, predictions: Predictions) -> "_Score":
        padded, groups = PaddedFolds([predictions]), predictions.group_numbers()
        terms = metric.terms(padded)
        mean, known = float(terms.mean()[0]), ~np.isnan(terms.class_means()[0])
        value = float(metric.from_mean(mean))
        step = 1e-6 * mean or 1e-6  # for the slope of the score against the mean term, by finite differences
        slope = (metric.from_mean(mean + step) - value) / step
        influences = slope * np.bincount(groups, influences_of(terms, padded)[known].sum(0)) / known.sum()
        by_class = terms.sides.swapaxes(0, 1)[known]
        of_groups = sum(smallest_count(sides, groups) for sides in by_class)
        of_rows = sum(smallest_count(sides, np.arange(len(groups))) for sides in by_class)
        return cls(value, influences, of_groups, of_rows)


def has_signal(folds: Sequence[Predictions], ideal_outputs: Callable[[Predictions], np.ndarray]) -> bool:
    """Whether outputs and truth rise together within the folds. Wrongly scaled probabilities still count."""
    outputs = [_centred(ranks(fold.outputs)) * fold.row_weights()[:, None] for fold in folds]
    truths = [_centred(ideal_outputs(fold)) for fold in folds]
    products = (np.vstack(outputs) * np.vstack(truths)).sum(1)  # their sum is a covariance, and 0 without signal
    groups = pooled(folds).group_numbers()

    # Each of two estimates of the sum's variance errs on the large side, so the smaller one is taken. The first, of
    # shuffled labels, allows for the rows of a group being alike in both. The second is too large with few positives.
    spreads = np.concatenate(list(map(_spreads_if_shuffled, outputs, truths)))
    alike = _largest_correlation(np.vstack(outputs), groups) * _largest_correlation(np.vstack(truths), groups)
    variance = covariance_of_sums(spreads, groups, alike)
    if groups.max() + 1 >= _FEWEST_GROUPS:
        variance = min(variance, np.square(np.bincount(groups, products)).sum())
    return bool(products.sum() > _CLEAR * np.sqrt(variance))


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(0))


def _spreads_if_shuffled(outputs: Array, truth: Array) -> Array:
    """The standard deviation of each row's product, were it given the truth of a random row of its fold."""
    covariance = truth.T @ truth / len(truth)
    return np.asarray(np.sqrt((outputs @ covariance * outputs).sum(1).clip(0)))


def _largest_correlation(values: Array, groups: Groups) -> float:
    return max(intraclass_correlation(column, np.abs(column), groups) for column in values.T)


def ranks(values: np.ndarray) -> np.ndarray:
    """By column, from 0 to 1, so that a few large values do not drown the rest."""
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T]) / len(values)
