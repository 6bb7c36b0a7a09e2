"""A split in time: every scored row is later than all the rows that its model was trained on."""

import numpy as np

from deltasweep.data.splits.rows import GroupedLabels, Index, Mask, tied_to
from deltasweep.errors import UserError
from deltasweep.settings import SplitSettings
from deltasweep.support.wording import count


def latest_rows(ranks: Index, settings: SplitSettings) -> Mask:
    """The test set: as near to `split.test_size` of the rows as equal times allow."""
    if not settings.test_size:
        return np.zeros(len(ranks), dtype=bool)
    (start,) = _cuts(ranks, [1 - settings.test_size], settings)
    return ranks >= start


def forward_folds(
    rows: GroupedLabels, ranks: Index, ties: list[Index], settings: SplitSettings
) -> tuple[Mask, Mask, list[str]]:
    """The masks of training and held-out rows, and notices. Each period but the first is held out once."""
    rows.require_of_each_class(1, settings.folds)
    training = [np.ones(len(rows), dtype=bool)]
    held_out = [np.zeros(len(rows), dtype=bool)]
    if not settings.folds:
        return np.array(training), np.array(held_out), []

    shares = [fold / (settings.folds + 1) for fold in range(1, settings.folds + 1)]
    starts = _cuts(ranks, shares, settings)
    ends = [*starts[1:], ranks.max() + 1]
    unscored = 0
    for start, end in zip(starts, ends, strict=True):
        past = ranks < start
        period = (ranks >= start) & (ranks < end)
        new = period & ~tied_to(past, ties)
        unscored += int(period.sum() - new.sum())
        if new.any() and rows.at(past).can_be_learnt:
            training.append(past)
            held_out.append(new)

    folds = len(held_out) - 1
    needs = "Each fold needs a time of its own and rows from new groups"
    if rows.classes:
        needs += ", and two classes among the earlier rows"
    if not folds:
        raise UserError(f"split.time leaves no fold. {needs}. Change split.time or split.group, or set split.folds=0.")
    notices = []
    if folds < settings.folds:
        notices.append(f"split.time allows only {count(folds, 'fold')}. {needs}.")
    if unscored:
        notices.append(f"The folds do not score {count(unscored, 'row')} whose group or copy is in an earlier period.")
    return np.array(training), np.array(held_out), notices


def _cuts(ranks: Index, shares: list[float], settings: SplitSettings) -> list[int]:
    """The ranks before which about these shares of the rows lie. No cut parts equal times."""
    share_up_to = np.bincount(ranks).cumsum()[:-1] / len(ranks)
    if not len(share_up_to):
        raise UserError(
            f"The split.time column {settings.time!r} has too few different times for a test set and folds. "
            "Use a finer time, or set split.folds=0 or split.test_size=0."
        )
    return sorted({int(np.abs(share_up_to - share).argmin()) + 1 for share in shares})
