"""Whether out-of-fold predictions have anything to do with the truth."""

from collections.abc import Sequence

import numpy as np

from deltasweep.evaluation.predictions import Predictions
from deltasweep.evaluation.scorecard import pooled

# Folds learn from each other's rows, which about doubles the variance, and several models get a try.
_CLEAR = 3.0  # standard errors
_FEWEST_GROUPS = 20  # with fewer, each fold has about one, whose own level the centring removes


def has_signal(folds: Sequence[Predictions]) -> bool:
    """Whether outputs and truth rise together within the folds. Wrongly scaled probabilities still count."""
    products = np.concatenate([_products(fold) for fold in folds])
    groups = pooled(folds).group_numbers()
    if groups.max() + 1 >= _FEWEST_GROUPS:
        products = np.bincount(groups, products)
    largest = np.abs(products).max()
    if not largest > 0:
        return False
    products = products / largest
    return bool(products.sum() > _CLEAR * np.linalg.norm(products))


def _products(fold: Predictions) -> np.ndarray:
    """Each row's part in the covariance of the outputs with the truth."""
    if fold.has_classes:
        truth, outputs = np.eye(fold.outputs.shape[1])[fold.truth], fold.outputs
    else:  # as ranks, so that a few large values do not drown the rest
        truth, outputs = _ranks(fold.truth)[:, None], _ranks(fold.outputs[:, 0])[:, None]
    products: np.ndarray = ((outputs - outputs.mean(0)) * (truth - truth.mean(0))).sum(1) * fold.row_weights()
    return products


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.searchsorted(np.sort(values), values) / len(values))
