"""Which dates could order a table's rows, and whether later rows are harder to predict than shuffled ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.curves import YEAR
from deltasweep.data.columns.date import Date
from deltasweep.data.columns.date_spellings import BIRTH, looks_like_a_date
from deltasweep.data.columns.profile import RawColumn
from deltasweep.data.dataset import Dataset
from deltasweep.data.splits.forward import MOST_UNDATED
from deltasweep.portable.columns import read_column
from deltasweep.portable.columns.base import Column, by_rank
from deltasweep.portable.columns.date import Array, place_in
from deltasweep.settings import DataSettings

_FEWEST_ROWS, _MOST_ROWS = 60, 3000
_MOST_INPUTS, _MOST_LEVELS, _MOST_TARGETS = 150, 12, 8
_STEPS = 40  # at which the baseline's level may change
_PENALTY = 10
_PERIODS = (0.4, 0.6, 0.8)  # the shares of the rows after which each scored period starts
_CLEARLY_WORSE = 1.15  # times the squared error
_BEYOND_CHANCE = 3.5  # standard errors


class Errors(NamedTuple):
    """A baseline's mean squared errors on the same rows."""

    forward: float
    shuffled: float
    standard_error: float  # of their difference

    @property
    def is_worse_forward(self) -> bool:
        is_large = self.forward > _CLEARLY_WORSE * self.shuffled
        return is_large and self.forward - self.shuffled > _BEYOND_CHANCE * self.standard_error


def row_times(dataset: Dataset, settings: DataSettings) -> dict[str, Array]:
    """The columns that may say when a row arose, features or not, in seconds by the local clock. The earliest, which
    is the likeliest to be known at the time of a prediction, comes first."""
    clocks = {
        column.name: np.asarray(seconds, np.float64) + (column.zone or 0)
        for column, seconds in _dates(dataset, settings)
        if not column.time_of_day and not BIRTH.search(column.name)
    }
    filled = {name: clock for name, clock in clocks.items() if np.isnan(clock).mean() <= MOST_UNDATED}
    times = {name: clock for name, clock in filled.items() if not _stands_for_an_age(clock[~np.isnan(clock)])}
    return dict(sorted(times.items(), key=lambda item: float(np.nanmedian(item[1]))))


def _dates(dataset: Dataset, settings: DataSettings) -> Iterator[tuple[Column, pd.Series]]:
    table, notation = dataset.table, dataset.schema.notation
    dates = {column.name: column for column in dataset.schema.columns if column.kind == "date"}
    yield from ((column, dataset.features[name]) for name, column in dates.items())

    taken = {*dates, *(column.name for column in dataset.target_kind.columns), *dataset.schema.formulas.outcome}
    some_rows = table.cells.iloc[:: 1 + len(table.cells) // 6]
    for name, cells in zip(map(str, table.cells), some_rows.to_numpy(object).T, strict=True):
        if name in taken or not any(map(looks_like_a_date, cells)):
            continue
        raw = RawColumn(name, table, settings, notation)
        has_another_use = any(map(raw.is_named_in, ("drop", "keep", "categorical", "text")))
        if not has_another_use and Date.recognises(raw) and (column := Date.learn(raw)[0]):
            yield column, read_column(column, raw.cells, notation)


def _stands_for_an_age(clock: Array) -> bool:
    """Dates of birth, under any name, lie scattered over decades. A series that long has a steady pace."""
    if np.ptp(np.quantile(clock, [0.05, 0.95])) < 20 * YEAR:
        return False
    times, rows = np.unique(clock, return_counts=True)
    short, long = np.quantile(np.diff(times), [0.1, 0.9])
    few, many = np.quantile(rows, [0.1, 0.9])
    return bool(long > 3.5 * short or many > 1.5 * few)


def errors_in_time(dataset: Dataset, clock: Array) -> Errors | None:
    """Ridge regression predicts the later periods twice: from the rows before each, and from as many drawn from all
    times. So only the order differs, not the scored rows or the amount of training. None if the rows are too few."""
    random = np.random.default_rng(0)
    rows = random.permutation(np.flatnonzero(~np.isnan(clock)))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return None
    clock, groups = clock[rows], np.unique(dataset.groups[rows], return_inverse=True)[1]
    x = np.hstack([_inputs(dataset, rows), _calendar(clock)])
    y = dataset.target_kind.as_numbers(dataset.labels[rows])
    y = y[:, np.argsort(-y.var(0))[:_MOST_TARGETS]]
    y = np.clip(y - y.mean(0), -5 * y.std(0), 5 * y.std(0))

    periods = np.searchsorted(np.quantile(clock, _PERIODS, method="lower"), clock)
    places = random.permutation(groups.max() + 1)[groups]
    in_any_order = np.argsort(places)  # by whole groups: a few rows from each of more groups would teach more
    halves = places % 2  # while one is scored, the other shows its period
    errors = np.full((2, len(rows)), np.nan)
    for period, half in np.ndindex(len(_PERIODS), 2):
        scored = (periods == period + 1) & (halves == half)
        others = in_any_order[~np.isin(groups[in_any_order], groups[scored])]
        earlier = others[periods[others] <= period]
        if scored.any() and len(earlier) >= _FEWEST_ROWS / 4:
            for error, training in zip(errors, (earlier, others[: len(earlier)]), strict=True):
                error[scored] = np.square(y[scored] - _ridge(x[training], y[training], x[scored])).sum(1)

    scored = ~np.isnan(errors[0])
    if scored.sum() < _FEWEST_ROWS / 4:
        return None
    forward, shuffled = errors[:, scored]
    differences = forward - shuffled
    by_group = np.bincount(groups[scored], differences - differences.mean())
    return Errors(float(forward.mean()), float(shuffled.mean()), float(np.linalg.norm(by_group) / scored.sum()))


def _inputs(dataset: Dataset, rows: NDArray[np.intp]) -> Array:
    """Standardised numbers, and the first levels of each category. A wide table gives its first columns."""
    features, inputs = dataset.features.iloc[rows], [np.empty((len(rows), 0))]
    for column in by_rank(dataset.schema.columns):
        values = features[column.name]
        if column.kind == "number":
            inputs.append(((values - values.mean()) / (values.std() or 1)).clip(-3, 3).fillna(0).to_numpy()[:, None])
        elif column.kind == "category":
            inputs.append(pd.factorize(values)[0][:, None] == np.arange(min(values.nunique(), _MOST_LEVELS)))
        if sum(each.shape[1] for each in inputs) >= _MOST_INPUTS:
            break
    return np.hstack(inputs)


def _calendar(clock: Array) -> Array:
    """What repeats, such as a weekend, holds for later rows too. The steps follow a level that wanders."""
    places = [place_in(cycle, clock) // 1 for cycle in ("hour", "weekday", "day of the month")]
    places.append(place_in("time of year", clock) // 30.6)
    steps = clock[:, None] > np.unique(np.quantile(clock, np.arange(1, _STEPS) / _STEPS, method="lower"))
    return np.hstack([steps, *(place[:, None] == np.unique(place) for place in places)], dtype=np.float64)


def _ridge(x: Array, y: Array, x_new: Array) -> Array:
    centre = x.mean(0)
    x = x - centre
    weights = np.linalg.solve(x.T @ x + _PENALTY * np.eye(x.shape[1]), x.T @ y)
    return np.asarray(y.mean(0) + (x_new - centre) @ weights)
