"""Predicting the time to an event, and how time is cut into periods, horizons and spans."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.baselines.hazards import hazard_trees, kaplan_meier, proportional_hazards
from deltasweep.data.kaplan_meier import KaplanMeier, entries
from deltasweep.errors import UserError
from deltasweep.metrics.calibration import calibration_curve, calibration_scores
from deltasweep.metrics.decisions import decision_curve
from deltasweep.metrics.intervals import share_interval
from deltasweep.metrics.predictions import EPSILON, LOG_LOSS, Array, Predictions
from deltasweep.metrics.regression_intervals import hazard_ratio_intervals
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.metrics.survival import RiskPredictions, chance_of_truth, curves_by_risk
from deltasweep.network.last_layer import HazardLayer
from deltasweep.portable.model import Rule
from deltasweep.portable.parts import Part
from deltasweep.portable.survival import Periods, Risks, TimeTarget, time_text
from deltasweep.settings import Settings
from deltasweep.tasks.base import EffectKind, Task

_ROWS_FOR_THIRDS = 45  # fewer rows are drawn as two halves
_EVENTS_FOR_A_STEP = 50
_FEWEST_STEPS = 2
_FEWEST_FOLLOWED = 5  # training rows, at the longest horizon and at the start
_EARLY = 0.05  # of the longest follow-up. If rows enter by then, the first period's hazard holds from time 0.
_EVENTS_IN_A_PERIOD = 5  # at least
_EVENTS_IN_A_SPAN = 10
_MOST_SPANS = 10
_CURVE_STEPS = 12  # up to the last horizon
_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


class Survival(Task):
    target: TimeTarget

    loss = "log_loss"
    guess = "kaplan_meier"
    own_keys = ("evaluate.horizons", "encode.periods")

    def __init__(self, target: TimeTarget) -> None:
        super().__init__(target)
        horizons = list(map(time_text, target.horizons))  # none until the target is fitted
        briers, aucs = ([f"{name}_{horizon}" for horizon in horizons] for name in ("brier", "roc_auc"))
        self.metrics = "log_loss", "c_index", "brier", *briers, *aucs
        self.main_metrics = "log_loss", "c_index", "brier", *aucs[-3:]
        self.headline_metrics = "c_index", *aucs[-1:], "brier"
        by_horizon = "calibration_intercept", "roc_auc", "calibration_slope"
        at_the_last = [f"{name}_{horizon}" for horizon in horizons[-1:] for name in by_horizon]
        self.subgroup_metrics = "c_index", "brier", *at_the_last, "log_loss"
        self.row_loss = LOG_LOSS._replace(marks=partial(chance_of_truth, target))
        self.all_baselines = {
            "proportional_hazards": proportional_hazards,
            "boosting": hazard_trees,
            "kaplan_meier": partial(kaplan_meier, target),
        }

    @property
    def scorecard_metrics(self) -> tuple[str, ...]:
        horizons = map(time_text, self.target.horizons)
        return *self.metrics, *(f"calibration_{name}_{at}" for at in horizons for name in ("slope", "intercept"))

    def fitted_target(self, truth: NDArray[Any], settings: Settings) -> TimeTarget:
        return with_times(self.target, truth, settings.evaluate.horizons)

    def most_steps(self, truth: NDArray[Any]) -> int:
        """A network learns from the events. With few, it would be past its best after one epoch."""
        return max(_FEWEST_STEPS, round(truth[:, 1].sum() / _EVENTS_FOR_A_STEP))

    def last_layer(self, settings: Settings) -> HazardLayer:
        return HazardLayer(settings.encode.periods)

    def target_coding(self, truth: NDArray[Any], weights: Array, settings: Settings) -> Periods:
        return fit_periods(truth, weights, settings.encode.periods, self.target.times, self.target.start)

    def keys_of(self, part: Part) -> dict[str, Any]:
        return {"encode.periods": part.networks.layers[-1][0].shape[1], "evaluate.horizons": [*self.target.horizons]}

    def coding_kept(self, stored: Periods, fresh: Periods) -> Periods:
        return replace(stored, times=fresh.times)

    def predictions(self, *arrays: Any, **named: Any) -> RiskPredictions:
        return RiskPredictions(*arrays, **named, target=self.target)

    def adopt(self, predictions: Predictions) -> RiskPredictions | None:
        """Its curves of risk are read at this target's times, if they reach that far."""
        assert isinstance(predictions, RiskPredictions)
        ours, theirs = self.target.times, [0, *predictions.target.times]
        if ours[-1] > theirs[-1]:
            return None
        mixing = np.array([np.interp(ours, theirs, one_time) for one_time in np.eye(len(theirs))[1:]])
        risks = predictions.outputs @ mixing
        if self.target.start:  # which is then the first of the times
            risks = (risks - risks[:, :1]) / (1 - risks[:, :1]).clip(min=EPSILON)
        return replace(predictions, outputs=risks, target=self.target)

    def rule(self, folds: Sequence[Predictions], settings: Settings) -> tuple[Rule, list[Predictions]]:
        return Risks(), list(folds)

    def ideal_outputs(self, predictions: Predictions) -> Array:
        return np.tile(self.as_numbers(predictions.truth), self.target.width)

    def scorecard(self, predictions: Predictions) -> Scorecard:
        assert isinstance(predictions, RiskPredictions)
        card = Scorecard.of(predictions, self.metrics)
        for horizon in self.target.horizons:
            if len(known := predictions.at(horizon)):
                for name, score in calibration_scores(known, "all rows have the same outcome by then").items():
                    card.add(f"{name}_{time_text(horizon)}", *score)
        return card

    def tables(self, predictions: Predictions) -> dict[str, pd.DataFrame]:
        assert isinstance(predictions, RiskPredictions)
        tables = {
            "horizons": self.by_horizon(predictions),
            "kaplan_meier": curves_by_risk(predictions, 3 if len(predictions) >= _ROWS_FOR_THIRDS else 2),
        }
        known = {horizon: rows for horizon in self.target.horizons if len(rows := predictions.at(horizon))}
        if known:
            tables["calibration"] = _stacked({horizon: calibration_curve(rows) for horizon, rows in known.items()})
            tables["decision_curve"] = _stacked({horizon: decision_curve(rows) for horizon, rows in known.items()})
        return tables

    def by_horizon(self, predictions: Predictions) -> pd.DataFrame:
        """The rows still followed, the mean predicted risk, and Kaplan-Meier's with its 95% interval."""
        assert isinstance(predictions, RiskPredictions)
        rows = []
        for horizon in predictions.target.horizons:
            known = predictions.at(horizon)
            observed = [np.nan] * 3
            if len(known):
                observed = [np.average(known.truth, weights=known.weights), *share_interval(known.truth, known)]
            predicted = np.average(predictions.risks(horizon), weights=predictions.row_weights())
            if len(known) and (entries(predictions.truth) > 0).any():  # late rows are those that lasted: no fair sample
                predicted = np.average(known.predicted(), weights=known.weights)
            rows.append((horizon, predictions.count(predictions.is_followed(horizon)), predicted, *observed))
        return pd.DataFrame(rows, columns=["horizon", "followed", "predicted", "observed", "low", "high"])

    def effect_kind(self, settings: Settings) -> EffectKind:
        def in_periods(truth: NDArray[Any]) -> Array:
            return self.target_coding(truth, np.ones(len(truth)), settings).encode(truth)

        return EffectKind("hazard ratio", True, hazard_ratio_intervals, in_periods, lambda *_: 1)


