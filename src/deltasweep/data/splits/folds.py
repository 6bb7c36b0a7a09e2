"""The folds of a random split: as many as the groups allow, and only repeats that add evidence."""

import numpy as np

from deltasweep.data.splits.drawn import draw_folds
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.errors import UserError
from deltasweep.settings import SplitSettings
from deltasweep.support.wording import count

_NEARLY_THE_SAME = 0.8  # the rows that are in both of two folds, over those that are in either


def random_folds(rows: GroupedLabels, settings: SplitSettings, lumpy: bool, seed: int) -> tuple[Mask, list[str]]:
    """The (fold, row) mask of held-out rows, and notices."""
    folds = min(settings.folds, rows.group_count)
    rows.require_of_each_class(max(folds, 1), settings.folds)
    if folds == 1:
        raise UserError("Only one group is left to train on. Set split.test_size=0 or split.folds=0.")

    notices = []
    if folds < settings.folds:
        units = "groups" if settings.group else "distinct rows"
        notices.append(f"There are only {folds} {units} to train on, so each is one fold.")
    held_out = [np.zeros(len(rows), dtype=bool)]
    if folds:
        repeats = _new_repeats(draw_folds(rows, folds, settings.repeats, lumpy, seed), folds, rows, settings)
        held_out += [fold_of_row == fold for fold_of_row in repeats for fold in range(folds)]
        if len(repeats) < settings.repeats:
            notices.append(
                f"Using {len(repeats)} of the {settings.repeats} split.repeats: with "
                f"{count(rows.group_count, 'group' if settings.group else 'distinct row')} in {folds} folds, more "
                "would be identical or nearly so, which is no new evidence."
            )

    if not all(rows.at(~held).can_be_learnt for held in held_out):
        raise UserError("Keeping groups together leaves a fold with one class to train on. Change split.group.")
    return np.array(held_out), notices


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
