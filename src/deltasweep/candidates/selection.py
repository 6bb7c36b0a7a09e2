"""Blends configurations by greedy selection on their out-of-fold outputs (Caruana and others, 2004).

Outputs have the shape (configuration, row, output). A configuration with one that is not finite is never chosen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from deltasweep.metrics.predictions import Array, Loss, Predictions

Index = NDArray[np.int64]
Stacked = NDArray[np.floating[Any]]

_ROUNDS = 40
_CANDIDATES = 32  # the best single configurations; more would mostly fit the noise
_CHOOSING_ROWS = 50_000


def greedy_weights(outputs: Stacked, scored: Predictions, loss: Loss) -> Array:
    """Each configuration's weight: the share of the rounds that it won."""
    totals = np.array([_row_losses(each, scored, loss).sum() for each in outputs])
    return _choose(outputs, scored, loss, np.arange(len(scored)), totals)


def cross_fitted(outputs: Stacked, scored: Predictions, loss: Loss, fold_of_row: Index, row_ids: Index) -> Array:
    """The blend's (row, K) outputs, each fold's from weights that were chosen without its rows.

    With repeats, a row of the table appears several times under one id. All its appearances are left out.
    The other folds' networks did train on the scored rows, so among many unrelated configurations a little optimism
    remains: compare the result with a baseline by a test, not by its sign.
    """
    folds = np.unique(fold_of_row)
    ids = np.unique(row_ids, return_inverse=True)[1]
    others = np.ones((len(folds), ids.max() + 1), dtype=bool)  # fold, id
    others[np.searchsorted(folds, fold_of_row), ids] = False
    if not others.any(1).all():
        raise ValueError("A blend needs two folds or more, to choose its weights on other rows than it scores.")

    choosing = csr_array(others, dtype=np.float64)
    totals = np.array([choosing @ np.bincount(ids, _row_losses(each, scored, loss)) for each in outputs])
    blended = np.zeros(outputs.shape[1:])
    for n, fold in enumerate(folds):
        shares = _choose(outputs, scored, loss, np.flatnonzero(others[n, ids]), totals[:, n])
        held_out = fold_of_row == fold
        for configuration in np.flatnonzero(shares):
            blended[held_out] += shares[configuration] * outputs[configuration, held_out].astype(np.float64)
    return blended


def picked_by_other_folds(losses: Array) -> Index:
    """For each fold, the configuration that is best on the others. `losses` has the shape (configuration, fold)."""
    on_the_others = losses.sum(1, keepdims=True) - losses
    return np.asarray(on_the_others.argmin(0))


def _choose(outputs: Stacked, scored: Predictions, loss: Loss, rows: Index, totals: Array) -> Array:
    """Greedy selection on these rows, among the configurations whose total loss on them is lowest."""
    candidates = np.argsort(totals, kind="stable")[:_CANDIDATES]  # NaN sorts last
    candidates = candidates[np.isfinite(totals[candidates])]
    if not len(candidates):
        raise ValueError("No configuration has finite outputs to blend.")
    if len(rows) > _CHOOSING_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _CHOOSING_ROWS, replace=False))
    marks = [loss.marks(outputs[candidate, rows], scored.truth[rows]) for candidate in candidates]
    weights = scored.row_weights()[rows]

    wins = np.zeros(len(outputs))
    chosen_sum = np.zeros(len(rows))
    for chosen in range(1, _ROUNDS + 1):
        losses = [weights @ loss.of_marks((chosen_sum + each) / chosen) for each in marks]
        winner = int(np.argmin(losses))
        chosen_sum += marks[winner]
        wins[candidates[winner]] += 1
    return wins / _ROUNDS


def _row_losses(outputs: Stacked, scored: Predictions, loss: Loss) -> Array:
    """With their weights."""
    if not np.isfinite(outputs).all():
        return np.full(len(scored), np.nan)
    return scored.row_weights() * loss.of_marks(loss.marks(outputs, scored.truth))
