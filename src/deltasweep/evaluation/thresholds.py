"""The probability above which a row is called positive."""

import numpy as np

from deltasweep.evaluation.predictions import Predictions


def choose_threshold(rule: float | str, predictions: Predictions) -> float:
    """A given number, the cut with the best F1, or the highest cut that reaches `recall:R`."""
    if not isinstance(rule, str):
        return rule
    predictions = predictions.take(predictions.row_weights() > 0)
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
