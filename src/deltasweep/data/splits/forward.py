"""A split in time: every scored row is later than all the rows that its model was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deltasweep.data.columns.date import with_spelling
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask, tied_to
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, note
from deltasweep.portable.cells import Distinct, Notation
from deltasweep.portable.columns import read_column
from deltasweep.portable.columns.base import Column
from deltasweep.portable.times import fitting_orders
from deltasweep.settings import SplitSettings
from deltasweep.support.wording import count

MOST_UNDATED = 0.2  # of the rows; a column with more missing values is not the time of each row
_ADVICE = "Write its dates year first, as in 2024-01-31."
_YEAR_DOT_PERIOD = r"^((?:19|20)?\d\d)[.,](0?[1-9]|[1-4]\d|5[0-3])$"
_MONTH_DOT_YEAR = r"(?:0?[1-9]|1[0-2])\.(?:19|20)\d\d"


def latest_rows(ranks: Index, settings: SplitSettings) -> Mask:
    """The test set: as near to `split.test_size` of the rows as equal times allow."""
    if not settings.test_size:
        return np.zeros(len(ranks), dtype=bool)
    (start,) = _cuts(ranks[ranks >= 0], [1 - settings.test_size], settings)
    return ranks >= start


def forward_folds(
    rows: GroupedLabels, ranks: Index, ties: list[Index], settings: SplitSettings
) -> tuple[Mask, Mask, list[Finding]]:
    """The masks of training and held-out rows, and findings. Each period but the first is held out once."""
    rows.require(1, settings.folds)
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
    if not folds:
        among_earlier = f", and {rows.needs} among the earlier rows" if rows.needs else ""
        raise UserError(
            f"split.time leaves no fold. Each fold needs a time of its own and rows from new groups{among_earlier}. "
            "Change split.time or split.group, or set split.folds=0."
        )
    findings = []
    if folds < settings.folds:
        findings.append(acted("fewer_periods", folds=folds, needs=rows.needs))
    if unscored:
        findings.append(note("unscored_later_rows", rows=unscored))
    return np.array(training), np.array(held_out), findings


def _cuts(ranks: Index, shares: list[float], settings: SplitSettings) -> list[int]:
    """The ranks before which about these shares of the rows lie. No cut parts equal times."""
    share_up_to = np.bincount(ranks).cumsum()[:-1] / len(ranks)
    if not len(share_up_to):
        raise UserError(
            f"The split.time column {settings.time!r} has too few different times for a test set and folds. "
            "Use a finer time, or set split.folds=0 or split.test_size=0."
        )
    return sorted({int(np.abs(share_up_to - share).argmin()) + 1 for share in shares})


def time_ranks(cells: ArrayLike, name: str, notation: Notation) -> Index:
    """By row, 0 for the earliest time, 1 for the next, and so on. Equal times share a rank. -1 is for no time."""
    column = Distinct.of(pd.Series(cells), notation)
    subject = f"The split.time column {name!r}"
    is_dated = column.codes >= 0
    gaps = int((~is_dated).sum())
    if gaps > MOST_UNDATED * len(is_dated):
        raise UserError(
            f"{subject} is empty in {count(gaps, 'row')}, which could be past or future. Fill in the times, or leave "
            "those lines out with data.skip_rows."
        )
    if gaps:
        ranks = np.full(len(is_dated), -1)
        ranks[is_dated] = time_ranks(pd.Series(cells)[is_dated], name, notation)
        return ranks
    texts = pd.Series([str(cell).strip() for cell in column.cells])
    if texts.str.fullmatch(_MONTH_DOT_YEAR).all():
        raise UserError(f"{subject} has cells such as {texts[0]!r}: a number, or a month and a year. {_ADVICE}")
    if (periods := _year_dot_period(texts, subject)) is not None:
        return _ranks(periods)[column.codes]
    is_number = ~np.isnan(column.numbers)
    if is_number.all():
        return _ranks(column.numbers)[column.codes]
    if is_number.any():
        number, other = texts[is_number].iloc[0], texts[~is_number].iloc[0]
        raise UserError(f"{subject} mixes numbers, such as {number!r}, with {other!r}. Write all times in one way.")
    ranks = _date_ranks(name, pd.Series(cells), notation)
    return ranks if ranks.min() >= 0 else time_ranks(pd.Series(cells).mask(ranks < 0), name, notation)


def _year_dot_period(texts: pd.Series, subject: str) -> pd.Series | None:
    """2022.9, 2022.10 and 2022.11 count months or weeks, and are out of order as numbers. None for other times."""
    parts = texts.str.extract(_YEAR_DOT_PERIOD)
    if parts.isna().any(axis=None):
        return None
    years, periods = parts[0].astype(int), parts[1].astype(int)
    if parts[1].str.startswith("0").any() and not parts[1].str.fullmatch("[2-9]").any():
        return None  # 2022.09 and 2022.1 are in order
    if parts[1].str.fullmatch("[1-5]0").any():  # no program writes a number with that zero
        return years * 100 + periods
    as_numbers = (parts[0] + "." + parts[1]).astype(float)
    may_hide_october = {1, 9} <= set(periods)
    if may_hide_october or not np.array_equal(_ranks(as_numbers), _ranks(years * 100 + periods)):
        raise UserError(
            f"{subject} has cells such as {texts[periods.argmin()]!r}. If they are a year and a month or week, then "
            f".1 and .10 cannot be told apart. {_ADVICE} If they are fractions of a year, give them three decimals."
        )
    return None


def _date_ranks(name: str, cells: pd.Series, notation: Notation) -> Index:
    def ranks_in(order: str | None) -> Index:
        ordered = replace(notation, date_order=order)
        column, _ = with_spelling(Column(name, "date"), cells, ordered)
        seconds = read_column(column, cells, ordered)
        return np.where(np.isnan(seconds), -1, _ranks(seconds))  # a placeholder is no time

    try:
        return ranks_in(notation.date_order)
    except UserError:
        if notation.date_order or len(fitting_orders(cells.unique())) < 2:
            raise
        if not np.array_equal(ranks_in("dmy"), ranks_in("mdy")):  # else it is all the same which is first
            raise
        return ranks_in("dmy")


def _ranks(values: ArrayLike) -> Index:
    return np.unique(values, return_inverse=True)[1]
