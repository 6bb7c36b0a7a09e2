"""Scores that allow for censoring. All but Harrell's C are scores of two classes, on rows that are made here.

At a horizon, a row's outcome is known if it had the event by then, or was followed that long. Each such row stands in
for the censored rows like it, with the inverse of its chance of being followed so far (Graf and others, 1999).
Where rows enter late, it is the chance of having entered and not yet left, and only the row's last moment counts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.kaplan_meier import KaplanMeier, continues, entries
from deltasweep.metrics.predictions import EPSILON, Array, Predictions, pooled
from deltasweep.metrics.terms import PaddedFolds, Terms
from deltasweep.portable.survival import TimeTarget

_FEWEST_AT_RISK = 5
_LINKED = 0.25  # of the late rows. If fewer continue the row before them, they do so by chance.


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskPredictions(Predictions):
    """`truth` holds each row's time, event and any entry. `outputs` are the risks at the target's times."""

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

    def first_risks(self, horizon: float) -> Array:
        """A person's risk by a horizon is that of their first spell, since later values tell that they lasted."""
        return self.risks(horizon)[self._first_spells]

    def is_followed(self, horizon: float) -> NDArray[np.bool_]:
        return np.asarray((entries(self.truth) < horizon) & (self.truth[:, 0] >= horizon))

    def at(self, horizon: float) -> Predictions:
        """Whether the event came by the horizon, for the rows that tell. None does, if follow-up ends before it."""
        time, event = self.truth[:, :2].T
        weights, curve, is_followed = self.row_weights(), self._curve, self.is_followed(horizon)
        happened = (time <= horizon) & (time >= self.target.start) & (event == 1)
        is_known = (happened | is_followed) & (weights > 0)
        if not is_followed.any() and not happened.all():  # no row can stand in for the censored ones
            is_known[:] = False
        if is_followed.any() and curve.before(horizon) < 1e-9:  # the first to enter all ended before others came
            is_known[:] = False
        last = np.minimum(time, horizon)
        without_event = weights.sum() * curve.before(last)  # of which this share is followed at that moment:
        followed = np.divide(curve.at_risk_at(last), without_event, np.ones(len(self)), where=without_event > 0)
        return self._yes_or_no(happened, self.first_risks(horizon), np.where(is_known, followed, 1)).take(is_known)

    @cached_property
    def _curve(self) -> KaplanMeier:
        return KaplanMeier.of_events(self.truth, self.row_weights(), self.target.start)

    @cached_property
    def _first_spells(self) -> NDArray[np.intp]:
        """For each row, the place of its person's first. Spells follow each other in the table, or within a group."""
        rows, entry, groups = np.arange(len(self)), entries(self.truth), self.group_numbers()
        if not (entry > 0).any():
            return rows
        order, goes_on = rows, continues(self.truth)
        by_group = np.lexsort((entry, groups))
        within_groups = continues(self.truth[by_group]) & (np.diff(groups[by_group], prepend=-1) == 0)
        if within_groups.sum() > goes_on.sum():
            order, goes_on = by_group, within_groups
        if goes_on.sum() < _LINKED * (entry > 0).sum():
            return rows
        return np.asarray(order[np.maximum.accumulate(np.where(goes_on, 0, rows))][order.argsort()])

    def _yes_or_no(self, truth: NDArray[Any], chance: Array, followed: Array | float = 1) -> Predictions:
        outputs = np.column_stack([1 - chance, chance])
        weights = self.row_weights() / followed
        return Predictions(truth.astype(np.intp), outputs, groups=self.group_numbers(), weights=weights)


def chance_of_truth(target: TimeTarget, risks: NDArray[Any], truth: NDArray[Any]) -> Array:
    """The chance that the risks gave to each row's fate: its event within that span, or none while it was followed.

    The spans are the same for every configuration and baseline, so one that cuts time more finely gains nothing by
    that alone. A row that outlasts the last span counts as censored there. For a late row, the chance is given
    that it lasted until its entry.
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
    entry = entries(truth).clip(0, edges[-1])
    happened = (truth[:, 1] == 1) & (truth[:, 0] <= edges[-1]) & (truth[:, 0] >= target.start)
    span = np.searchsorted(edges, time).clip(min=1)
    within_the_span = risk_by(edges[span]) - risk_by(np.maximum(edges[span - 1], entry))
    chance = np.where(happened, within_the_span, 1 - risk_by(time)) / np.maximum(1 - risk_by(entry), EPSILON)
    return np.maximum(chance, EPSILON)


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


def _pairs(fold: Predictions) -> tuple[NDArray[Any], ...]:
    """Two rows can be compared if one had the event while the other had entered and was still followed.

    For each row: the weight of its later partners, and of those that were predicted to be later; then the same of its
    earlier partners.
    """
    assert isinstance(fold, RiskPredictions)
    (time, event), weights, entry = fold.truth[:, :2].T, fold.row_weights(), entries(fold.truth)
    # A late row stands in the order twice: as it leaves, and as it enters, which takes back the pairs before that.
    late = np.flatnonzero(entry > 0)
    rows, signs = np.append(np.arange(len(fold)), late), np.append(np.ones(len(fold)), -np.ones(len(late)))
    ends = event[rows] * (signs > 0)
    order = 2 * _ranks(np.append(time, entry[late])) - ends  # at one time, events come before censorings and entries
    predicted = _ranks(fold.target.time_without_event(fold.outputs))[rows]
    later = _beyond(order, predicted, weights[rows] * signs)
    earlier = _beyond(-order, _ranks(-predicted), weights[rows] * ends)
    pairs = [*(each * ends for each in later), *(each * signs for each in earlier)]
    return tuple(np.bincount(rows, each, len(fold)) for each in pairs)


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
    risks = predictions.first_risks(predictions.target.horizons[-1])
    group_of_row = _ranks(np.searchsorted(np.quantile(risks, np.arange(1, count) / count), risks))
    groups = [predictions.take(group_of_row == group) for group in range(group_of_row.max() + 1)]
    counts = [KaplanMeier.of_events(rows.truth) for rows in groups]
    start = max(predictions.target.start, *(well_entered(each.times, each.at_risk) for each in counts))
    curves = []
    for group, (rows, counted) in enumerate(zip(groups, counts, strict=True), 1):
        curve = KaplanMeier.of_events(rows.truth, rows.row_weights(), start)
        columns = {"time": curve.times, "at_risk": counted.at_risk, "without_event": curve.after(curve.times)}
        curves.append(pd.DataFrame({"risk_group": group, **columns}))
    return pd.concat(curves, ignore_index=True)


def well_entered(times: Array, at_risk: Array) -> float:
    """When a few rows are first at risk, or 0 if they are from the start. Before that, one event would end a curve."""
    first = int(np.argmax(at_risk >= min(_FEWEST_AT_RISK, at_risk.max())))
    return float(np.nextafter(times[first - 1], np.inf)) if first else 0.0
