"""scikit-learn's boosted trees, bagged. Each member stops early on training rows that it was not fitted to."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from deltasweep.baselines.base import BaselineFold, Index, deal

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

_PARTS = 6  # a member stops on one of them
_CELLS = 5_000_000  # scikit-learn copies its input as float64
_FEWEST_COLUMNS = 200
_LARGE = 20_000  # rows; on fewer, a tree's time goes into its nodes, so the trees are few and small
_OPENMP = ThreadpoolController().select(user_api="openmp")


def boosted_classes(lesson: BaselineFold) -> Array:
    def member(lesson: BaselineFold, stopping: Mask) -> Array:
        stopping &= np.isin(lesson.y, lesson.y[~stopping])  # a class that only this part has must be trained on
        trees, best = _fit(HistGradientBoostingClassifier, lesson, stopping)
        return np.asarray(next(islice(trees.staged_predict_proba(lesson.x_new), best, None)))

    return _bagged(member, lesson)


def boosted_numbers(lesson: BaselineFold, loss: str = "squared_error") -> Array:
    def member(lesson: BaselineFold, stopping: Mask) -> Array:
        trees, best = _fit(HistGradientBoostingRegressor, lesson, stopping, loss=loss)
        return np.reshape(next(islice(trees.staged_predict(lesson.x_new), best, None)), (-1, 1))

    return _bagged(member, lesson)


def _bagged(member: Callable[[BaselineFold, Mask], Array], lesson: BaselineFold) -> Array:
    random = np.random.default_rng(lesson.seed)
    columns = _fullest_columns(lesson.x)
    lesson = replace(lesson, x=lesson.x[:, columns], x_new=lesson.x_new[:, columns])
    part_of_row = deal(lesson.y, lesson.groups, _PARTS, random)
    parts = np.unique(part_of_row)[: 3 if len(lesson.y) > _LARGE else 2]
    # OpenMP's limit belongs to the calling thread. Beside other work, more threads are many times slower.
    with _OPENMP.limit(limits=1):
        outputs = [member(replace(lesson, seed=int(random.integers(2**31))), part_of_row == part) for part in parts]
    return np.asarray(np.mean(outputs, axis=0))


def _fit(estimator: type[Any], lesson: BaselineFold, stopping: Mask, **options: str) -> tuple[Any, int]:
    """The trees and their best round, since scikit-learn keeps the rounds that came after it."""
    x, y, weights = lesson.x, lesson.y, lesson.weights
    can_stop = bool(stopping.any())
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
        random_state=lesson.seed,
        **options,
    )
    arguments = {"X_val": x[stopping], "y_val": y[stopping]} if can_stop else {}
    if np.ptp(weights):  # with weights, even equal ones, scikit-learn is slower
        arguments["sample_weight"] = weights[~stopping]
        if can_stop:
            arguments["sample_weight_val"] = weights[stopping]
    trees.fit(x[~stopping], y[~stopping], **arguments)
    return trees, int(np.argmax(trees.validation_score_[1:])) if can_stop else trees.n_iter_ - 1


def _fullest_columns(x: NDArray[Any]) -> Index:
    """All columns or, of a large table, those with the fewest zeros: the rarest categories are left out."""
    filled = np.count_nonzero(x, axis=0)
    well_filled = int((filled > len(x) / 8).sum())
    most = max(_FEWEST_COLUMNS, _CELLS // len(x), well_filled)
    return np.sort(np.argsort(-filled, kind="stable")[:most])
