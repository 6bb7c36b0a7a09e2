"""Predicting a number."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.baselines.base import mean
from deltasweep.baselines.boosting import number_trees
from deltasweep.baselines.linear import ridge
from deltasweep.data.targets.regression import fit_poisson_coding, fit_target_coding
from deltasweep.errors import UserError
from deltasweep.metrics.bands import observed_coverage, widened
from deltasweep.metrics.comparison import ranks
from deltasweep.metrics.definitions import NUMBER_METRICS
from deltasweep.metrics.predictions import SQUARED_ERROR, Array, Predictions, apart_from, pooled
from deltasweep.metrics.regression_intervals import NORMAL, POISSON
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.metrics.smoothing import smooth_band
from deltasweep.network.last_layer import NumberLayer
from deltasweep.portable.model import Model, Rule
from deltasweep.portable.parts import Part
from deltasweep.portable.regression import Band, TargetCoding
from deltasweep.portable.schema import Target
from deltasweep.settings import Settings
from deltasweep.tasks.base import EffectKind, Task


class Regression(Task):
    metrics = main_metrics = headline_metrics = NUMBER_METRICS
    subgroup_metrics = ("rmse", "mae", "r2", "coverage")
    loss = "rmse"
    row_loss = SQUARED_ERROR
    guess = "mean"
    own_keys = ("evaluate.coverage", "model.huber_c")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.all_baselines = {"ridge": ridge, "boosting": number_trees, "mean": mean}

    def complete(self, settings: Settings) -> Settings:
        if _is_poisson(settings) and settings.data.transform:
            raise UserError("model.cost=poisson learns a logarithm by itself. Leave out either it or data.transform.")
        return super().complete(settings)

    def outputs_in(self, table: pd.DataFrame) -> Array:
        return np.asarray(table[["prediction"]], np.float64)

    def last_layer(self, settings: Settings) -> NumberLayer:
        return NumberLayer()

    def target_coding(self, truth: NDArray[Any], weights: NDArray[np.float64], settings: Settings) -> TargetCoding:
        if _is_poisson(settings):
            return fit_poisson_coding(truth, weights)
        return fit_target_coding(truth, settings.data.transform, weights)

    def bounded(self, coding: TargetCoding, targets: Array) -> TargetCoding:
        """No further beyond the targets than they range, since one stray input can take a linear model anywhere."""
        ends = np.array([targets.min(), targets.max()]) + np.ptp(targets) * np.array([-1, 1])
        lowest, highest = coding.decode(ends).tolist()
        return replace(coding, lowest=lowest, highest=highest)

    def keys_of(self, part: Part) -> dict[str, Any]:
        assert isinstance(part.target_coding, TargetCoding)
        cost = "poisson" if part.networks.output == "exp" else None
        return {"data.transform": "log" if part.target_coding.log else None, "model.cost": cost}

    def coding_kept(self, stored: TargetCoding, fresh: TargetCoding) -> TargetCoding:
        """Its limits make room for the present rows."""
        limits = np.array([stored.limits, fresh.limits])
        lowest, highest = (float(end) if np.isfinite(end) else None for end in (limits.min(), limits.max()))
        return replace(stored, lowest=lowest, highest=highest)

    def rule(self, folds: Sequence[Predictions], settings: Settings) -> tuple[Rule, list[Predictions]]:
        return _band(pooled(folds) if folds else None, settings), list(folds)

    def out_of_fold(self, folds: Sequence[Predictions], settings: Settings) -> Predictions:
        """A band always covers the residuals that it was fitted to, so each fold gets that of the others."""
        return pooled([self.under(_band(apart_from(fold, folds), settings), fold) for fold in folds])

    def under(self, rule: Rule, predictions: Predictions) -> Predictions:
        assert isinstance(rule, Band)
        return replace(predictions, bounds=np.column_stack(rule.bounds(predictions.outputs[:, 0])))

    def to_deliver(self, model: Model, features: pd.DataFrame, out_of_fold: Predictions) -> Model:
        return replace(model, rule=widened(model, features, out_of_fold))

    def ideal_outputs(self, predictions: Predictions) -> Array:
        return ranks(predictions.truth[:, None])

    def scorecard(self, predictions: Predictions) -> Scorecard:
        card = Scorecard.of(predictions, self.metrics)
        if predictions.bounds is not None and np.isfinite(predictions.bounds).all():
            card.add("coverage", *observed_coverage(predictions, *predictions.bounds.T))
        return card

    def effect_kind(self, settings: Settings) -> EffectKind:
        if _is_poisson(settings):
            return EffectKind("ratio", True, POISSON.intervals, _as_counts, lambda *_: 1)
        if settings.data.transform == "log":
            return EffectKind("ratio", True, NORMAL.intervals, np.log, _target_scale)
        return EffectKind("slope", False, NORMAL.intervals, np.asarray, _target_scale)


def _is_poisson(settings: Settings) -> bool:
    return settings.model.cost == "poisson"


def _as_counts(labels: NDArray[Any]) -> Array:
    """In the unit in which their variance equals their mean. The ratios are the same in any unit."""
    return np.asarray(labels * labels.mean() / (labels.var() or 1))


def _target_scale(part: Part, _: Rule) -> float:
    assert isinstance(part.target_coding, TargetCoding)
    return part.target_coding.scale


def _band(held_out: Predictions | None, settings: Settings) -> Band:
    """After a logarithm it is fitted to the logarithms, so its width is a factor."""
    coverage, log = settings.evaluate.coverage, settings.data.transform == "log"
    if not held_out:
        return Band(coverage, [], [], log=log)
    floor = 0.0 if held_out.truth.min() >= 0 else None
    if log:
        held_out = replace(held_out, truth=np.log(held_out.truth), outputs=np.log(held_out.outputs))
    knots, half_widths = smooth_band(held_out, coverage)
    if not knots and settings.split.group:
        # A few hospitals are too few cases. Their rows' errors, each from a model that never saw them, must do.
        knots, half_widths = smooth_band(replace(held_out, groups=None), coverage)
    return Band(coverage, knots, half_widths, floor, log)
