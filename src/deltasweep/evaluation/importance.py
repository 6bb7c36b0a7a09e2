"""Permutation importance by original column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deltasweep.evaluation.metrics import scores
from deltasweep.evaluation.predictions import Predictions
from deltasweep.portable.model import Model

_SHUFFLES = 5
_MULTIPLICATIONS = 1e10  # a large model is judged on fewer rows, to stay within about this much work


def permutation_importance(
    model: Model, features: pd.DataFrame, predictions: Predictions, loss: str
) -> list[tuple[str, float]]:
    """How much the loss rises when a column's cells are shuffled among the rows, largest first."""
    random = np.random.default_rng(0)
    columns = [column.name for column in model.schema.columns]
    weights = sum(W.size for part in model.parts for W, _ in part.networks.layers)
    affordable = int(np.clip(_MULTIPLICATIONS / (len(columns) * weights), 100, 10_000))
    some = random.permutation(len(features))[: min(affordable, 2000)]
    shuffles = int(np.clip(affordable // len(some), 1, _SHUFFLES))
    rows = np.tile(np.arange(len(some)), shuffles)
    donors = np.concatenate([random.permutation(len(some)) for _ in range(shuffles)])

    # The last of these has no column shuffled.
    outputs = np.zeros((len(columns) + 1, len(rows), predictions.outputs.shape[1]))
    total_weight = sum(part.weight for part in model.parts)
    for part in model.parts:
        x = part.encoder.encode(features.iloc[some]).astype(np.float64)
        mixed = x[rows]
        for column, of_column in enumerate(outputs):
            inputs = np.flatnonzero(part.encoder.input_columns == column)
            mixed[:, inputs] = x[np.ix_(donors, inputs)]
            of_column += part.weight / total_weight * part.outputs(mixed)
            mixed[:, inputs] = x[np.ix_(rows, inputs)]

    scored = predictions.take(some[rows])
    *losses, before = (scores(replace(scored, outputs=model.rule.adjust(each)), [loss])[loss] for each in outputs)
    rises = [(name, value - before) for name, value in zip(columns, losses, strict=True)]
    return sorted(rises, key=lambda item: -item[1])
