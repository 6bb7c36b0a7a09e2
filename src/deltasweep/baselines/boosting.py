"""Boosted trees, grown by CatBoost and then read into `portable.trees`.

Why CatBoost: its JSON export is public, where scikit-learn's trees are private and took about twice as long. It uses no
OpenMP and has wheels for Linux, macOS and Windows, where LightGBM needs Homebrew's libomp, which crashes beside
PyTorch on macOS. Only Linux has been run.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.baselines.base import BaselineFold, FoldModel, Index, class_shares, mean
from deltasweep.metrics.predictions import Array
from deltasweep.portable.trees import Trees

_CELLS = 5_000_000  # a larger table is learnt from its fullest columns
_FEWEST_COLUMNS = 200
_LONG_FOLD = 6_000  # rows
# CatBoost sees inputs in whole steps of 1 / _GRID, and borders lie between steps. So no rounding error, in which the
# exports may differ from NumPy, decides on which side a row falls: sin(pi) is 0 to every tree.
_GRID = np.float32(2**20)
_CHECKED_ROWS = 200  # of the training rows, and of the held-out ones


def parameters(rows: int, outputs: int) -> dict[str, Any]:
    """For a fold of that size. `portable.trees` takes up to 32 leaves."""
    leaves, rate, rounds = (32, 0.12, 600) if rows >= _LONG_FOLD else (24, 0.08, 400)
    stride = min(max(outputs / 4, 1), 3)  # a round takes longer with each class, so many get fewer and larger steps
    return {
        "grow_policy": "Lossguide",
        "max_leaves": leaves,
        "depth": 10,
        "min_data_in_leaf": 10,
        "learning_rate": rate * stride,
        "l2_leaf_reg": 0.3,
        "random_strength": 0,
        "score_function": "L2",
        "rsm": 0.4,
        "border_count": 128,
        "bootstrap_type": "No",
        "boosting_type": "Plain",
        "leaf_estimation_iterations": 1,
        "iterations": round(rounds / stride),
        "od_wait": 20,
    }


def class_trees(fold: BaselineFold) -> FoldModel:
    logs = np.log(class_shares(fold))
    if len(logs) == 2:
        return boosted(fold, "Logloss", "softmax", bias=logs[1:] - logs[0])
    return boosted(fold, "MultiClass", "softmax", bias=logs)


def number_trees(fold: BaselineFold) -> FoldModel:
    return boosted(fold, "RMSE", "linear", bias=mean(fold))


def boosted(
    fold: BaselineFold,
    loss: str,
    output: str,
    bias: Array,
    offsets: Any = (0, 0),
    last_bias: Callable[[Trees], NDArray[Any]] = lambda trees: trees.bias,
) -> FoldModel:
    """Stopped early on the held-out rows. While they grow, z starts at the bias plus the `offsets` of the training rows
    and of the held-out ones. The grown trees then get their `last_bias`."""
    columns = _fullest_columns(fold.x)
    x, x_new = _in_steps(fold.x, columns), _in_steps(fold.x_new, columns)
    if not np.ptp(x, axis=0).any():  # CatBoost refuses such a table
        trees = _as_trees([{"value": 0 * bias}], bias, output)
        return FoldModel.of(replace(trees, bias=last_bias(trees).astype(np.float32)), fold)

    import catboost  # most runs do not need it

    def pool(x: NDArray[np.float32], y: NDArray[Any], weights: Array, offsets: Any) -> Any:
        start = np.zeros((len(x), 1)) + bias + offsets
        return catboost.Pool(x, y, weight=weights if weights.any() else None, baseline=start, thread_count=1)

    fixed = {"loss_function": loss, "random_seed": fold.seed, "od_type": "Iter", "use_best_model": False}
    unobtrusive = {"thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
    model = catboost.CatBoost(parameters(len(x), len(bias)) | fixed | unobtrusive | {"allow_const_label": True})
    model.fit(
        pool(x, fold.y, fold.weights, offsets[0]),
        eval_set=pool(x_new, fold.y_new, fold.weights_new, offsets[1]),
        callbacks=[SimpleNamespace(after_iteration=lambda _: not fold.should_stop())],
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(Path(folder, "trees.json"), "json")
        grown = _as_trees(json.loads(Path(folder, "trees.json").read_bytes())["trees"], bias, output)

    losses = np.array(model.get_evals_result()["validation"][loss])[: len(grown.inputs)]
    best = int(np.nanargmin(losses)) + 1
    trees = replace(grown.first(best), inputs=columns[grown.inputs[:best]].astype(np.int32))

    some = np.vstack([fold.x[:_CHECKED_ROWS], fold.x_new[:_CHECKED_ROWS]])
    theirs = model.predict(_in_steps(some, columns), "RawFormulaVal", ntree_end=best, thread_count=1)
    if not np.allclose(trees.z(some), theirs.reshape(len(some), -1) + bias, rtol=1e-5, atol=1e-5):
        raise ValueError(f"Read from CatBoost {catboost.__version__}, they predict otherwise than it does.")
    grown, x_new = replace(grown, bias=last_bias(trees).astype(np.float32)), fold.x_new[:, columns]
    return FoldModel(replace(trees, bias=grown.bias), losses, lambda rounds: grown.first(rounds).outputs(x_new))


def _in_steps(x: NDArray[Any], columns: Index) -> NDArray[np.float32]:
    steps: NDArray[np.float32] = x.T[columns].T.astype(np.float32, copy=False)  # CatBoost takes columns without a copy
    steps *= _GRID
    return np.rint(steps, out=steps)


def _as_trees(roots: list[dict[str, Any]], bias: Array, output: str) -> Trees:
    """From CatBoost's JSON, in which a node has a `value`, or else a `split` with a `left` and a `right` node."""
    parts = [_splits_and_values(root) for root in roots]
    most = max(1, *(len(splits) for splits, _ in parts))
    table = np.tile([0, np.inf, -1, -1], (len(roots), most, 1))
    leaves = np.zeros((len(roots), most + 1, len(bias)), np.float32)
    for tree, (splits, values) in enumerate(parts):
        table[tree, : len(splits)] = np.reshape(splits, (-1, 4))
        leaves[tree, : len(values)] = np.reshape(values, (len(values), -1))

    last_step = np.floor(table[..., 1].astype(np.float32))  # that goes left
    border = last_step + np.float32(0.5)
    border = np.where(np.rint(border) > last_step, np.nextafter(border, np.float32(-np.inf)), border)
    children = np.where(table[..., 2:] < 0, most - 1 - table[..., 2:], table[..., 2:]).astype(np.uint8)
    return Trees(table[..., 0].astype(np.int32), border / _GRID, children, leaves, bias.astype(np.float32), output)


def _splits_and_values(root: dict[str, Any]) -> tuple[list[list[float]], list[Any]]:
    """A split is its input, its border and its two children, of which leaves are counted from -1 downwards."""
    splits: list[list[float]] = []
    values = []

    def number(node: dict[str, Any]) -> int:
        if "value" in node:
            values.append(node["value"])
            return -len(values)
        place = len(splits)
        splits.append([node["split"]["float_feature_index"], node["split"]["border"]])
        splits[place] += number(node["left"]), number(node["right"])
        return place

    number(root)
    return splits, values


def _fullest_columns(x: NDArray[Any]) -> Index:
    """All columns or, of a large table, those with the fewest zeros: the rarest categories are left out."""
    filled = np.count_nonzero(x, axis=0)
    well_filled = int((filled > len(x) / 8).sum())
    most = max(_FEWEST_COLUMNS, _CELLS // len(x), well_filled)
    return np.sort(np.argsort(-filled, kind="stable")[:most])