def _stacked(by_horizon: dict[float, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_horizon, names=["horizon"]).reset_index("horizon").reset_index(drop=True)


def fit_periods(
    labels: NDArray[Any], weights: NDArray[Any], count: int, times: Sequence[float], start: float = 0.0
) -> Periods:
    """One fold's, cut at quantiles of the event times.

    Few events or many ties make fewer periods, and the rest stay empty.
    """
    resolution = float(min(np.diff(np.union1d(0, labels[:, 0])), default=1))
    event_times = np.maximum(labels[labels[:, 1] == 1, 0], resolution / 2)
    event_times = event_times[event_times > start] if event_times.max() > start else np.array([start + resolution])
    ends = _quantiles(event_times, min(count, len(event_times) // _EVENTS_IN_A_PERIOD))
    in_plain_time = Periods([start] * (1 + count - len(ends)) + ends, [1.0] * count, list(times), resolution)
    exposure, events = np.split(weights @ in_plain_time.encode(labels), 2)
    return replace(in_plain_time, rates=np.divide(events, exposure, np.zeros(count), where=events > 0).tolist())


def with_times(target: TimeTarget, labels: NDArray[Any], asked: Sequence[float]) -> TimeTarget:
    """With the horizons and spans that all configurations share. `labels` are those of the training rows."""
    time, event = labels[:, :2].T
    curve = KaplanMeier.of_events(labels)
    longest = float(curve.times[curve.at_risk >= min(_FEWEST_FOLLOWED, len(time))].max(initial=0))
    start = target.start if target.times else _start(labels, longest)  # a stored network's periods stay
    event_times = time[(event == 1) & (time >= start) & (time <= longest)]
    if not longest or not len(event_times):
        raise UserError(
            f"Fewer than {_FEWEST_FOLLOWED} training rows are followed beyond the first event, so no risk can be "
            f"estimated. Check that {target.column!r} is the length of follow-up."
        )
    horizons = sorted(set(map(float, asked))) or _round_horizons(time, event_times, start, longest)
    if horizons[0] <= start:
        raise UserError(
            f"evaluate.horizons has {time_text(horizons[0])}, but too few training rows enter before "
            f"{time_text(start)}, so risks are counted from then. Choose later horizons."
        )
    if horizons[-1] > longest:
        raise UserError(
            f"evaluate.horizons has {time_text(horizons[-1])}, but fewer than {_FEWEST_FOLLOWED} training rows are "
            f"followed that long. The longest horizon that {target.column!r} supports is {time_text(longest)}."
        )
    spans = min(_MOST_SPANS, len(event_times) // _EVENTS_IN_A_SPAN)
    edges = [edge for edge in _quantiles(event_times, spans) if edge > start] or [longest]
    steps = np.linspace(start, horizons[-1], _CURVE_STEPS + 1)[:-1].tolist()
    times = sorted({*horizons, *edges, *steps} - {0})
    return replace(target, start=start, horizons=tuple(horizons), edges=tuple(edges), times=tuple(times))


def _start(labels: NDArray[Any], longest: float) -> float:
    """Of the time before the first few rows enter, such as the ages below 50, nothing is known."""
    entered = float(np.sort(entries(labels))[:_FEWEST_FOLLOWED][-1])
    return float(f"{entered:.12g}") if entered > _EARLY * longest else 0.0


def _quantiles(times: NDArray[np.float64], parts: int) -> list[float]:
    """The last time of each of these equal parts, each once."""
    ends: list[float] = np.unique(np.quantile(times, np.linspace(1, 0, max(parts, 1), False), method="lower")).tolist()
    return ends


def _round_horizons(
    times: NDArray[np.float64], event_times: NDArray[np.float64], start: float, longest: float
) -> list[float]:
    """Up to three, evenly spaced, as far as a fifth of the rows are followed and events still occur."""
    well_followed = min(np.quantile(times, 0.8), event_times.max())
    length = float(max(well_followed, np.median(event_times))) - start or longest
    unit = 10.0 ** math.floor(math.log10(length / 3))
    step = max(unit * size for size in _ROUND if unit * size <= length / 3 * (1 + 1e-9))
    if not (times % 1).any():
        step = max(math.floor(step), 1)
    multiples = [float(f"{(start // step + n) * step:.12g}") for n in (1, 2, 3)]
    horizons = [horizon for horizon in multiples if start < horizon <= longest] or [longest]
    return [horizon for horizon in horizons if horizon >= np.quantile(event_times, 0.05)] or horizons[-1:]
