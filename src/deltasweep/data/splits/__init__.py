"""The split stage: a test set, and folds of the remaining rows. Groups stay whole."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deltasweep.data.splits.drawn import draw_test, is_lumpy
from deltasweep.data.splits.folds import random_folds
from deltasweep.data.splits.named import GroupNames
from deltasweep.data.splits.rows import Index, Rows, Split
from deltasweep.portable.cells import Notation
from deltasweep.settings import SplitSettings

__all__ = ["Split", "split"]


def split(
    labels: NDArray[Any],
    groups: Index,
    classes: list[str],
    settings: SplitSettings,
    seed: int,
    *,
    group_names: ArrayLike | None = None,
    notation: Notation = Notation(),
) -> Split:
    """Split a table's rows. For regression, `classes` is empty and `labels` holds the numbers."""
    rows = Rows(labels, groups, classes)
    in_test = draw_test(rows, settings, seed)
    train, test = np.flatnonzero(~in_test), np.flatnonzero(in_test)
    held_out, notices = random_folds(rows.at(train), settings, is_lumpy(rows, settings), seed)
    if group_names is not None and len(test):
        notices.insert(0, GroupNames(group_names, notation).describe(test))
    return Split(train, test, ~held_out, held_out, notices)
