"""Whether two cross-validated scores differ by more than noise, and whether there is any signal at all."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import stdtr

from deltasweep.evaluation.predictions import Predictions, pooled

SIGNIFICANT = 0.05
# Folds learn from each other's rows, which about doubles the variance, and several models get a try.
_CLEAR = 3.0  # standard errors
_FEWEST_GROUPS = 20  # with fewer, each fold has about one, whose own level the centring removes


def paired_p_value(ours: Sequence[float], theirs: Sequence[float], held_out_share: float) -> float:
    """Two-sided, by Nadeau and Bengio's corrected resampled t-test.

    Folds share training rows, so their scores are not independent, and the usual variance / n is too
    small. The correction adds variance x held-out rows / training rows.
    """
    differences = np.subtract(ours, theirs)
    differences = differences[np.isfinite(differences)]
    if len(differences) < 2 or np.allclose(ours, theirs, rtol=1e-7, atol=0, equal_nan=True):
        return 1.0
    variance = differences.var(ddof=1) * (1 / len(differences) + held_out_share / (1 - held_out_share))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / np.sqrt(variance))) if variance else 0.0


def has_signal(folds: Sequence[Predictions], ideal_outputs: Callable[[Predictions], np.ndarray]) -> bool:
    """Whether outputs and truth rise together within the folds. Wrongly scaled probabilities still count."""
    by_fold = [_products(fold, ideal_outputs(fold)) for fold in folds]
    products = np.concatenate([each for each, _ in by_fold])
    groups = pooled(folds).group_numbers()
    if groups.max() + 1 < _FEWEST_GROUPS:
        groups = np.arange(len(products))

    # Each of two estimates of the sum's variance errs on the large side, so the smaller one is taken. The first is
    # too large with few positive rows. The second, of shuffled labels, takes a group's rows for copies.
    observed = np.square(np.bincount(groups, products)).sum()
    shuffled = np.concatenate([each for _, each in by_fold]) @ np.bincount(groups)[groups]
    return bool(products.sum() > _CLEAR * np.sqrt(min(observed, shuffled)))


def _products(fold: Predictions, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part in the covariance of outputs and truth, and that part's variance if they were unrelated."""
    truth = truth - truth.mean(0)
    outputs = ranks(fold.outputs)
    outputs = (outputs - outputs.mean(0)) * fold.row_weights()[:, None]
    truth_covariance = truth.T @ truth / len(truth)
    return (outputs * truth).sum(1), (outputs @ truth_covariance * outputs).sum(1)


def ranks(values: np.ndarray) -> np.ndarray:
    """By column, from 0 to 1, so that a few large values do not drown the rest."""
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T]) / len(values)
