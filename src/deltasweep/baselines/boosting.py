"""scikit-learn's boosted trees, bagged. Each member has its own holdout for early stopping."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from deltasweep.baselines.base import BaselineFold, Index, deal
from deltasweep.metrics.predictions import Array

Mask = NDArray[np.bool_]

_PARTS = 6  # a member's holdout is one of them
_CELLS = 5_000_000  # scikit-learn copies its input as float64
_FEWEST_COLUMNS = 200
_LARGE = 20_000  # rows; on fewer, a tree's time goes into its nodes, so the trees are few and small
_HUGE = 100_000  # rows; on more, one member must do, to save time


def class_trees(fold: BaselineFold) -> Array:
    from sklearn.ensemble import HistGradientBoostingClassifier  # most runs do not need this slow import

    def member(fold: BaselineFold, holdout: Mask) -> Array:
        holdout &= np.isin(fold.y, fold.y[~holdout])  # a class that only this part has must be trained on
        trees, best = _fit(HistGradientBoostingClassifier, fold, holdout)
        return np.asarray(next(islice(trees.staged_predict_proba(fold.x_new), best, None)))

    return _bagged(member, fold)


def number_trees(fold: BaselineFold, loss: str = "squared_error") -> Array:
    from sklearn.ensemble import HistGradientBoostingRegressor

    def member(fold: BaselineFold, holdout: Mask) -> Array:
        trees, best = _fit(HistGradientBoostingRegressor, fold, holdout, loss=loss)
        return np.reshape(next(islice(trees.staged_predict(fold.x_new), best, None)), (-1, 1))

    return _bagged(member, fold)


def _bagged(member: Callable[[BaselineFold, Mask], Array], fold: BaselineFold) -> Array:
    random = np.random.default_rng(fold.seed)
    columns = _fullest_columns(fold.x)
    fold = replace(fold, x=fold.x[:, columns], x_new=fold.x_new[:, columns])
    part_of_row = deal(fold.y, fold.groups, _PARTS, random)
    parts = np.unique(part_of_row)[: _members(len(fold.y))]
    # OpenMP's limit belongs to the calling thread. Beside other work, more threads are many times slower.
    with threadpool_limits(1, "openmp"):
        outputs = [member(replace(fold, seed=int(random.integers(2**31))), part_of_row == part) for part in parts]
    return np.asarray(np.mean(outputs, axis=0))


def _members(rows: int) -> int:
    if rows > _HUGE:
        return 1
    return 3 if rows > _LARGE else 2


def _fit(estimator: type[Any], fold: BaselineFold, holdout: Mask, **options: str) -> tuple[Any, int]:
    """The trees and their best round, since scikit-learn keeps the rounds that came after it."""
    x, y, weights = fold.x, fold.y, fold.weights
    can_stop = bool(holdout.any())
    large = len(y) > _LARGE
    trees = estimator(
        learning_rate=0.1 if large else 0.2,
        max_iter=300 if can_stop else 10,
        max_leaf_nodes=31 if large else 14,
        min_samples_leaf=int(np.clip(len(y) // 30, 2, 10)),
        l2_regularization=1,
        max_features=0.5,
        early_stopping=can_stop,
        n_iter_no_change=10 if large else 5,
        tol=1e-4,
        random_state=fold.seed,
        **options,
    )
    arguments = {"X_val": x[holdout], "y_val": y[holdout]} if can_stop else {}
    if np.ptp(weights):  # with weights, even equal ones, scikit-learn is slower
        arguments["sample_weight"] = weights[~holdout]
        if can_stop:
            arguments["sample_weight_val"] = weights[holdout]
    trees.fit(x[~holdout], y[~holdout], **arguments)
    return trees, int(np.argmax(trees.validation_score_[1:])) if can_stop else trees.n_iter_ - 1


def _fullest_columns(x: NDArray[Any]) -> Index:
    """All columns or, of a large table, those with the fewest zeros: the rarest categories are left out."""
    filled = np.count_nonzero(x, axis=0)
    well_filled = int((filled > len(x) / 8).sum())
    most = max(_FEWEST_COLUMNS, _CELLS // len(x), well_filled)
    return np.sort(np.argsort(-filled, kind="stable")[:most])
