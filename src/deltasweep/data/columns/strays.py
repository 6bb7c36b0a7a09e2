"""Numbers that lie far from the rest of their column: codes for a missing value, such as -999, and slips of typing."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.profile import MANY, ColumnProfile, RawColumn, as_categories, is_among
from deltasweep.findings import Finding, acted, warning
from deltasweep.portable.cells import Distinct, in_sorted, marked_numbers
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.number import LARGEST

Array = NDArray[np.float64]

_NINES = [99, 999, 999.9, 9999, 9999.9, 99_999, 999_999, 9_999_999]
_OTHERS = [77, 88, 97, 98, 99.9, 777, 888, 997, 998, 999.25, 999.99, 7777, 8888, 9997, 9998, 99_998, 99_999_999]
_USUAL_CODES = np.outer([-1.0, 1.0], _NINES).ravel()
_CODES = np.sort([*_USUAL_CODES, *np.outer([-1, 1], _OTHERS).ravel(), -9])  # the others count only in a pile
_PILE = 3  # rows
_FEWEST_ROWS = 10  # to compare a code with

_STRAY = 10  # times the range of a column's other values, by which a stray one lies beyond them
_SLIP = 4  # the same, for one that is too rare to be anything but a slip
_FEWEST_OTHERS = 5


def far_codes(profile: ColumnProfile) -> Array:
    """The codes that cannot be values of this column, whether or not it has them."""
    distinct, ordered = profile.distinct, profile.numbers
    numbers, counts = distinct.numbers, distinct.counts
    is_code = in_sorted(numbers, _CODES)
    is_other = ~is_code & (np.abs(numbers) < LARGEST)
    if not is_other.any() and np.isnan(numbers).sum() >= 2:  # as beside the labels yes and no
        return np.intersect1d(numbers, _USUAL_CODES)
    _, others = stray_values(ordered[~in_sorted(ordered, _CODES)])  # a slip must not hide a code
    if len(others) < 2 or counts[is_other].sum() < _FEWEST_ROWS or distinct.units:
        return numbers[:0]
    piles = numbers[is_code & (counts >= _PILE)]
    codes = np.union1d(_USUAL_CODES, piles)
    rows = (codes[:, None] == numbers[is_code]) @ counts[is_code]
    if len(others) <= MANY:  # among few values, each is a pile
        rows[:] = 0
    above = _are_above(codes, others, rows) & (not _are_prices(others))
    below = _are_above(-codes, -others[::-1], rows)
    return codes[above | below]


def _are_prices(values: Array) -> bool:
    """Beside 199, 299 and 499, a 999 is one more price."""
    cents = values - np.floor(values)
    end_in_9 = np.count_nonzero(values[cents == 0] % 10 == 9) + np.count_nonzero(np.isclose(cents, 0.99))
    return bool(end_in_9 > len(values) / 2)


def _are_above(codes: Array, others: Array, rows: NDArray[np.intp] | int) -> NDArray[np.bool_]:
    """Beyond the reach of the sorted `others`, which is the longer the longer their tail. A pile may lie nearer."""
    positive = others[others > 0]
    if not len(positive):
        return codes > 0
    largest = positive[-1]
    with np.errstate(over="ignore"):
        tail = largest / positive[len(positive) // 2]
        by_tail = tail ** np.maximum(0.6, 1.5 - 0.1 * rows)
        reach = largest * np.maximum(by_tail, np.where(rows >= _PILE, 1.5, 2.5))
    reach = np.maximum(reach, largest + (largest - others[len(others) // 2]) / 2)  # where most values are negative
    return np.asarray(codes > reach)


def with_codes(column: Column, raw: RawColumn) -> tuple[Column, list[Finding]]:
    """The far codes that the cells have become markers. The rest are its `codes`, for new rows."""
    if raw.is_derived:
        return column, []
    codes = far_codes(raw.profile)
    codes = codes[~in_sorted(codes, np.sort(_settled(raw)))]
    is_found = in_sorted(codes, raw.profile.numbers)
    column, found = replace(column, codes=tuple(codes[~is_found].tolist())), codes[is_found]
    if not len(found):
        return column, []
    markers = (*column.markers, *as_markers(found))
    return replace(column, markers=markers), [_read_as_missing("missing_code", raw, found)]


def without_strays(column: Column, raw: RawColumn) -> tuple[Column, list[Finding]]:
    """One such value would set the column's scale, and the model could not tell the other values apart."""
    distinct, numbers = raw.profile.distinct, raw.profile.numbers
    is_read = ~np.isin(numbers, marked_numbers(column.markers, raw.notation))
    strays, others = stray_values(numbers[is_read], _SLIP)
    if not len(strays):
        return column, []
    slips = np.setdiff1d([value for value in strays if _is_a_slip(value, others, distinct)], _settled(raw))
    findings = [_read_as_missing("mistyped_value", raw, slips)] if len(slips) else []
    column = replace(column, codes=(*column.codes, *slips.tolist()))
    return column, findings + stray_findings(raw, is_read & ~np.isin(numbers, slips))


