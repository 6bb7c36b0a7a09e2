"""Predicting the time to an event."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.baselines.base import Baseline
from deltasweep.baselines.hazards import hazard_trees, kaplan_meier, proportional_hazards
from deltasweep.metrics.calibration import calibration_curve, calibration_scores
from deltasweep.metrics.decisions import decision_curve
from deltasweep.metrics.intervals import share_interval
from deltasweep.metrics.predictions import LOG_LOSS, Array, Predictions
from deltasweep.metrics.regression_intervals import hazard_ratio_intervals
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.metrics.survival import RiskPredictions, chance_of_truth, curves_by_risk, excess_events
from deltasweep.network.last_layer import HazardLayer
from deltasweep.portable.model import Rule
from deltasweep.portable.parts import Part
from deltasweep.portable.survival import Periods, Risks, TimeTarget, time_text
from deltasweep.settings import Settings
from deltasweep.tasks.base import EffectKind, Task
from deltasweep.tasks.timeline import fit_periods, with_times

_ROWS_FOR_THIRDS = 45  # fewer rows are drawn as two halves
_EVENTS_FOR_A_STEP = 50
_FEWEST_STEPS = 2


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
            "proportional_hazards": Baseline("proportional hazards", proportional_hazards),
            "boosting": Baseline("boosted trees", hazard_trees),
            "kaplan_meier": Baseline("Kaplan-Meier", partial(kaplan_meier, target)),
        }

    def fitted_target(self, truth: NDArray[Any], settings: Settings) -> TimeTarget:
        return with_times(self.target, truth, settings.evaluate.horizons)

    def most_steps(self, truth: NDArray[Any]) -> int:
        """A network learns from the events. With few, it would be past its best after one epoch."""
        return max(_FEWEST_STEPS, round(truth[:, 1].sum() / _EVENTS_FOR_A_STEP))

    def last_layer(self, settings: Settings) -> HazardLayer:
        return HazardLayer(settings.encode.periods)

    def target_coding(self, truth: NDArray[Any], weights: Array, settings: Settings) -> Periods:
        return fit_periods(truth, weights, settings.encode.periods, self.target.times)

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
        return replace(predictions, outputs=predictions.outputs @ mixing, target=self.target)

    def rule(self, folds: Sequence[Predictions], settings: Settings) -> tuple[Rule, list[Predictions]]:
        return Risks(), list(folds)

    def as_numbers(self, truth: NDArray[Any]) -> Array:
        return excess_events(truth)[:, None]

    def ideal_outputs(self, predictions: Predictions) -> Array:
        return np.tile(self.as_numbers(predictions.truth), self.target.width)

    def scorecard(self, predictions: Predictions) -> Scorecard:
        assert isinstance(predictions, RiskPredictions)
        card = Scorecard.of(predictions, self.metrics)
        for horizon in self.target.horizons:
            if len(known := predictions.at(horizon)):
                for name, score in calibration_scores(known).iterrows():
                    note = score["note"].replace("are of one class", "have the same outcome by then")
                    card.add(f"{name}_{time_text(horizon)}", score["value"], note or (score["low"], score["high"]))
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
            rows.append((horizon, predictions.count(predictions.truth[:, 0] >= horizon), predicted, *observed))
        return pd.DataFrame(rows, columns=["horizon", "followed", "predicted", "observed", "low", "high"])

    def effect_kind(self, settings: Settings) -> EffectKind:
        def in_periods(truth: NDArray[Any]) -> Array:
            return self.target_coding(truth, np.ones(len(truth)), settings).encode(truth)

        return EffectKind("hazard ratio", True, hazard_ratio_intervals, in_periods, lambda *_: 1)

    def prediction_in_words(self) -> tuple[str, str]:
        risk = f"risk by {time_text(self.target.horizons[-1])}"
        return risk, risk

    def about_scores(self, card: Scorecard) -> list[str]:
        return [
            "Every score allows for censoring. Harrell's C is the share of pairs in which the row with the earlier "
            "event was predicted to be the earlier. The Brier score without a time is the mean over the horizons. "
            "The ideal calibration slope is 1, and the ideal intercept 0."
        ]

    def about_costs(self, settings: Settings, validated: bool) -> list[str]:
        return ["Each network has this cost on its own periods. The log loss is taken on spans that all of them share."]


def _stacked(by_horizon: dict[float, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_horizon, names=["horizon"]).reset_index("horizon").reset_index(drop=True)
