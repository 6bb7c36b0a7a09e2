"""The groups that `split.group` names, joined with those of repeated rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from deltasweep.data.markers import as_categories
from deltasweep.data.reading.table import Table
from deltasweep.data.spellings import cell_levels, count_spellings, gap_word_notices, spelling_notices
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count


class Groups(NamedTuple):
    numbers: NDArray[np.int64]
    names: NDArray[np.object_] | None  # by row; None for a gap
    notices: list[str]


def read_groups(
    table: Table, group: str, repeats: NDArray[np.int64], settings: DataSettings, notation: Notation
) -> Groups:
    name = table.find(group, "split.group")
    column = as_categories(name, table, settings)
    distinct = column.distinct(table.cells[name], notation)
    spellings = count_spellings(distinct, column.as_written, notation)
    levels = pd.Series(cell_levels(distinct, column.as_written, notation), dtype=object)
    named = distinct.by_row(pd.factorize(levels)[0].tolist(), -1)
    usual = [ways.most_common(1)[0][0] for ways in spellings.values()]
    names = np.array([*usual, None], dtype=object)[named]

    numbers = _joined(repeats, named)
    notices = [f"Rows with the same {name!r} stay together, in {count(numbers.max() + 1, 'group')}."]
    notices += _gap_notices(name, named)
    notices += spelling_notices(column, spellings, notation)
    notices += gap_word_notices([column], table.cells)
    return Groups(numbers, names, notices)


def _gap_notices(name: str, named: NDArray[np.int64]) -> list[str]:
    gaps = int((named < 0).sum())
    if not gaps:
        return []
    if np.bincount(named[named >= 0], minlength=1).max() < 2:
        raise UserError(
            f"split.group names {name!r}, which is empty in {count(gaps, 'row')} and has no value twice, so it keeps "
            "no rows together. If a value stands for the rows below it, as in merged cells, write it in each of them."
        )
    return [
        f"{name!r} is empty in {count(gaps, 'row')}, and each is a group of its own. If they belong with other rows, "
        "the scores are too good: fill them in."
    ]


def _joined(repeats: NDArray[np.int64], named: NDArray[np.int64]) -> NDArray[np.int64]:
    """Groups that keep both kinds together. A row whose group cell is empty is tied only to its repeats."""
    rows = len(repeats)
    has_name = named >= 0
    # A graph with a node for each group of repeats, then one for each name. A row links its two nodes.
    ends = (repeats[has_name], rows + named[has_name])
    links = coo_array((np.ones(has_name.sum()), ends), (2 * rows, 2 * rows))
    _, component = connected_components(links, directed=False)
    groups: NDArray[np.int64] = pd.factorize(component[repeats])[0]
    return groups
