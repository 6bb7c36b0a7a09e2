"""A test set and folds drawn at random. They are stratified, and groups stay whole."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, StratifiedGroupKFold, StratifiedKFold, train_test_split

from deltasweep.data.splits.balance import balanced
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.errors import UserError
from deltasweep.findings import Finding, Severity, acted
from deltasweep.settings import SplitSettings
from deltasweep.support.wording import count

_FEW_GROUPS = 100
_TEST_TOLERANCE = 0.1  # how far a stratum's rows may be from their aim, as a share of it
_FOLD_TOLERANCE = 0.25
_NEARLY_THE_SAME = 0.8  # the rows that are in both of two folds, over those that are in either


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
    draw = _draw_large_groups if lumpy or strata.fewest_groups < folds else _draw_like_rows
    drawn = []
    for _ in range(repeats):
        fold_of_group = draw(strata, folds, random)
        if strata.grouped:
            fold_of_group = balanced(strata.counts, fold_of_group, [1 / folds] * folds, _FOLD_TOLERANCE, seed)
        drawn.append(fold_of_group[strata.group_of_row])
    return drawn


def _draw_like_rows(strata: _Strata, folds: int, random: np.random.RandomState) -> Index:
    fold_of_group = np.zeros(len(strata.counts), dtype=np.int64)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=random)
    for fold, (_, groups) in enumerate(splitter.split(fold_of_group, strata.of_group)):
        fold_of_group[groups] = fold
    return fold_of_group


def _draw_large_groups(strata: _Strata, folds: int, random: np.random.RandomState) -> Index:
    fold_of_group = np.zeros(len(strata.counts), dtype=np.int64)
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=random)
    for fold, (_, rows) in enumerate(splitter.split(strata.of_row, strata.of_row, strata.group_of_row)):
        fold_of_group[strata.group_of_row[rows]] = fold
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
