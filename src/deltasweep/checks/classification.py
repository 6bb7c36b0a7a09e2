"""What the scores of predicted classes say, and what to watch out for in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.checks.fit import is_poor
from deltasweep.findings import Finding, note, warning
from deltasweep.portable.networks import decide
from deltasweep.support.wording import counted

if TYPE_CHECKING:
    from deltasweep.candidates.fit import Fit
    from deltasweep.candidates.scored_rows import ScoredRows

_UNEVEN = 0.5  # a class is rare if it has less than this part of an even share of the rows


def how_good(scored: ScoredRows) -> str:
    """One sentence that leads with what matters on these rows."""
    card, sizes = scored.card, _class_sizes(scored) // scored.predictions.repeats
    start = f"On {counted(sizes.sum(), scored.name)}"
    if np.count_nonzero(sizes) == 1:
        return f"{start}, all of one class, {card.phrases('accuracy')}."
    if sizes.min() >= _UNEVEN * sizes.mean():
        return f"{start}, {card.phrases('accuracy', 'roc_auc')}."
    if len(sizes) > 2:
        return f"{start}, in classes of very unequal size, {card.phrases('roc_auc', 'balanced_accuracy')}."
    rare, *names = ("positive", "recall", "precision") if sizes[1] < sizes[0] else ("negative", "specificity", "npv")
    few = f"{sizes.min():,} {'is' if sizes.min() == 1 else 'are'} {rare}"
    return f"{start}, of which only {few}, {card.phrases('roc_auc', *names)}."


@check("scores", task="classification")
def missed_classes(scored: ScoredRows) -> Iterator[Finding]:
    predictions, scores, classes = scored.card.predictions, scored.card.values, scored.model.target.classes
    never, threshold = _never_predicted(scored), float(predictions.threshold)
    if len(classes) > 2:
        if len(never):
            yield warning("classes_never_predicted", classes=[classes[n] for n in never])
        return
    positives = int(predictions.count(predictions.truth == 1))
    fix = {"evaluate.threshold": "f1"} if threshold == 0.5 else {}
    if 1 in never:
        yield warning("no_positives_predicted", fix=fix, threshold=threshold, positives=positives)
    elif scores.get("recall", 1) < 0.5:
        yield warning("low_recall", fix=fix, threshold=threshold, positives=positives, recall=scores["recall"])
    elif scores.get("specificity", 1) < 0.5:
        yield warning("low_specificity", threshold=threshold, specificity=scores["specificity"])


@check("result", task="classification")
def rare_classes_missed(fit: Fit) -> Iterator[Finding]:
    settings, sizes = fit.candidate.settings, _class_sizes(fit.shown)
    misses_a_rare_one = len(sizes) > 2 and (sizes[_never_predicted(fit.shown)] < sizes.mean()).any()
    fix: dict[str, object] = {"evaluate.calibrate": False} if settings.evaluate.calibrate else {}
    if not settings.train.class_weight:
        fix["train.class_weight"] = "balanced"
    if fix and misses_a_rare_one and fit.is_scored and not is_poor(fit):
        yield note("rare_classes_missed", fix=fix)


@check("result", task="classification")
def shifted_scores(fit: Fit) -> Iterator[Finding]:
    settings = fit.candidate.settings
    if settings.train.class_weight and not settings.evaluate.calibrate:
        yield note("shifted_probabilities", fix={"evaluate.calibrate": True})
    if isinstance(settings.evaluate.threshold, str):
        threshold = float(fit.candidate.outcome.metrics["threshold"])
        yield note("threshold_picked_on_folds", threshold=threshold, aim=settings.evaluate.threshold)


def _class_sizes(scored: ScoredRows) -> np.ndarray:
    return np.bincount(scored.predictions.truth, minlength=len(scored.model.target.classes))


def _never_predicted(scored: ScoredRows) -> np.ndarray:
    predictions = scored.predictions
    return np.setdiff1d(predictions.truth, decide(predictions.outputs, predictions.threshold))


def _missed_positives(found: Finding) -> str:
    what = (
        "finds only {recall:.0%} of" if "recall" in found.values else "never predicts the positive class, so it misses"
    )
    advice = "A lower evaluate.threshold finds more."
    if found.fix:
        advice = "To find more, train with {fix}, or a required recall such as recall:0.8."
    return fill(f"{_AT} {what} the {{positives:count positive row}}. {advice}", found)


def _rare_classes_missed(found: Finding) -> str:
    if "evaluate.calibrate" not in found.fix:
        return "train.class_weight=balanced gives rare classes more weight."
    advice = "Set train.class_weight=balanced without it" if "train.class_weight" in found.fix else "Leave it out"
    return f"evaluate.calibrate=true keeps a rare class as unlikely as it is. {advice} to predict it more often."


_AT = "At the threshold {threshold:.3g}, the model"
SENTENCES: Sentences = {
    "classes_never_predicted": "The model never predicts {classes:quoted} on these rows.",
    "no_positives_predicted": _missed_positives,
    "low_recall": _missed_positives,
    "low_specificity": _AT
    + " clears only {specificity:.0%} of the negative rows. A higher evaluate.threshold clears more.",
    "rare_classes_missed": _rare_classes_missed,
    "shifted_probabilities": "train.class_weight shifts the probabilities away from the true shares. That worsens the "
    "log loss, even against the majority class, but not the AUC. evaluate.calibrate=true shifts them back.",
    "threshold_picked_on_folds": "The threshold {threshold:.3f} was chosen for {aim} on out-of-fold predictions, so "
    "the cv_ scores that depend on it are optimistic.",
}
