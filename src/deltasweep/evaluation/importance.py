"""Permutation importance by original column."""

import numpy as np
import pandas as pd

from deltasweep.evaluation.metrics import Labels, row_losses
from deltasweep.portable.model import Model

_SHUFFLES = 5
_MULTIPLICATIONS = 2e10  # a wide table is judged on fewer rows, to stay within about this much work


def permutation_importance(model: Model, features: pd.DataFrame, labels: Labels) -> list[tuple[str, float]]:
    """How much the log loss rises when a column's cells are shuffled among the rows, largest first."""
    random = np.random.default_rng(0)
    per_row = _SHUFFLES * len(model.encoder.codings) * sum(W.size for W, _ in model.networks.layers)
    some = random.permutation(len(labels))[: int(np.clip(_MULTIPLICATIONS / per_row, 20, 2000))]
    x, labels = model.encoder.encode(features.iloc[some]), labels[some]
    before = row_losses(labels, model.networks.probabilities(x)).mean()
    shuffled = x[np.concatenate([random.permutation(len(x)) for _ in range(_SHUFFLES)])]
    x, labels = np.tile(x, (_SHUFFLES, 1)), np.tile(labels, _SHUFFLES)
    rises, start = [], 0
    for coding in model.encoder.codings:
        mixed, inputs = x.copy(), slice(start, start := start + coding.width)
        mixed[:, inputs] = shuffled[:, inputs]
        rises.append((coding.column, float(row_losses(labels, model.networks.probabilities(mixed)).mean() - before)))
    return sorted(rises, key=lambda item: -item[1])
