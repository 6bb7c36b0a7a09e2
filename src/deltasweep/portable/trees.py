"""Boosted trees on NumPy, so that serving a model needs no boosting library."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .networks import Array, Weights, output_of

_TENSORS = ("inputs", "borders", "children", "values", "bias")
_ALL_LEAVES = np.uint32(2**32 - 1)
_JOINT_BINS = 64  # inputs with few borders, such as categories, share a table of up to this many lines
_MASKS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Trees:
    """z is the bias, plus the value of the leaf that a row reaches in each tree.

    A tree's nodes are numbered: first its splits, from the root at 0, and then its leaves, from left to right. It has
    at most 32 leaves. A smaller tree is filled up with splits that no row reaches.
    """

    inputs: NDArray[np.int32]  # tree, split
    borders: Weights  # tree, split; a row goes right if its input is above the border
    children: NDArray[np.uint8]  # tree, split, side: the nodes to the left and to the right
    values: Weights  # tree, leaf, unit; a single one is added to every unit
    bias: Weights  # unit
    output: str  # softmax, linear or exp

    def with_inputs(self, order: NDArray[np.intp]) -> Self:
        """The same trees for inputs that come in that order."""
        return replace(self, inputs=order.argsort()[self.inputs].astype(np.int32))

    def first(self, count: int) -> Self:
        return replace(self, **{name: getattr(self, name)[:count].copy() for name in _TENSORS[:-1]})

    def saved(self, prefix: str, tensors: dict[str, NDArray[Any]]) -> dict[str, Any]:
        """Adds its arrays to the model's tensors, and returns the rest as JSON."""
        tensors |= {f"{prefix}.trees.{name}": np.ascontiguousarray(getattr(self, name)) for name in _TENSORS}
        return {"trees": len(self.inputs), "output": self.output}

    @classmethod
    def restored(cls, saved: dict[str, Any], prefix: str, tensors: dict[str, NDArray[Any]]) -> Self:
        return cls(**{name: tensors[f"{prefix}.trees.{name}"] for name in _TENSORS}, output=saved["output"])

    @property
    def width(self) -> int:
        """The most numbers that one row takes, besides those that `z` itself keeps within bounds."""
        return len(self.bias)

    @cached_property
    def work(self) -> int:
        """About as many multiplications as take the time of one row."""
        return len(self.inputs) * (40 + 10 * int(self.values.shape[2]) + 2 * len(np.unique(self.inputs)))

    def outputs(self, x: NDArray[np.floating]) -> Array:
        return output_of(self.z(x), self.output)

    def z(self, x: NDArray[np.floating]) -> Array:
        """Shape (row, unit)."""
        scorer = self._scorer
        z = np.empty((len(x), len(self.bias)))
        for start in range(0, len(x), scorer.rows_at_once):
            rows = slice(start, start + scorer.rows_at_once)
            z[rows] = scorer.sums(x[rows]) + self.bias
        return z

    @cached_property
    def _scorer(self) -> "_QuickScorer":
        return _QuickScorer(self)

    def __getstate__(self) -> dict[str, Any]:
        """Its tables are many times its size."""
        return {name: value for name, value in vars(self).items() if name != "_scorer"}


class _QuickScorer:
    """Finds every tree's leaf without walking the trees (Lucchese et al., 2015).

    A mask has a bit for each leaf of a tree. An input above a split's border rules out the leaves to its left, and the
    row's leaf is the leftmost that no split rules out. So each input has a table of masks, with a line for each bin.
    """

    def __init__(self, trees: Trees) -> None:
        count, leaves, units = trees.values.shape
        keys = _keys(trees.inputs, trees.borders).ravel()
        self._borders, examples, places = np.unique(keys, return_index=True, return_inverse=True)
        masks = np.full((len(self._borders), count), _ALL_LEAVES)  # border, tree
        np.bitwise_and.at(masks, (places, np.arange(count).repeat(leaves - 1)), ~_left_leaves(trees.children).ravel())

        inputs, firsts, borders = np.unique(trees.inputs.flat[examples], return_index=True, return_counts=True)
        fewest_first = borders.argsort(kind="stable")
        tables: list[NDArray[np.uint32]] = []
        strides = []
        for first, its_borders in zip(firsts[fewest_first], borders[fewest_first], strict=True):
            below_all = np.full(count, _ALL_LEAVES)
            table = np.bitwise_and.accumulate(np.vstack([below_all, masks[first : first + its_borders]]))
            is_joined = bool(tables) and len(tables[-1]) * len(table) <= _JOINT_BINS
            strides.append(len(tables[-1]) if is_joined else 1)
            tables.append((table[:, None] & tables.pop()).reshape(-1, count) if is_joined else table)

        self._inputs, self._firsts = inputs[fewest_first, None], firsts[fewest_first, None]
        self._strides, self._first_inputs = np.array(strides)[:, None], np.flatnonzero(np.equal(strides, 1))
        self._masks, self._first_lines = np.vstack(tables), np.cumsum([0, *map(len, tables[:-1])])[:, None]
        self._values = np.ascontiguousarray(trees.values.reshape(-1, units).T, np.float64)
        self._before_the_tree = leaves * np.arange(count) - 1
        self.rows_at_once = max(1, _MASKS_AT_ONCE // (count * (len(tables) + 2 * units + 4) + 8 * len(inputs)))

    def sums(self, x: NDArray[np.floating]) -> Array:
        bins = self._borders.searchsorted(_keys(self._inputs, x.T[self._inputs[:, 0]])) - self._firsts  # input, row
        lines = np.add.reduceat(bins * self._strides, self._first_inputs) + self._first_lines  # table, row
        possible = np.bitwise_and.reduce(self._masks.take(lines, axis=0))  # row, tree
        leaves = np.bitwise_count(possible ^ (possible - 1)) + self._before_the_tree  # the lowest bit that is set
        sums: Array = self._values.take(leaves, axis=1).sum(2).T
        return sums


def _keys(inputs: NDArray[np.integer], values: NDArray[np.floating]) -> NDArray[np.int64]:
    """Integers that sort by the input and then by its value in float32, so that one search bins all inputs."""
    bits = (values.astype(np.float32) + np.float32(0)).view(np.int32)  # adding 0 turns -0 into 0
    return (inputs.astype(np.int64) << 32) + (bits ^ (bits >> 31 & 0x7FFFFFFF))


def _left_leaves(children: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Shape (tree, split): a mask of the leaves below the split's left child."""
    trees, splits, _ = children.shape
    tree, leftmost = np.arange(trees)[:, None, None], children.astype(np.int64)
    for _ in range(splits):
        if (leftmost >= splits).all():
            break
        leftmost = np.where(leftmost < splits, children[tree, leftmost.clip(max=splits - 1), 0], leftmost)
    bits = 1 << (leftmost - splits)
    return np.asarray(bits[..., 1] - bits[..., 0], np.uint32)
