"""What a baseline learns from in one fold, and the parts of it on which it tunes itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Index = NDArray[np.int64]


@dataclass(frozen=True)
class BaselineFold:
    x: NDArray[Any]
    y: NDArray[Any]
    weights: NDArray[np.float64]
    groups: Index
    x_new: NDArray[Any]  # the held-out rows
    seed: int

    def at(self, rows: NDArray[Any]) -> "BaselineFold":
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], groups=self.groups[rows])


def deal(y: NDArray[Any], groups: Index, parts: int, random: np.random.Generator) -> Index:
    """Each row's part. Groups are dealt out whole in the order of their targets, so that the parts are alike."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    if not group_of_row.any():  # a single group can only be parted by rows
        group_of_row = np.arange(len(y))
    means = np.bincount(group_of_row, y) / np.bincount(group_of_row)
    places = np.lexsort((random.random(len(means)), means)).argsort()
    part_of_row: Index = places[group_of_row] % parts
    return part_of_row


def subsample(strata: NDArray[Any], most: int, random: np.random.Generator) -> Index:
    """At most this many rows. The commonest strata are thinned first, so that a rare one keeps its rows."""
    place_in_stratum = np.zeros(len(strata), dtype=np.int64)
    for stratum in np.unique(strata):
        rows = strata == stratum
        place_in_stratum[rows] = random.permutation(rows.sum())
    return np.sort(np.argsort(place_in_stratum, kind="stable")[:most])
