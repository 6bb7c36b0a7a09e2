"""Whether out-of-fold predictions have anything to do with the truth."""

from collections.abc import Sequence

import numpy as np

from deltasweep.evaluation.predictions import Predictions, pooled

# Folds learn from each other's rows, which about doubles the variance, and several models get a try.
_CLEAR = 3.0  # standard errors
_FEWEST_GROUPS = 20  # with fewer, each fold has about one, whose own level the centring removes


def has_signal(folds: Sequence[Predictions]) -> bool:
    """Whether outputs and truth rise together within the folds. Wrongly scaled probabilities still count."""
    by_fold = [_products(fold) for fold in folds]
    products = np.concatenate([each for each, _ in by_fold])
    groups = pooled(folds).group_numbers()
    if groups.max() + 1 < _FEWEST_GROUPS:
        groups = np.arange(len(products))

    # Each of two estimates of the sum's variance errs on the large side, so the smaller one is taken. The first is
    # too large with few positive rows. The second, of shuffled labels, takes a group's rows for copies.
    observed = np.square(np.bincount(groups, products)).sum()
    shuffled = np.concatenate([each for _, each in by_fold]) @ np.bincount(groups)[groups]
    return bool(products.sum() > _CLEAR * np.sqrt(min(observed, shuffled)))


def _products(fold: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part in the covariance of outputs and truth, and that part's variance if they were unrelated."""
    truth = np.eye(fold.outputs.shape[1])[fold.truth] if fold.has_classes else _ranks(fold.truth[:, None])
    truth = truth - truth.mean(0)
    outputs = _ranks(fold.outputs)
    outputs = (outputs - outputs.mean(0)) * fold.row_weights()[:, None]
    truth_covariance = truth.T @ truth / len(truth)
    return (outputs * truth).sum(1), (outputs @ truth_covariance * outputs).sum(1)


def _ranks(values: np.ndarray) -> np.ndarray:
    """By column, from 0 to 1, so that a few large values do not drown the rest."""
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T]) / len(values)
