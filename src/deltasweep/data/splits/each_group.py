"""The folds of `split.leave_out`: each group is scored by a network that was trained on all the others."""

import numpy as np

from deltasweep.data.splits.rows import GroupedLabels, Index, Mask, tied_to
from deltasweep.errors import UserError
from deltasweep.settings import limits
from deltasweep.support.wording import count


def group_folds(rows: GroupedLabels, names: Index, ties: list[Index], column: str) -> tuple[Mask, Mask, list[str]]:
    """The masks of training and held-out rows, and notices. `names` numbers each row's group, with -1 for a gap."""
    groups = np.unique(names[names >= 0])
    if not 2 <= len(groups) <= limits.FOLDS:
        raise UserError(
            f"split.leave_out needs from 2 to {limits.FOLDS:,} groups to train on, and {column!r} has "
            f"{len(groups):,}. Name another column, or keep many groups whole with split.group."
        )
    training = [np.ones(len(rows), dtype=bool)]
    held_out = [np.zeros(len(rows), dtype=bool)]
    for group in groups:
        others = names != group
        if not rows.at(others).can_be_learnt:
            raise UserError(f"Without one group of {column!r}, one class is left to train on. Change split.leave_out.")
        new = ~others & ~tied_to(others, ties)
        if new.any():
            training.append(others)
            held_out.append(new)
    if len(held_out) < 3:
        raise UserError(f"The groups of {column!r} repeat each other's rows, so they cannot test each other.")

    notices = [f"Each of the {len(groups):,} groups of {column!r} is left out in turn."]
    unscored = int((~np.any(held_out, axis=0)).sum())
    if unscored:
        notices.append(f"The folds do not score {count(unscored, 'row')} with no group, or with a copy in another.")
    return np.array(training), np.array(held_out), notices