def _is_a_slip(value: float, others: Array, distinct: Distinct) -> bool:
    """It is rare, and no long tail leads up to it."""
    if distinct.counts[distinct.numbers == value].sum() >= _PILE or len(others) <= MANY:
        return False
    if value < others[0]:
        value, others = -value, -others[::-1]
    return value <= 0 or bool(_are_above(np.array([value]), others, 0)[0])


def stray_findings(raw: RawColumn, is_read: NDArray[np.bool_] | slice = slice(None)) -> list[Finding]:
    """About those that may be real, and so are kept."""
    strays, others = stray_values(raw.profile.numbers[is_read])
    if not len(strays):
        return []
    fix = {"data.missing": [*raw.settings.missing, *_entries(raw, strays)]}
    low, high = float(others[0]), float(others[-1])
    return [
        warning("stray_value", raw.name, fix=fix, strays=strays.tolist(), rows=_rows(raw, strays), low=low, high=high)
    ]


def stray_values(numbers: Array, ranges: float = _STRAY) -> tuple[Array, Array]:
    """Up to two values at each end that lie far from all the others, as 9999 does among ages; and those others."""
    values = numbers[np.abs(numbers) < LARGEST]
    if (values[1:] <= values[:-1]).any():
        values = np.unique(values)
    if len(values) >= _FEWEST_OTHERS + 4 and (values[-1] - values[0]) / ranges <= values[-3] - values[2]:
        return values[:0], values  # as in most columns, the whole range is too short to hold one
    for below, above in sorted(product(range(3), repeat=2), key=sum, reverse=True):
        others = values[below : max(0, len(values) - above)]
        if len(others) < _FEWEST_OTHERS:
            continue
        strays = np.concatenate([values[:below], values[len(values) - above :]])
        distances = np.maximum(others[0] - strays, strays - others[-1])
        if (distances / ranges > others[-1] - others[0]).all():
            return strays, others
    return values[:0], values


def as_markers(values: Array | tuple[float, ...]) -> list[str]:
    return [f"{value:.15g}" for value in values]


def _settled(raw: RawColumn) -> Array:
    """The numbers of which the user has said what they are."""
    column = as_categories(raw.name, raw.table, raw.settings)
    labels = raw.settings.positive if is_among(raw.name, (raw.settings.event or raw.settings.target,)) else ()
    return marked_numbers(column.markers + column.not_missing + labels, raw.notation)


def _read_as_missing(code: str, raw: RawColumn, values: Array) -> Finding:
    undo = {"data.not_missing": [*raw.settings.not_missing, *_entries(raw, values)]}
    return acted(code, raw.name, undo=undo, numbers=as_markers(values), rows=_rows(raw, values))


def _entries(raw: RawColumn, values: Array) -> list[str]:
    return [f"{raw.name}={marker.replace('.', raw.settings.decimal)}" for marker in as_markers(values)]


def _rows(raw: RawColumn, values: Array) -> int:
    distinct = raw.profile.distinct
    return int(distinct.counts[np.isin(distinct.numbers, values)].sum())
