"""Every built-in metric, defined once: its name, its direction, how it is computed and how its interval is found."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deltasweep.metrics import confidence, survival, terms
from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.metrics.terms import PaddedFolds

FEWEST_GROUPS = 5
_CELLS_AT_ONCE = 2**15


@dataclass(frozen=True)
class BuiltInMetric:
    name: str
    label: str  # as it stands in a sentence
    terms: Callable[[PaddedFolds], terms.Terms]
    ends: Callable[[confidence.Estimate, Predictions], confidence.Interval]  # of the mean term
    higher_is_better: bool = True
    from_mean: Callable[[Any], Any] = lambda mean: mean  # turns the mean term into the score
    undefined_if: str = "there are no rows"
    fewest_groups: int = FEWEST_GROUPS  # that its interval needs
    fewest_of_a_class: int = 0
    tested_by_ranks: bool = False  # between subgroups, since one wild row could decide it

    def loss(self, value: float) -> float:
        """The value with the sign that makes lower better."""
        return -value if self.higher_is_better else value


_ONE_CLASS = "all rows are of one class"
_NO_POSITIVE = "no row is positive"
_FOR_CLASSES = [
    BuiltInMetric("accuracy", "accuracy", terms.accuracy, confidence.share),
    BuiltInMetric("log_loss", "log loss", terms.log_loss, confidence.log_loss, higher_is_better=False),
    BuiltInMetric("roc_auc", "AUC", terms.roc_auc, confidence.roc_auc, undefined_if=_ONE_CLASS, fewest_of_a_class=2),
    BuiltInMetric(
        "precision", "precision", terms.precision, confidence.share, undefined_if="no row is predicted positive"
    ),
    BuiltInMetric("recall", "recall", terms.recall, confidence.share, undefined_if=_NO_POSITIVE),
    BuiltInMetric(
        "f1",
        "F1",
        terms.f1,
        confidence.share,
        undefined_if="no row is positive or predicted positive",
        fewest_of_a_class=3,
    ),
    BuiltInMetric("specificity", "specificity", terms.specificity, confidence.share, undefined_if="no row is negative"),
    BuiltInMetric(
        "npv", "negative predictive value", terms.npv, confidence.share, undefined_if="no row is predicted negative"
    ),
    BuiltInMetric(
        "balanced_accuracy", "balanced accuracy", terms.balanced_accuracy, confidence.share, undefined_if=_ONE_CLASS
    ),
    BuiltInMetric(
        "average_precision",
        "average precision",
        terms.average_precision,
        confidence.average_precision,
        undefined_if=_NO_POSITIVE,
        fewest_of_a_class=10,
    ),
    BuiltInMetric("brier", "Brier score", terms.brier, confidence.brier, higher_is_better=False),
]
_FOR_NUMBERS = [
    BuiltInMetric(
        "rmse",
        "RMSE",
        terms.squared_error,
        confidence.squared_error,
        higher_is_better=False,
        from_mean=np.sqrt,
        fewest_groups=50,
        tested_by_ranks=True,
    ),
    BuiltInMetric(
        "mae",
        "mean absolute error",
        terms.absolute_error,
        confidence.absolute_error,
        higher_is_better=False,
        fewest_groups=40,
    ),
    BuiltInMetric(
        "r2",
        "R²",
        terms.unexplained_share,
        confidence.unexplained_share,
        from_mean=lambda unexplained: 1 - unexplained,
        undefined_if="all rows have the same target",
        fewest_groups=40,
    ),
]
_C_INDEX = BuiltInMetric(
    "c_index", "Harrell's C", survival.c_index, confidence.roc_auc, undefined_if="no row is followed beyond an event"
)


class _Metrics(dict[str, BuiltInMetric]):
    """It also has the scores at any horizon, such as brier_365."""

    def __missing__(self, name: str) -> BuiltInMetric:
        plain, _, horizon = name.rpartition("_")
        if name not in self:
            raise KeyError(name)
        undefined_if = f"no row is followed up to {horizon}"
        if plain == "roc_auc":
            undefined_if += ", or none has the event by then"
        return replace(self[plain], name=name, label=f"{self[plain].label} at {horizon}", undefined_if=undefined_if)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or bool(re.fullmatch(r"(brier|roc_auc)_[\d.]+", str(name)))


METRICS = _Metrics({metric.name: metric for metric in [*_FOR_CLASSES, *_FOR_NUMBERS, _C_INDEX]})
CLASS_METRICS = tuple(metric.name for metric in _FOR_CLASSES)
NUMBER_METRICS = tuple(metric.name for metric in _FOR_NUMBERS)


def label_of(name: str) -> str:
    """Also of a score that ranks nothing, such as calibration_slope."""
    return METRICS[name].label if name in METRICS else re.sub(r"_(?=\d)", " at ", name).replace("_", " ")


def scores(predictions: Predictions, names: Iterable[str]) -> dict[str, float]:
    """NaN where a score is undefined, as is the AUC of one class."""
    return {name: float(values[0]) for name, values in _score_together([predictions], names).items()}


def fold_scores(folds: Sequence[Predictions], names: Iterable[str]) -> dict[str, list[float]]:
    """Each metric's score on each fold. Small folds are scored together, which saves most of the time."""
    found: dict[str, list[float]] = {name: [] for name in names}
    largest = max((fold.outputs.size for fold in folds), default=0)
    at_once = _CELLS_AT_ONCE // (largest + 1) + 1
    for start in range(0, len(folds), at_once):
        for name, values in _score_together(folds[start : start + at_once], found).items():
            found[name] += values.tolist()
    return found


def _score_together(folds: Sequence[Predictions], names: Iterable[str]) -> dict[str, Array]:
    as_they_are = PaddedFolds(folds)
    is_finite = np.isfinite(as_they_are.outputs).all((1, 2))
    found = {}
    with np.errstate(invalid="ignore", divide="ignore"):  # 0 / 0 marks an undefined score
        for name in names:
            metric, seen = METRICS[name], [fold.seen_by(name) for fold in folds]
            padded = as_they_are if seen[0] is folds[0] else PaddedFolds(seen)
            means = np.where(is_finite, metric.terms(padded).mean(), np.nan)
            found[name] = metric.from_mean(means)
    return found


def why_undefined(name: str, predictions: Predictions) -> str:
    """A clause to follow "because", for a score that is NaN."""
    if not len(predictions):
        return "there are no rows"
    if not predictions.row_weights().any():
        return "every row has the weight 0"
    if not np.isfinite(predictions.outputs).all():
        return "some predictions are not finite numbers"
    return METRICS[name].undefined_if if len(predictions.seen_by(name)) else "follow-up ends before the horizon"


def defined(metrics: Mapping[str, float], prefix: str = "") -> dict[str, float]:
    return {prefix + name: value for name, value in metrics.items() if np.isfinite(value)}
