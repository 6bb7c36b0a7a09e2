"""Evens out a split of whole groups, so that each part gets its share of the rows of each stratum.

scikit-learn draws groups, whatever their size. A draw that is near enough stays as it is. Otherwise groups are
moved or swapped between the parts, the most helpful change first, for as long as that helps.
"""

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.splits.rows import Index

Amounts = NDArray[np.float64]
_CANDIDATES = 200  # groups tried on each side of a swap
_MOST_CHANGES = 500
_NO_GROUP = -1


def balanced(counts: Index, part_of: Index, shares: list[float], tolerance: float, seed: int) -> Index:
    """Each group's part. `counts` has its rows by stratum, and `part_of` the part that it was drawn for."""
    random = np.random.default_rng(seed)
    part_of = part_of.copy()
    wanted = np.outer(shares, counts.sum(0))
    for _ in range(_MOST_CHANGES):
        held = np.zeros_like(wanted)
        np.add.at(held, part_of, counts)
        too_far = np.abs(held - wanted) >= np.maximum(1, tolerance * wanted)
        uneven = np.flatnonzero(too_far.any(1) | (held.sum(1) == 0)).tolist()
        if not any(_improve(part, counts, part_of, held, wanted, random) for part in uneven):
            break
    return part_of


def _improve(
    part: int, counts: Index, part_of: Index, held: Amounts, wanted: Amounts, random: np.random.Generator
) -> bool:
    """Make the best move or swap between this part and another, in `part_of`. False if none helps."""
    groups = _one_of_each_kind(counts, part_of, random)
    leaving = np.append(groups[part_of[groups] == part][:_CANDIDATES], _NO_GROUP)
    arriving = groups[part_of[groups] != part][:_CANDIDATES]
    # A swap with no group is a move, and any other part can take the group that leaves.
    other_parts = np.delete(np.arange(len(held)), part)
    other = np.append(part_of[arriving], other_parts)
    arriving = np.append(arriving, np.full(len(other_parts), _NO_GROUP))

    rows_of = np.vstack([counts, np.zeros_like(counts[0])])  # the last line is that of no group
    gained = rows_of[arriving] - rows_of[leaving, None]  # leaving, arriving, stratum
    before = _misfit(held[part], wanted[part]) + _misfit(held[other], wanted[other])
    after = _misfit(held[part] + gained, wanted[part]) + _misfit(held[other] - gained, wanted[other])
    benefit = before - after
    if benefit.max() < 1e-3:
        return False
    best_leaving, best_arriving = np.unravel_index(benefit.argmax(), benefit.shape)
    if leaving[best_leaving] != _NO_GROUP:
        part_of[leaving[best_leaving]] = other[best_arriving]
    if arriving[best_arriving] != _NO_GROUP:
        part_of[arriving[best_arriving]] = part
    return True


def _one_of_each_kind(counts: Index, part_of: Index, random: np.random.Generator) -> Index:
    """Groups in a random order. Of those in one part that have the same counts, one stands for all."""
    order = random.permutation(len(counts))
    kinds = np.column_stack([part_of, counts])[order]
    first = np.unique(kinds, axis=0, return_index=True)[1]
    return order[np.sort(first)]


def _misfit(held: Amounts, wanted: Amounts) -> Amounts:
    """Chi-squared over the strata. A stratum with no row is worse than any imbalance, and an empty part is worst."""
    chi_squared = ((held - wanted) ** 2 / np.maximum(wanted, 1e-9)).sum(-1)
    lacking = held == 0
    misfit: Amounts = chi_squared + 1e7 * lacking.sum(-1) + 1e10 * lacking.all(-1)
    return misfit
