"""Metrics from probabilities. Rows may carry weights, which is how the bootstrap resamples them.

scikit-learn gives the same values, but takes longer to score a fold than the stack takes to train it.
"""

import numpy as np
from numpy.typing import NDArray

from deltasweep.portable.networks import decide

Array = NDArray[np.float64]
Labels = NDArray[np.int64]
_EPSILON = np.finfo(np.float64).eps


def scores(labels: Labels, probabilities: Array, threshold: float) -> dict[str, float]:
    """Every metric; NaN where it is undefined, as is the AUC of one class."""
    weighted = weighted_scores(labels, probabilities, threshold, np.ones((1, len(labels))))
    return {name: float(values[0]) for name, values in weighted.items()}


def weighted_scores(labels: Labels, probabilities: Array, threshold: float, weights: Array) -> dict[str, Array]:
    """One value for each row of `weights`. Two classes are scored on the positive one, more by the macro mean."""
    classes = probabilities.shape[1]
    scored = np.arange(1 if classes == 2 else 0, classes)
    predicted = decide(probabilities, threshold)
    is_class, said_class = labels[:, None] == scored, predicted[:, None] == scored
    true, said, hit = weights @ is_class, weights @ said_class, weights @ (is_class & said_class)
    total, met = weights.sum(1), np.maximum((true + said > 0).sum(1), 1)
    with np.errstate(invalid="ignore"):
        aucs = np.array([_auc(is_class[:, n], probabilities[:, k], weights) for n, k in enumerate(scored)])
        return {
            "accuracy": weights @ (predicted == labels) / total,
            "log_loss": weights @ row_losses(labels, probabilities) / total,
            "roc_auc": np.nansum(aucs, 0) / np.isfinite(aucs).sum(0),
            "precision": np.nansum(hit / said, 1) / met,
            "recall": np.nansum(hit / true, 1) / met,
            "f1": np.nansum(2 * hit / (true + said), 1) / met,
        }


def row_losses(labels: Labels, probabilities: Array) -> Array:
    losses: Array = -np.log(probabilities[np.arange(len(labels)), labels].clip(_EPSILON))
    return losses


def _auc(positive: NDArray[np.bool_], score: Array, weights: Array) -> Array:
    """The chance that a positive row scores above a negative one, a tie counting half."""
    order = np.argsort(score)
    ties = np.flatnonzero(np.concatenate([[True], np.diff(score[order]) > 0]))
    positives = np.add.reduceat(weights[:, order] * positive[order], ties, axis=1)
    negatives = np.add.reduceat(weights[:, order], ties, axis=1) - positives
    below = negatives.cumsum(1) - negatives / 2
    auc: Array = (positives * below).sum(1) / (positives.sum(1) * negatives.sum(1))
    return auc


def defined(metrics: dict[str, float], prefix: str = "") -> dict[str, float]:
    return {prefix + name: value for name, value in metrics.items() if np.isfinite(value)}


def loss(metric: str, value: float) -> float:
    """The value with the sign that makes lower better."""
    return value if metric.endswith("log_loss") else -value


def choose_threshold(rule: float | str, labels: Labels, positive: Array) -> float:
    """A given number, the cut with the best F1, or the highest cut that reaches `recall:R`."""
    if not isinstance(rule, str):
        return rule
    order = np.argsort(-positive)
    # A cut lies midway between two neighbouring scores, so that rounding cannot move a row across it.
    ranked = np.append(positive[order], 0 if positive.min() > 0 else -1)
    cuts = np.flatnonzero(ranked[:-1] > ranked[1:])
    hits = labels[order].cumsum()[cuts]
    if rule == "f1":
        best = np.argmax(hits / (cuts + 1 + labels.sum()))
    else:
        best = np.argmax(hits >= float(rule.removeprefix("recall:")) * labels.sum() - 1e-9)
    return float(ranked[cuts[best] : cuts[best] + 2].mean())
