"""The variance of a sum over rows, where the rows of one group are alike.

It takes all groups to be equally alike (the exchangeable correlation of Liang and Zeger). A sandwich estimate assumes
less, but it is far too small for a level that has few rows, no events, or only a group or two.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deltasweep.metrics.predictions import Array

Groups = NDArray[np.intp]


def likeness(residuals: Array, spreads: Array, groups: Groups) -> float:
    """The correlation of two residuals of one group, from 0 to 1. `spreads` are their standard deviations."""
    if np.bincount(groups).max() < 2:
        return 0

    def sum_over_pairs(values: Array) -> float:
        totals = np.bincount(groups, values)
        return float(totals @ totals - values @ values)

    if_copies = sum_over_pairs(spreads)
    return float(np.clip(sum_over_pairs(residuals) / if_copies, 0, 1)) if if_copies > 0 else 1


def covariance_of_sums(spreads: Any, groups: Groups, alike: float) -> Any:
    """`spreads` is (row, sum), dense or sparse: the standard deviation of what the row adds to that sum, signed."""
    by_group = sums_by_group(spreads, groups)
    return alike * (by_group.T @ by_group) + (1 - alike) * (spreads.T @ spreads)


def sums_by_group(values: Any, groups: Groups) -> Any:
    """From (row, column) to (group, column)."""
    rows = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups)), (groups, rows))) @ values
