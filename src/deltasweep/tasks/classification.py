"""Predicting a class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.baselines import class_trees
from deltasweep.baselines.base import Baseline, Learner, class_shares, on_present_classes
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
from deltasweep.portable.networks import decide
from deltasweep.portable.parts import Part
from deltasweep.settings import Settings
from deltasweep.support.wording import count, counted, listing
from deltasweep.tasks.base import EffectKind, Task

_UNEVEN = 0.5  # a class is rare if it has less than this part of an even share of the rows


class Classification(Task):
    metrics = CLASS_METRICS
    main_metrics = ("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1")
    headline_metrics = ("roc_auc", "balanced_accuracy", "log_loss")  # plain accuracy flatters a model of a rare class
    loss = "log_loss"
    row_loss = LOG_LOSS
    guess = "majority"
    own_keys = ("train.class_weight", "train.target_accuracy", "evaluate.threshold", "evaluate.calibrate")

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

    @property
    def all_baselines(self) -> dict[str, Baseline]:
        def on(learner: Learner) -> Learner:
            return partial(on_present_classes, learner, len(self.target.classes))

        return {
            "logistic": Baseline("logistic regression", on(logistic)),
            "boosting": Baseline("boosted trees", on(class_trees)),
            "majority": Baseline("the majority class", on(class_shares), "majority class"),
        }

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

    def as_numbers(self, truth: NDArray[Any]) -> Array:
        """1 for the row's class. Of two classes, the second says all."""
        classes = len(self.target.classes)
        one_hot = np.eye(classes).take(truth, 0)
        return one_hot[:, 1:] if classes == 2 else one_hot

    def ideal_outputs(self, predictions: Predictions) -> Array:
        return np.eye(len(self.target.classes)).take(predictions.truth, 0)

    def scorecard(self, predictions: Predictions) -> Scorecard:
        card = Scorecard.of(predictions, self.metrics)
        if len(self.target.classes) == 2:
            for name, score in calibration_scores(predictions).iterrows():
                card.add(name, score["value"], score["note"] or (score["low"], score["high"]))
        return card

    def tables(self, predictions: Predictions) -> dict[str, pd.DataFrame]:
        classes = self.target.classes
        places = [1] if len(classes) == 2 else range(len(classes))
        curves = {classes[place]: calibration_curve(predictions, place) for place in places}
        tables = {"calibration": pd.concat(curves, names=["label"]).reset_index("label").reset_index(drop=True)}
        if len(classes) == 2:
            tables |= {"thresholds": threshold_table(predictions), "decision_curve": decision_curve(predictions)}
        return tables

    def subgroup_metrics(self) -> tuple[str, ...]:
        if len(self.target.classes) > 2:
            return "accuracy", "roc_auc", "log_loss"
        return "roc_auc", "calibration_slope", "calibration_intercept", "recall", "specificity", "accuracy", "log_loss"

    def effect_kind(self, settings: Settings) -> EffectKind | None:
        if len(self.target.classes) > 2:
            return None
        return EffectKind(
            "odds ratio", True, BINOMIAL.intervals, np.asarray, lambda _, rule: (rule.calibration or [1])[0]
        )

    def how_good(self, card: Scorecard, rows: str) -> str:
        sizes = np.bincount(card.predictions.truth, minlength=len(self.target.classes)) // card.predictions.repeats
        start = f"On {counted(sizes.sum(), rows)}"
        if np.count_nonzero(sizes) == 1:
            return f"{start}, all of one class, {card.phrases('accuracy')}."
        if sizes.min() >= _UNEVEN * sizes.mean():
            return f"{start}, {card.phrases('accuracy', 'roc_auc')}."
        if len(sizes) > 2:
            return f"{start}, in classes of very unequal size, {card.phrases('roc_auc', 'balanced_accuracy')}."
        rare, names = (
            ("positive", ("recall", "precision")) if sizes[1] < sizes[0] else ("negative", ("specificity", "npv"))
        )
        return (
            f"{start}, of which only {sizes.min():,} {'is' if sizes.min() == 1 else 'are'} {rare}, "
            f"{card.phrases('roc_auc', *names)}."
        )

    def cautions(self, card: Scorecard, rule: Rule) -> list[str]:
        predictions, classes = card.predictions, self.target.classes
        said = decide(predictions.outputs, predictions.threshold)
        if len(classes) > 2:
            never = [repr(classes[n]) for n in _never_predicted(predictions)]
            return [f"The model never predicts {listing(never)} on these rows."] if never else []

        at = f"At the threshold {predictions.threshold:.3g}, the model"
        lower = "To find more, train with evaluate.threshold=f1, or a required recall such as recall:0.8."
        if predictions.threshold != 0.5:
            lower = "A lower evaluate.threshold finds more."
        positives = count(predictions.count(predictions.truth == 1), "positive row")
        if predictions.truth.any() and not said.any():
            return [f"{at} never predicts the positive class, so it misses the {positives}. {lower}"]
        if card.values.get("recall", 1) < 0.5:
            return [f"{at} finds only {card.values['recall']:.0%} of the {positives}. {lower}"]
        if card.values.get("specificity", 1) < 0.5:
            cleared = card.values["specificity"]
            return [f"{at} clears only {cleared:.0%} of the negative rows. A higher evaluate.threshold clears more."]
        return []

    def advice(self, card: Scorecard, settings: Settings) -> list[str]:
        sizes = np.bincount(card.predictions.truth, minlength=len(self.target.classes))
        if len(sizes) == 2 or not (sizes[_never_predicted(card.predictions)] < sizes.mean()).any():
            return []
        if settings.evaluate.calibrate:
            both = "Leave it out" if settings.train.class_weight else "Set train.class_weight=balanced without it"
            return [
                f"evaluate.calibrate=true keeps a rare class as unlikely as it is. {both} to predict it more often."
            ]
        return [] if settings.train.class_weight else ["train.class_weight=balanced gives rare classes more weight."]

    def prediction_in_words(self) -> tuple[str, str]:
        classes = self.target.classes
        return "probability", f"probability of class {classes[1]}" if len(classes) == 2 else "prediction"

    def about_scores(self, card: Scorecard) -> list[str]:
        if len(self.target.classes) == 2:
            return ["The ideal calibration slope is 1, and the ideal intercept 0."]
        return ["AUC, precision, recall and their like are means over the classes, each against the rest."]

    def about_costs(self, settings: Settings, validated: bool) -> list[str]:
        classes, model = len(self.target.classes), settings.model
        if not validated or classes == 2 or (model.output, model.cost) != ("sigmoid", "cross_entropy"):
            return []
        return [
            f"The validation cost can be about twice cv_log_loss: it adds up the cross-entropy of all {classes} "
            "sigmoid outputs, while the log loss counts the true class alone."
        ]

    def about_settings(self, settings: Settings, rule: Rule) -> list[str]:
        assert isinstance(rule, Decision)
        sentences = []
        if settings.train.class_weight and not settings.evaluate.calibrate:
            sentences.append(
                "train.class_weight shifts the probabilities away from the true shares. That worsens the log loss, "
                "even against the majority class, but not the AUC. evaluate.calibrate=true shifts them back."
            )
        if isinstance(settings.evaluate.threshold, str):
            sentences.append(
                f"The threshold {rule.threshold:.3f} was chosen for {settings.evaluate.threshold} on out-of-fold "
                "predictions, so the cv_ scores that depend on it are optimistic."
            )
        return sentences


def _never_predicted(predictions: Predictions) -> NDArray[np.intp]:
    return np.setdiff1d(predictions.truth, decide(predictions.outputs, predictions.threshold))


def _calibrated_by_the_others(fold: Predictions, folds: Sequence[Predictions]) -> Predictions:
    """So that the correction does not flatter the cross-validated scores."""
    others = apart_from(fold, folds)
    if not len(others):
        return fold
    return replace(fold, outputs=Decision(0.5, fit_calibration(others)).adjust(fold.outputs))
