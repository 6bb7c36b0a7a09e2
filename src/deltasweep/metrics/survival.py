"""Scores that allow for censoring. All but Harrell's C are scores of two classes, on rows that are made here.

At a horizon, a row's outcome is known if it had the event by then, or was followed that long. Each such row stands in
for the censored rows like it, with the inverse of its chance of being followed so far (Graf and others, 1999).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.kaplan_meier import KaplanMeier
from deltasweep.metrics.predictions import EPSILON, Array, Predictions, pooled
from deltasweep.metrics.terms import PaddedFolds, Terms
from deltasweep.portable.survival import TimeTarget


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskPredictions(Predictions):
    """`truth` is (row, 2), the time and the event. `outputs` are the risks at the target's times."""

    target: TimeTarget

    def seen_by(self, metric: str) -> Predictions:
        if metric == "c_index":
            return self
        if metric == "log_loss":
            return self._yes_or_no(np.ones(len(self)), chance_of_truth(self.target, self.outputs, self.truth))
        if metric == "brier":  # the mean over the horizons, since the weights at each have the same sum
            each = [self.at(horizon) for horizon in self.target.horizons]
            return pooled(each) if all(map(len, each)) else min(each, key=len)
        return self.at(float(metric.rpartition("_")[2]))

    def predicted(self) -> Array:
        return np.column_stack([self.risks(horizon) for horizon in self.target.horizons])

    def risks(self, horizon: float) -> Array:
        return self.outputs[:, self.target.times.index(horizon)]

    def at(self, horizon: float) -> Predictions:
        """Whether the event came by the horizon, for the rows that tell. None does, if follow-up ends before it."""
        time, event = self.truth.T
        happened = (time <= horizon) & (event == 1)
        is_known = (happened | (time >= horizon)) & (self.row_weights() > 0)
        if not (time >= horizon).any() and not happened.all():  # no row can stand in for the censored ones
            is_known[:] = False
        followed = self._censoring.before(np.minimum(time, horizon))
        return self._yes_or_no(happened, self.risks(horizon), np.where(is_known, followed, 1)).take(is_known)

    @cached_property
    def _censoring(self) -> KaplanMeier:
        return KaplanMeier.of_censoring(self.truth, self.row_weights())

    def _yes_or_no(self, truth: NDArray[Any], chance: Array, followed: Array | float = 1) -> Predictions:
        outputs = np.column_stack([1 - chance, chance])
        weights = self.row_weights() / followed
        return Predictions(truth.astype(np.intp), outputs, groups=self.group_numbers(), weights=weights)


def chance_of_truth(target: TimeTarget, risks: NDArray[Any], truth: NDArray[Any]) -> Array:
    """The chance that the risks gave to each row's fate: its event within that span, or none while it was followed.

    The spans are the same for every configuration and baseline, so one that cuts time more finely gains nothing by
    that alone. A row that outlasts the last span counts as censored there.
    """
    times, edges = np.array([0, *target.times]), np.array([0, *target.edges])
    curves = np.column_stack([np.zeros(len(risks)), risks])
    rows = np.arange(len(truth))

    def risk_by(time: Array) -> Array:
        after = np.searchsorted(times, time).clip(min=1)
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        risk: Array = (1 - share) * curves[rows, after - 1] + share * curves[rows, after]
        return risk

    time = np.minimum(truth[:, 0], edges[-1])
    happened = (truth[:, 1] == 1) & (truth[:, 0] <= edges[-1])
    span = np.searchsorted(edges, time).clip(min=1)
    within_the_span = risk_by(edges[span]) - risk_by(edges[span - 1])
    return np.maximum(np.where(happened, within_the_span, 1 - risk_by(time)), EPSILON)


def c_index(padded: PaddedFolds) -> Terms:
    """Harrell's C. For a row with the event, the share of those that outlasted it which were predicted to."""
    weights = padded.weights
    by_fold = [_pairs(fold) for fold in padded.folds]
    later, rightly_later, earlier, rightly_earlier = map(padded.side_by_side, zip(*by_fold, strict=True))

    def side_effects() -> Array:
        score = (weights * rightly_later).sum(-1, keepdims=True) / (weights * later).sum(-1, keepdims=True)
        effects: Array = rightly_earlier - score * earlier
        return effects

    shares = rightly_later / np.where(later > 0, later, 1)
    return Terms(shares, weights * later, side_effects, against=weights * earlier)


def _pairs(fold: Predictions) -> tuple[Array, Array, Array, Array]:
    """Two rows can be compared if one had the event while the other was still followed.

    For each row: the weight of its later partners, and of those that were predicted to be later; then the same of its
    earlier partners.
    """
    assert isinstance(fold, RiskPredictions)
    (time, event), weights = fold.truth.T, fold.row_weights()
    order = 2 * _ranks(time) - event  # at one time, events come before censorings
    predicted = _ranks(fold.target.time_without_event(fold.outputs))
    later, rightly_later = _beyond(order, predicted, weights)
    return later * event, rightly_later * event, *_beyond(-order, _ranks(-predicted), weights * event)


def _ranks(values: NDArray[Any]) -> NDArray[np.intp]:
    return np.unique(values, return_inverse=True)[1]


def _beyond(order: Array, ranks: NDArray[np.intp], weights: Array) -> tuple[Array, Array]:
    """For each row, the weight of those later in the order; and of those with a higher rank too, a tie being half."""
    places = _ranks(order)
    later = np.append(np.bincount(places, weights)[:0:-1].cumsum()[::-1], 0)[places]
    lower = _later_and_lower(order, ranks, weights)
    higher = _later_and_lower(order, ranks.max(initial=0) - ranks, weights)
    return later, (later + higher - lower) / 2


def _later_and_lower(order: Array, ranks: NDArray[np.intp], weights: Array) -> Array:
    """For each row, the weight of those that are later in the order and lower in rank, without trying every pair.

    Two ranks agree down to some bit, at which the lower has 0 and the higher 1. So each bit is one pass.
    """
    latest_first = np.lexsort((-ranks, -order))
    found = np.zeros(len(ranks))
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        rows = latest_first[np.argsort(ranks[latest_first] >> (bit + 1), kind="stable")]
        higher_bits, is_one = ranks[rows] >> (bit + 1), ranks[rows] >> bit & 1
        zeros_so_far = np.append(0, np.cumsum(weights[rows] * (1 - is_one)))
        before_these = zeros_so_far[np.searchsorted(higher_bits, higher_bits)]
        found[rows] += is_one * (zeros_so_far[1:] - before_these)
    return found


def curves_by_risk(predictions: RiskPredictions, count: int) -> pd.DataFrame:
    """Kaplan-Meier curves of up to this many groups of rows, from the lowest predicted risk to the highest."""
    risks = predictions.risks(predictions.target.horizons[-1])
    group_of_row = _ranks(np.searchsorted(np.quantile(risks, np.arange(1, count) / count), risks))
    curves = []
    for group in range(group_of_row.max() + 1):
        rows = predictions.take(group_of_row == group)
        curve, counted = KaplanMeier.of_events(rows.truth, rows.row_weights()), KaplanMeier.of_events(rows.truth)
        columns = {"time": curve.times, "at_risk": counted.at_risk, "without_event": curve.after(curve.times)}
        curves.append(pd.DataFrame({"risk_group": group + 1, **columns}))
    return pd.concat(curves, ignore_index=True)
