"""Predicting the time to an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from deltasweep.metrics.predictions import LOG_LOSS, Array, Loss, Predictions
from deltasweep.metrics.regression_intervals import hazard_ratio_intervals
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.metrics.survival import RiskPredictions, chance_of_truth, curves_by_risk, excess_events
from deltasweep.network.last_layer import HazardLayer
from deltasweep.portable.model import Rule
from deltasweep.portable.parts import Part
from deltasweep.portable.survival import Periods, Risks, TimeTarget, time_text
from deltasweep.settings import Settings
from deltasweep.support.wording import count, counted, joined
from deltasweep.tasks.base import EffectKind, Task
from deltasweep.tasks.timeline import fit_periods, with_times

_ROWS_FOR_THIRDS = 45  # fewer rows are drawn as two halves
_WELL_FOLLOWED = 10  # rows at a horizon
_EVENTS_FOR_A_STEP = 50
_FEWEST_STEPS = 2


@dataclass(frozen=True)
class Survival(Task):
    target: TimeTarget

    loss = "log_loss"
    guess = "kaplan_meier"
    own_keys = ("evaluate.horizons", "encode.periods")

    @property
    def metrics(self) -> tuple[str, ...]:
        return "log_loss", "c_index", "brier", *self._at_each("brier"), *self._at_each("roc_auc")

    @property
    def main_metrics(self) -> tuple[str, ...]:
        return "log_loss", "c_index", "brier", *self._at_each("roc_auc")[-3:]

    @property
    def headline_metrics(self) -> tuple[str, ...]:
        return "c_index", self._at_each("roc_auc")[-1], "brier"

    @property
    def row_loss(self) -> Loss:
        return LOG_LOSS._replace(marks=partial(chance_of_truth, self.target))

    @property
    def all_baselines(self) -> dict[str, Baseline]:
        return {
            "proportional_hazards": Baseline("proportional hazards", proportional_hazards),
            "boosting": Baseline("boosted trees", hazard_trees),
            "kaplan_meier": Baseline("Kaplan-Meier", partial(kaplan_meier, self.target)),
        }

    def fitted_target(self, truth: NDArray[Any], settings: Settings) -> TimeTarget:
        return with_times(self.target, truth, settings.evaluate.horizons)

    def most_steps(self, truth: NDArray[Any]) -> int:
        """What a table can teach lies in its events. With few, a network would be past its best after one epoch."""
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

    def subgroup_metrics(self) -> tuple[str, ...]:
        at_the_last = (self._at_each(name)[-1] for name in ("calibration_intercept", "roc_auc", "calibration_slope"))
        return "c_index", "brier", *at_the_last, "log_loss"

    def effect_kind(self, settings: Settings) -> EffectKind:
        def in_periods(truth: NDArray[Any]) -> Array:
            return self.target_coding(truth, np.ones(len(truth)), settings).encode(truth)

        return EffectKind("hazard ratio", True, hazard_ratio_intervals, in_periods, lambda *_: 1)

    def how_good(self, card: Scorecard, rows: str) -> str:
        events = count(card.predictions.count(card.predictions.truth[:, 1] == 1), "event")
        scores = card.phrases("c_index", self._at_each("roc_auc")[-1])
        return f"On {counted(card.predictions.count(), rows)}, with {events}, {scores}."

    def cautions(self, card: Scorecard, rule: Rule) -> list[str]:
        table = self.by_horizon(card.predictions).dropna(subset="observed")
        thin = [time_text(horizon) for horizon in table["horizon"][table["followed"] < _WELL_FOLLOWED]]
        sentences = self.about_the_level(card.predictions)
        if thin:
            sentences.append(
                f"Fewer than {_WELL_FOLLOWED} of these rows are followed up to {joined(thin)}, so the scores there "
                "rest on very few."
            )
        return sentences

    def about_the_level(self, predictions: Predictions) -> list[str]:
        """At the last horizon that these rows reach. It is one test, so that chance does not get several tries."""
        return [
            f"The risks are too {'high' if last.predicted > last.high else 'low'} for these rows: by "
            f"{time_text(last.horizon)} they average {last.predicted:.1%}, and Kaplan-Meier gives "
            f"{last.observed:.1%} (95% interval: {last.low:.1%} to {last.high:.1%})."
            for last in self.by_horizon(predictions).dropna(subset="observed").tail(1).itertuples()
            if not last.low <= last.predicted <= last.high
        ]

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

    def about_settings(self, settings: Settings, rule: Rule) -> list[str]:
        return []

    def _at_each(self, metric: str) -> list[str]:
        return [f"{metric}_{time_text(horizon)}" for horizon in self.target.horizons]


def _stacked(by_horizon: dict[float, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_horizon, names=["horizon"]).reset_index("horizon").reset_index(drop=True)
