"""Predicting a class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.baselines.base import class_shares, with_every_class
from deltasweep.baselines.boosting import class_trees
from deltasweep.baselines.linear import logistic
from deltasweep.data.targets.classification import class_weights
from deltasweep.errors import UserError
from deltasweep.metrics.calibration import calibration_curve, calibration_scores, fit_calibration
from deltasweep.metrics.decisions import choose_threshold, decision_curve, threshold_table
from deltasweep.metrics.definitions import CLASS_METRICS
from deltasweep.metrics.predictions import LOG_LOSS, Array, Predictions, apart_from, pooled
from deltasweep.metrics.regression_intervals import BINOMIAL
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.network.last_layer import ClassLayer
from deltasweep.portable.classification import Decision
from deltasweep.portable.model import Rule
from deltasweep.portable.parts import Part
from deltasweep.portable.schema import Target
from deltasweep.settings import Settings
from deltasweep.tasks.base import EffectKind, Task


class Classification(Task):
    metrics = CLASS_METRICS
    main_metrics = ("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1")
    headline_metrics = ("roc_auc", "balanced_accuracy", "log_loss")  # plain accuracy flatters a model of a rare class
    loss = "log_loss"
    row_loss = LOG_LOSS
    guess = "majority"
    own_keys = ("train.class_weight", "train.target_accuracy", "evaluate.threshold", "evaluate.calibrate")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        classes = len(target.classes)
        learners = {"logistic": logistic, "boosting": class_trees, "majority": class_shares}
        self.all_baselines = {name: partial(with_every_class, each, classes) for name, each in learners.items()}
        self.subgroup_metrics = "accuracy", "roc_auc", "log_loss"
        if classes == 2:
            calibration = "calibration_slope", "calibration_intercept"
            self.subgroup_metrics = "roc_auc", *calibration, "recall", "specificity", "accuracy", "log_loss"

    def complete(self, settings: Settings) -> Settings:
        classes = self.target.classes
        if len(classes) > 2 and settings.evaluate.threshold != 0.5:
            raise UserError(f"evaluate.threshold needs two classes, and there are {len(classes)}. See data.positive.")
        if settings.train.class_weight:
            class_weights(settings.train.class_weight, classes)
        return super().complete(settings)

    def outputs_in(self, table: pd.DataFrame) -> Array:
        return np.asarray(table.iloc[:, -self.target.width :], np.float64)

    def last_layer(self, settings: Settings) -> ClassLayer:
        return ClassLayer(tuple(self.target.classes))

    def keys_of(self, part: Part) -> dict[str, Any]:
        return {"model.output": part.networks.output} if len(self.target.classes) > 2 else {}

    def rule(self, folds: Sequence[Predictions], settings: Settings) -> tuple[Rule, list[Predictions]]:
        calibration = None
        if settings.evaluate.calibrate:
            calibration = fit_calibration(pooled(folds))
            folds = [_calibrated_by_the_others(fold, folds) for fold in folds]
        threshold = settings.evaluate.threshold
        if isinstance(threshold, str):
            threshold = choose_threshold(threshold, pooled(folds))
        rule = Decision(threshold, calibration)
        return rule, [self.under(rule, fold) for fold in folds]

    def under(self, rule: Rule, predictions: Predictions) -> Predictions:
        assert isinstance(rule, Decision)
        return replace(predictions, threshold=rule.threshold)

    def rule_metrics(self, rule: Rule) -> dict[str, float]:
        assert isinstance(rule, Decision)
        return {"threshold": rule.threshold}

    def ideal_outputs(self, predictions: Predictions) -> Array:
        return np.eye(len(self.target.classes)).take(predictions.truth, 0)

    def scorecard(self, predictions: Predictions) -> Scorecard:
        card = Scorecard.of(predictions, self.metrics)
        if len(self.target.classes) == 2:
            for name, score in calibration_scores(predictions).items():
                card.add(name, *score)
        return card

    def tables(self, predictions: Predictions) -> dict[str, pd.DataFrame]:
        classes = self.target.classes
        places = [1] if len(classes) == 2 else range(len(classes))
        curves = {classes[place]: calibration_curve(predictions, place) for place in places}
        tables = {"calibration": pd.concat(curves, names=["label"]).reset_index("label").reset_index(drop=True)}
        if len(classes) == 2:
            tables |= {"thresholds": threshold_table(predictions), "decision_curve": decision_curve(predictions)}
        return tables

    def effect_kind(self, settings: Settings) -> EffectKind | None:
        if len(self.target.classes) > 2:
            return None
        return EffectKind(
            "odds ratio", True, BINOMIAL.intervals, np.asarray, lambda _, rule: (rule.calibration or [1])[0]
        )


def _calibrated_by_the_others(fold: Predictions, folds: Sequence[Predictions]) -> Predictions:
    """So that the correction does not flatter the cross-validated scores."""
    others = apart_from(fold, folds)
    if not len(others):
        return fold
    return replace(fold, outputs=Decision(0.5, fit_calibration(others)).adjust(fold.outputs))
