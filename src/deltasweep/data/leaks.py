"""The rows that stay on one side of every split: those that repeat each other, and those of one group."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import pdtrc

from deltasweep.data.columns import ON_REQUEST, kind_of
from deltasweep.data.columns.category import cell_levels, count_spellings, missing_word_findings, spelling_findings
from deltasweep.data.columns.choice import choose_kind
from deltasweep.data.columns.profile import RawColumn, as_categories
from deltasweep.data.near_copies import with_near_copies
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, note, warning
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.schema import Schema
from deltasweep.settings import NEAR_COPIES, DataSettings
from deltasweep.support.wording import count

Codes = NDArray[np.int64]
Hashes = NDArray[np.uint64]
_MADE_UP_ROWS = 5_000
_FIRST_COLUMNS = 10  # of a wide table, which mostly tell all its rows apart
_CONFLICTING = 0.05  # copies of a row share its label; if this share of equal rows do not, they are no copies


def _as_codes(features: pd.DataFrame) -> Codes:
    """Shape (column, row): each cell's rank among its column's values, with -1 for a missing value."""
    return np.array([ranks(column) for _, column in features.items()], dtype=np.int64)


def ranks(column: pd.Series) -> Codes:
    if column.dtype != np.float64:
        return np.asarray(pd.factorize(column, sort=True)[0])
    values = column.to_numpy()  # NumPy sorts numbers faster than pandas hashes them
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])


def stable_order(codes: Codes) -> NDArray[np.intp]:
    """NumPy sorts integers of 16 bits by their digits, which is several times faster."""
    return np.argsort(codes.astype(np.int16) if codes.max(initial=0) < 2**15 else codes, kind="stable")


def _identical(codes: Codes) -> Codes:
    """The same number for rows with identical features, counting up in order of first appearance."""
    is_empty = (codes < 0).all(0)  # such a row, as when the only column is a remark, is no copy of another
    numbers: Codes = np.where(is_empty, np.cumsum(is_empty), 0)
    for column in codes:
        numbers = pd.factorize(numbers * (column.max() + 2) + column + 1)[0]
        if numbers.max() == len(numbers) - 1:  # all rows differ already
            break
    return numbers


def group_repeats(features: pd.DataFrame) -> tuple[Codes, list[Finding]]:
    """A group for each row, which keeps repeated rows together unless the repeats are natural."""
    rows, columns = features.shape
    if columns > 3 * _FIRST_COLUMNS and not features.iloc[:, :_FIRST_COLUMNS].duplicated().any():
        return np.arange(rows), []
    codes = _as_codes(features)
    groups = _identical(codes)
    repeats = int(rows - groups.max() - 1)
    if not repeats:
        return groups, []
    # Shuffling each column by itself destroys copies, and leaves the repeats that coarse columns give by chance.
    by_chance = rows - _identical(np.random.default_rng(0).permuted(codes, axis=1)).max() - 1
    if by_chance > rows / 4 and by_chance > repeats / 2:
        return np.arange(rows), [note("natural_repeats", rows=repeats)]
    return groups, [acted("repeated_rows", rows=repeats, distinct=rows - repeats)]


Chosen = Sequence[tuple[RawColumn, Column | None]]  # each column that could be a feature, and how it is read if it is


def compared_columns(chosen: Chosen, features: pd.DataFrame) -> pd.DataFrame:
    """The values by which copies are known. `data.dates` and `data.text` change none, and so move no test row.

    They are the numbers and categories and, only where those repeat by chance, also the dates and the text.
    """
    if chosen and all(column and not kind_of(column).key for _, column in chosen):
        return features[sorted(raw.name for raw, _ in chosen)]
    plain, others = {}, []
    for raw, column in sorted(chosen, key=lambda pair: pair[0].name):
        if column and not kind_of(column).key:
            plain[raw.name] = features[raw.name]
        elif column and not column.optional and (values := _without_request(raw, *ON_REQUEST)) is not None:
            plain[raw.name] = values
        elif any(kind.recognises(raw) for kind in ON_REQUEST.values()):
            others.append(raw)
    compared = pd.DataFrame(plain, features.index)
    if others and (not plain or any(each.code == "natural_repeats" for each in group_repeats(compared)[1])):
        words = {raw.name: _values(raw, as_categories(raw.name, raw.table, raw.settings)) for raw in others}
        return pd.DataFrame(plain | words, features.index)
    return compared if plain else features.sort_index(axis=1)  # as for a stored model, which has chosen its columns


def _without_request(raw: RawColumn, *keys: str) -> pd.Series | None:
    with suppress(UserError):  # as for numbers with a unit
        column, _ = choose_kind(replace(raw, settings=raw.settings.with_keys(dict.fromkeys(keys, ()))))
        return _values(raw, column) if column else None
    return None


def _values(raw: RawColumn, column: Column) -> pd.Series:
    return Schema((column,), raw.notation).features(raw.cells.to_frame())[raw.name]


class Groups(NamedTuple):
    numbers: NDArray[np.int64]
    names: NDArray[np.object_] | None  # by row; None for a missing value
    findings: list[Finding]


def read_groups(
    table: Table, group: str | None, compared: pd.DataFrame, repeats: Codes, settings: DataSettings, notation: Notation
) -> Groups:
    if group is None:
        return Groups(repeats, None, [])
    if group == NEAR_COPIES:
        return Groups(with_near_copies(compared, repeats), None, [])
    name = table.find(group, "split.group")
    column = as_categories(name, table, settings)
    distinct = column.distinct(table.cells[name], notation)
    spellings = count_spellings(distinct, column.as_written, notation)
    levels = pd.Series(cell_levels(distinct, column.as_written, notation), dtype=object)
    named = distinct.by_row(pd.factorize(levels)[0].tolist(), -1)
    usual = [ways.most_common(1)[0][0] for ways in spellings.values()]
    names = np.array([*usual, None], dtype=object)[named]

    numbers = _joined(repeats, named)
    findings = _rows_without_a_group(name, named)
    findings += spelling_findings(column, spellings, notation)
    findings += missing_word_findings([column], table.cells)
    return Groups(numbers, names, findings)


def _rows_without_a_group(name: str, named: NDArray[np.int64]) -> list[Finding]:
    gaps = int((named < 0).sum())
    if not gaps:
        return []
    if np.bincount(named[named >= 0], minlength=1).max() < 2:
        raise UserError(
            f"split.group names {name!r}, which is empty in {count(gaps, 'row')} and has no value twice, so it keeps "
            "no rows together. If a value stands for the rows below it, as in merged cells, write it in each of them."
        )
    return [warning("rows_without_a_group", name, rows=gaps)]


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


def matches_are_copies(
    features: pd.DataFrame, labels: NDArray[Any], fingerprints: Callable[[pd.DataFrame], Hashes], training: Hashes
) -> bool:
    """Whether the rows that equal a training row are such rows. With few, coarse columns, new rows match by chance."""
    hashes = fingerprints(features)
    matches = np.isin(hashes, training)
    if not matches.any():
        return False
    distinct, needed = np.unique(training, return_counts=True)
    found = pd.Series(hashes).value_counts().reindex(distinct, fill_value=0).to_numpy()
    if (found >= needed).all() and pdtrc(needed - 1, found).prod() < 0.05:
        return True  # the whole training set is here, and a new table of this size would lack some of it

    # As in `group_repeats`, shuffled columns make rows that are new, and about as coarse.
    random, rounds = np.random.default_rng(0), 1 + _MADE_UP_ROWS // len(features)
    places = np.tile(np.arange(len(features)), (rounds, 1))
    shuffled = {name: column.array.take(random.permuted(places, axis=1).ravel()) for name, column in features.items()}
    made_up = fingerprints(pd.DataFrame(shuffled))

    by_chance = max(np.isin(made_up, training).sum() / rounds, _equal_by_chance(hashes[matches], labels[matches]))
    # Related columns make rows match more often than shuffled ones do, so chance is counted twice.
    return bool(pdtrc(matches.sum() - 1, 2 * by_chance) < 0.05)


def _equal_by_chance(hashes: Hashes, labels: NDArray[Any]) -> int:
    """The rows that equal another in their features, if their labels show that those are no copies."""
    answers = pd.util.hash_pandas_object(pd.DataFrame(labels), index=False).groupby(hashes)
    repeated = int((answers.transform("size") > 1).sum())
    return repeated if (answers.transform("nunique") > 1).sum() > _CONFLICTING * repeated else 0
