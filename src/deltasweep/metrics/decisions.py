"""The probability above which a row is called positive, and what acting on each such threshold is worth."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from deltasweep.metrics.definitions import FEWEST_GROUPS, scores
from deltasweep.metrics.intervals import intervals, share_interval, too_few_groups
from deltasweep.metrics.predictions import Predictions


def choose_threshold(rule: float | str, predictions: Predictions) -> float:
    """A given number, the cut with the best F1, or the highest cut that reaches `recall:R`."""
    if not isinstance(rule, str):
        return rule
    predictions = predictions.with_weight()
    predictions = predictions.take(np.argsort(-predictions.outputs[:, -1]))
    scores = predictions.outputs[:, -1]
    weights = predictions.row_weights()

    # A cut lies midway between two neighbouring scores, so that rounding cannot move a row across it.
    ranked = np.append(scores, 0 if scores[-1] > 0 else -1)
    cuts = np.flatnonzero(ranked[:-1] > ranked[1:])
    called = weights.cumsum()[cuts]
    hits = (weights * predictions.truth).cumsum()[cuts]
    positives = hits[-1]
    if rule == "f1":
        best = np.argmax(hits / (called + positives))
    else:
        wanted = float(rule.removeprefix("recall:"))
        best = np.argmax(hits >= (wanted - 1e-12) * positives)
    return float(ranked[cuts[best] : cuts[best] + 2].mean())


_USUAL_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_EVERY_PERCENT = tuple(percent / 100 for percent in range(1, 100))
_SHOWN = ("recall", "specificity", "precision", "npv", "f1")


def threshold_table(predictions: Predictions, thresholds: Iterable[float] = _USUAL_THRESHOLDS) -> pd.DataFrame:
    """A row for each threshold and for the model's own (`chosen`): the share it flags, and scores with intervals."""
    rows = []
    for threshold in sorted({*thresholds, predictions.threshold}):
        flagged = np.average(predictions.outputs[:, 1] > threshold, weights=predictions.row_weights())
        row = {"threshold": threshold, "chosen": threshold == predictions.threshold, "flagged": flagged}
        moved = replace(predictions, threshold=threshold)
        values = scores(moved, _SHOWN)
        for name, interval in intervals(moved, _SHOWN).items():
            low, high = (np.nan, np.nan) if isinstance(interval, str) else interval
            row |= {name: values[name], f"{name}_low": low, f"{name}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)


def decision_curve(predictions: Predictions, thresholds: Iterable[float] = _EVERY_PERCENT) -> pd.DataFrame:
    """The net benefit of treating the rows at or above each threshold, against treating all and none.

    A true positive gains 1, and a false one costs the threshold's odds. `low` and `high` are the model's 95% interval.
    """
    weights = predictions.row_weights()
    has_interval = not too_few_groups(predictions, FEWEST_GROUPS)
    rows = []
    for threshold in thresholds:
        odds = threshold / (1 - threshold)
        if_treated = np.where(predictions.truth == 1, 1, -odds)
        benefits = if_treated * (predictions.outputs[:, 1] >= threshold)
        low = high = np.nan
        if has_interval:
            shares = (benefits + odds) / (1 + odds)  # between 0 and 1
            low, high = np.multiply(share_interval(shares, predictions), 1 + odds) - odds
        model = np.average(benefits, weights=weights)
        treat_all = np.average(if_treated, weights=weights)
        rows.append((threshold, model, low, high, treat_all, 0.0))
    return pd.DataFrame(rows, columns=["threshold", "model", "low", "high", "treat_all", "treat_none"])
