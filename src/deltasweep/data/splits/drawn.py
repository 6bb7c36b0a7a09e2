"""A test set and folds drawn at random. They are stratified, and groups stay whole."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.errors import UserError
from deltasweep.findings import Finding, Severity, acted
from deltasweep.settings import SplitSettings
from deltasweep.support.wording import count

_FEW_GROUPS = 100
_TEST_TOLERANCE = 0.1  # how far a stratum's rows may be from their aim, as a share of it
_FOLD_TOLERANCE = 0.25
_NEARLY_THE_SAME = 0.8  # the rows that are in both of two folds, over those that are in either
Amounts = NDArray[np.float64]
_CANDIDATES = 200  # groups tried on each side of a swap
_MOST_CHANGES = 500
_NO_GROUP = -1


@dataclass(frozen=True)
class _Strata:
    of_row: Index
    group_of_row: Index  # numbered from 0, with no number left out
    counts: Index  # group, stratum

    @classmethod
    def of(cls, rows: GroupedLabels, wanted: int, seed: int) -> "_Strata":
        of_row = rows.strata(wanted, seed)
        group_of_row = np.unique(rows.groups, return_inverse=True)[1]
        counts = np.zeros((group_of_row.max() + 1, of_row.max() + 1), dtype=np.int64)
        np.add.at(counts, (group_of_row, of_row), 1)
        return cls(of_row, group_of_row, counts)

    @property
    def grouped(self) -> bool:
        return len(self.counts) < len(self.of_row)

    @property
    def of_group(self) -> Index:
        """Each group's commonest stratum."""
        commonest: Index = self.counts.argmax(1)
        return commonest

    @property
    def fewest_groups(self) -> int:
        return int(np.bincount(self.of_group, minlength=self.counts.shape[1]).min())


def is_lumpy(rows: GroupedLabels, settings: SplitSettings) -> bool:
    """Many small groups are drawn like rows. A few large ones, such as hospitals, need splitters for groups."""
    if rows.group_count == len(rows):
        return False
    if settings.group is not None and rows.group_count < _FEW_GROUPS:
        return True
    return rows.has_fixed_strata and _Strata.of(rows, 1, 0).fewest_groups < 2 * max(settings.folds, 2)


