"""Blends configurations by greedy selection on their out-of-fold outputs (Caruana and others, 2004).

Stacked have shape (configuration, row, K). They are probabilities, scored by log loss, or, when K is 1, values,
scored by squared error. A configuration with an output that is not finite is never chosen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[np.float64]
Index = NDArray[np.int64]
Stacked = NDArray[np.floating[Any]]

_ROUNDS = 40
_CANDIDATES = 32  # the best single configurations; more would mostly fit the noise
_CHOOSING_ROWS = 50_000
_LEAST_PROBABILITY = 1e-15


def greedy_weights(outputs: Stacked, truth: NDArray[Any], weights: NDArray[Any] | None = None) -> Array:
    """Each configuration's weight: the share of the rounds that it won."""
    weights = np.ones(len(truth)) if weights is None else weights
    totals = np.array([weights @ _row_losses(each, truth) for each in outputs])
    return _choose(outputs, truth, weights, np.arange(len(truth)), totals)


def cross_fitted(
    outputs: Stacked, truth: NDArray[Any], weights: NDArray[Any] | None, fold_of_row: Index, row_ids: Index
) -> Array:
    """The blend's (row, K) outputs, each fold's from weights that were chosen without its rows.

    With repeats, a row of the table appears several times under one id. All its appearances are left out.
    The other folds' networks did train on the scored rows, so among many unrelated configurations a little optimism
    remains: compare the result with a baseline by a test, not by its sign.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    folds = np.unique(fold_of_row)
    ids = np.unique(row_ids, return_inverse=True)[1]
    others = np.ones((len(folds), ids.max() + 1), dtype=bool)  # fold, id
    others[np.searchsorted(folds, fold_of_row), ids] = False
    if not others.any(1).all():
        raise ValueError("A blend needs two folds or more, to choose its weights on other rows than it scores.")

    choosing = csr_array(others, dtype=np.float64)
    totals = np.array([choosing @ np.bincount(ids, weights * _row_losses(each, truth)) for each in outputs])
    blended = np.zeros(outputs.shape[1:])
    for n, fold in enumerate(folds):
        shares = _choose(outputs, truth, weights, np.flatnonzero(others[n, ids]), totals[:, n])
        scored = fold_of_row == fold
        for configuration in np.flatnonzero(shares):
            blended[scored] += shares[configuration] * outputs[configuration, scored].astype(np.float64)
    return blended


def _choose(outputs: Stacked, truth: NDArray[Any], weights: NDArray[Any], rows: Index, totals: Array) -> Array:
    """Greedy selection on these rows, among the configurations whose total loss on them is lowest."""
    candidates = np.argsort(totals, kind="stable")[:_CANDIDATES]  # NaN sorts last
    candidates = candidates[np.isfinite(totals[candidates])]
    if not len(candidates):
        raise ValueError("No configuration has finite outputs to blend.")
    if len(rows) > _CHOOSING_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _CHOOSING_ROWS, replace=False))
    marks = [_marks(outputs[candidate, rows], truth[rows]) for candidate in candidates]
    weights = weights[rows].astype(np.float64)
    regression = outputs.shape[2] == 1

    wins = np.zeros(len(outputs))
    members_sum = np.zeros(len(rows))
    for members in range(1, _ROUNDS + 1):
        losses = [weights @ _loss((members_sum + each) / members, regression) for each in marks]
        winner = int(np.argmin(losses))
        members_sum += marks[winner]
        wins[candidates[winner]] += 1
    return wins / _ROUNDS


def _marks(outputs: Stacked, truth: NDArray[Any]) -> Array:
    """All that a row's loss depends on: its residual, or the probability of its class. A blend's is their mean."""
    if outputs.shape[1] == 1:
        residuals: Array = outputs[:, 0].astype(np.float64) - truth
        return residuals
    of_class: Array = outputs[np.arange(len(truth)), truth].astype(np.float64)
    return np.maximum(of_class, _LEAST_PROBABILITY)


def _loss(marks: Array, regression: bool) -> Array:
    return marks**2 if regression else -np.log(marks)


def _row_losses(outputs: Stacked, truth: NDArray[Any]) -> Array:
    if not np.isfinite(outputs).all():
        return np.full(len(truth), np.nan)
    return _loss(_marks(outputs, truth), regression=outputs.shape[1] == 1)
