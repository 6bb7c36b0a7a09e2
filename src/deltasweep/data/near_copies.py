"""Rows that differ only slightly, such as the visits of one patient in a table that does not name the patients.

In a table that is merely dense, a wider radius always takes in more neighbours. Near copies form clumps with empty
space between them, so there is a radius that can be widened without taking in any more.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from deltasweep.data.columns.profile import MANY
from deltasweep.data.splits.rows import Index

Floats = NDArray[np.float64]
_FEWEST_COLUMNS = 4  # of fine measurements; in fewer, unrelated rows come close by chance
_DISTANCES = 2_000_000  # about as many are measured in the search for a radius
_SAMPLE = (64, 400)  # the fewest and the most rows whose neighbours are counted
_STEP = 1.05  # from one radius that is tried to the next
_WIDER = 4  # steps across the empty space
_MOST_ADDED = 0.1  # as a share of the neighbours; even rows along a line would add 0.2
_LARGEST_CLUMP = 0.1  # as a share of the rows
_MOST_NEIGHBOURS = 300  # of a row, on average


class Clumps(NamedTuple):
    numbers: Index  # by row, from 0
    trios: Index  # shape (3, sample): a row, its nearest copy, and the nearest row of another clump


def find_clumps(features: pd.DataFrame, copies: Index) -> Clumps | None:
    """Exact copies, which share a number in `copies`, count as one row."""
    _, distinct, of_row = np.unique(copies, return_index=True, return_inverse=True)
    points = _standardised(features.select_dtypes(np.float64).to_numpy()[distinct])
    rows, columns = points.shape
    if columns < _FEWEST_COLUMNS:
        return None
    sample = np.random.default_rng(0).permutation(rows)[: np.clip(_DISTANCES // rows, *_SAMPLE)]
    lengths = (points**2).sum(1)
    squares = lengths[sample, None] - 2 * points[sample] @ points.T + lengths  # of the distances
    squares[np.arange(len(sample)), sample] = np.inf
    radius = _radius(squares, np.sqrt(2 * columns))
    if radius is None:
        return None

    from sklearn.neighbors import radius_neighbors_graph

    _, clump = connected_components(radius_neighbors_graph(points, radius), directed=False)
    if np.bincount(clump).max() > _LARGEST_CLUMP * rows:
        return None
    others = np.where(clump[sample, None] == clump, np.inf, squares)
    trios = np.array([sample, squares.argmin(1), others.argmin(1)])[:, squares.min(1) <= radius**2]
    return Clumps(pd.factorize(clump[of_row])[0], distinct[trios])


def with_near_copies(features: pd.DataFrame, copies: Index) -> Index:
    clumps = find_clumps(features, copies)
    return clumps.numbers if clumps else copies


def _standardised(numbers: Floats) -> Floats:
    """Only the columns of many values: coarse ones make clumps of their own. A missing value becomes the mean."""
    fine = []
    for column in numbers.T:
        known = np.sort(column[~np.isnan(column)])
        if np.count_nonzero(np.diff(known)) >= MANY:
            tail = len(known) // 100  # so that an outlier does not shrink its column
            usual = known[tail : len(known) - tail]
            fine.append(np.nan_to_num(column - usual.mean()) / (usual.std() or known.std()))
    return np.array(fine).reshape(len(fine), len(numbers)).T


def _radius(squares: Floats, typical: float) -> float | None:
    """The middle of the emptiest space around the sampled rows, if that is empty enough."""
    sample, rows = squares.shape
    radii = typical / _STEP ** np.arange(140, 0, -1)
    most = int(sample * min(_MOST_NEIGHBOURS, _LARGEST_CLUMP * rows / 2))
    nearest = np.sort(np.partition(squares, 2 * most, axis=None)[: 2 * most])
    within = np.searchsorted(nearest, radii**2)
    inner, added = within[:-_WIDER], within[_WIDER:] - within[:-_WIDER]
    growth = np.where(inner <= most, (added + 3) / np.maximum(inner, 1), np.inf)  # 3 more, as a few pairs prove nothing
    best = int(growth.argmin())
    return float(radii[best + _WIDER // 2]) if growth[best] < _MOST_ADDED else None