def draw_test(rows: GroupedLabels, settings: SplitSettings, seed: int) -> Mask:
    from sklearn.model_selection import GroupShuffleSplit, train_test_split  # a second that `predict` need not wait

    share = settings.test_size
    if not share:
        return np.zeros(len(rows), dtype=bool)
    rows.require(2, settings.folds)
    smaller_side = int(rows.group_count * min(share, 1 - share))
    strata = _Strata.of(rows, smaller_side // 2, seed)
    groups = np.arange(len(strata.counts))
    try:
        if is_lumpy(rows, settings) or (strata.grouped and not rows.has_fixed_strata):
            _, drawn = next(GroupShuffleSplit(1, test_size=share, random_state=seed).split(groups, groups=groups))
        else:
            _, drawn = train_test_split(groups, test_size=share, stratify=strata.of_group, random_state=seed)
    except ValueError:
        for_classes = f" for {strata.counts.shape[1]} classes" if rows.has_fixed_strata else ""
        raise UserError(
            f"split.test_size={share} leaves one side too small{for_classes} in "
            f"{count(len(groups), 'distinct row')} or groups. Change it, or set it to 0."
        ) from None
    side = np.isin(groups, drawn).astype(np.int64)
    if strata.grouped:
        even = balanced(strata.counts, side, [1 - share, share], _TEST_TOLERANCE, seed)
        if (even == 0).sum() > 1 or not settings.folds:  # one huge group must not be all that the folds have
            side = even
    in_test: Mask = side[strata.group_of_row] == 1
    return in_test


def _draw_folds(rows: GroupedLabels, folds: int, repeats: int, lumpy: bool, seed: int) -> list[Index]:
    """For each repeat, the fold that holds out each row."""
    strata = _Strata.of(rows, rows.group_count // (2 * folds), seed)
    random = np.random.RandomState(seed)
    drawn = []
    for _ in range(repeats):
        fold_of_group = _draw_groups(strata, folds, lumpy or strata.fewest_groups < folds, random)
        if strata.grouped:
            fold_of_group = balanced(strata.counts, fold_of_group, [1 / folds] * folds, _FOLD_TOLERANCE, seed)
        drawn.append(fold_of_group[strata.group_of_row])
    return drawn


def _draw_groups(strata: _Strata, folds: int, are_large: bool, random: np.random.RandomState) -> Index:
    """Each group's fold. Small groups are drawn like rows."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    fold_of_group = np.zeros(len(strata.counts), dtype=np.int64)
    if are_large:
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=random)
        for fold, (_, rows) in enumerate(splitter.split(strata.of_row, strata.of_row, strata.group_of_row)):
            fold_of_group[strata.group_of_row[rows]] = fold
    else:
        splitter = StratifiedKFold(folds, shuffle=True, random_state=random)
        for fold, (_, groups) in enumerate(splitter.split(fold_of_group, strata.of_group)):
            fold_of_group[groups] = fold
    return fold_of_group


def random_folds(rows: GroupedLabels, settings: SplitSettings, lumpy: bool, seed: int) -> tuple[Mask, list[Finding]]:
    """The (fold, row) mask of held-out rows, and findings. There are as many folds as the groups allow."""
    folds = min(settings.folds, rows.group_count)
    rows.require(max(folds, 1), settings.folds)
    if folds == 1:
        raise UserError("Only one group is left to train on. Set split.test_size=0 or split.folds=0.")

    findings, unit = [], "group" if settings.group else "row"
    if folds < settings.folds:
        findings.append(acted("fewer_folds", folds=folds, unit=unit))
    held_out = [np.zeros(len(rows), dtype=bool)]
    if folds:
        repeats = _new_repeats(_draw_folds(rows, folds, settings.repeats, lumpy, seed), folds, rows, settings)
        held_out += [fold_of_row == fold for fold_of_row in repeats for fold in range(folds)]
        if len(repeats) < settings.repeats:
            sizes = {"repeats": len(repeats), "asked": settings.repeats, "groups": rows.group_count, "folds": folds}
            findings.append(Finding("fewer_repeats", Severity.ACTED, values={**sizes, "unit": unit}))

    if not all(rows.at(~held).can_be_learnt for held in held_out):
        raise UserError(f"Keeping groups together leaves a fold with {rows.lack} to train on. Change split.group.")
    return np.array(held_out), findings


def _new_repeats(drawn: list[Index], folds: int, rows: GroupedLabels, settings: SplitSettings) -> list[Index]:
    """Repeats are kept or dropped whole, so that every row is held out equally often."""
    too_alike = _NEARLY_THE_SAME if settings.group else 1
    kept: list[Index] = []
    for repeat in drawn:
        if all(_likeness(repeat, earlier, folds) < too_alike for earlier in kept):
            kept.append(repeat)
    if settings.group:
        # A comparison counts each fold as an observation, and there are no more observations than groups.
        return kept[: rows.group_count // folds]
    return kept


def _likeness(one: Index, other: Index, folds: int) -> float:
    """The Jaccard index of the two most similar folds, one from each repeat."""
    in_both = np.bincount(one * folds + other, minlength=folds * folds).reshape(folds, folds)
    in_either = in_both.sum(1, keepdims=True) + in_both.sum(0) - in_both
    return float((in_both / in_either).max())


def balanced(counts: Index, part_of: Index, shares: list[float], tolerance: float, seed: int) -> Index:
    """Each group's part. `counts` has its rows by stratum, and `part_of` the part that it was drawn for.

    scikit-learn draws groups, whatever their size. A draw that is near enough stays as it is. Otherwise groups are
    moved or swapped between the parts, the most helpful change first, until each part has its share of each stratum.
    """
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
