"""scikit-learn's boosted trees, bagged. Each member stops early on training rows that it was not fitted to."""

from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from deltasweep.evaluation.sampling import Index, deal

Array = NDArray[np.float64]

_PARTS = 6  # a member stops on one of them
_CELLS = 5_000_000  # scikit-learn copies its input as float64
_FEWEST_COLUMNS = 200
_LARGE = 20_000  # rows; on fewer, a tree's time goes into its nodes, so the trees are few and small
_OPENMP = ThreadpoolController().select(user_api="openmp")


def boosting(
    x: NDArray[Any], y: NDArray[Any], weights: Array, x_new: NDArray[Any], classes: int, groups: Index, seed: int
) -> Array:
    """Probabilities of the classes or, with no classes, values."""
    random = np.random.default_rng(seed)
    columns = _fullest_columns(x)
    x, x_new = x[:, columns], x_new[:, columns]
    part_of_row = deal(y, groups, _PARTS, random)
    members = 3 if len(y) > _LARGE else 2
    outputs = []
    # OpenMP's limit belongs to the calling thread. Beside other work, more threads are many times slower.
    with _OPENMP.limit(limits=1):
        for part in np.unique(part_of_row)[:members]:
            stopping = part_of_row == part
            if classes:  # a class that only this part has must be trained on
                stopping &= np.isin(y, y[~stopping])
            outputs.append(_member(x, y, weights, stopping, x_new, classes, int(random.integers(2**31))))
    mean: Array = np.mean(outputs, axis=0)
    return mean


def _member(
    x: NDArray[Any],
    y: NDArray[Any],
    weights: Array,
    stopping: NDArray[np.bool_],
    x_new: NDArray[Any],
    classes: int,
    seed: int,
) -> Array:
    can_stop = bool(stopping.any())
    large = len(y) > _LARGE
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    trees = kind(
        learning_rate=0.1 if large else 0.2,
        max_iter=300 if can_stop else 10,
        max_leaf_nodes=31 if large else 14,
        min_samples_leaf=int(np.clip(len(y) // 30, 2, 10)),
        l2_regularization=1,
        max_features=0.5,
        early_stopping=can_stop,
        n_iter_no_change=10 if large else 5,
        tol=1e-4,
        random_state=seed,
    )
    arguments = {"X_val": x[stopping], "y_val": y[stopping]} if can_stop else {}
    if np.ptp(weights):  # with weights, even equal ones, scikit-learn is slower
        arguments["sample_weight"] = weights[~stopping]
        if can_stop:
            arguments["sample_weight_val"] = weights[stopping]
    trees.fit(x[~stopping], y[~stopping], **arguments)

    # scikit-learn keeps the rounds that came after the best one.
    best = int(np.argmax(trees.validation_score_[1:])) if can_stop else trees.n_iter_ - 1
    stages = trees.staged_predict_proba(x_new) if classes else trees.staged_predict(x_new)
    outputs: Array = next(islice(stages, best, None))
    return outputs.reshape(len(x_new), -1)


def _fullest_columns(x: NDArray[Any]) -> Index:
    """All columns or, of a large table, those with the fewest zeros: the rarest categories are left out."""
    filled = np.count_nonzero(x, axis=0)
    well_filled = int((filled > len(x) / 8).sum())
    most = max(_FEWEST_COLUMNS, _CELLS // len(x), well_filled)
    return np.sort(np.argsort(-filled, kind="stable")[:most])
