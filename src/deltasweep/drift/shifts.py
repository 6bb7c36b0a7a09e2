"""Whether new rows are spread otherwise than the training rows were. A shift must be both real and large.

Real: a test rejects chance at a level that is shared out among all the table's tests (Bonferroni), so that fresh
rows of the same population raise any alarm at most 5% of the time. Large: many rows make any shift real. A
shift of few rows is large all the same if it moves their predictions far.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr, xlogy

from deltasweep.data.summaries import AsText, Histogram
from deltasweep.metrics.predictions import Array

LEVEL_OF_COLUMNS, LEVEL_OF_PREDICTIONS = 0.04, 0.01
LARGE_IN_VALUES = 0.10  # shares of the rows
LARGE_IN_MISSING_OR_NEW = 0.05
LARGE_IN_PREDICTIONS = 0.2  # standard deviations of the training rows' predictions
LARGE_IN_ROWS = 0.3  # the same, for the root mean square of the changes in single predictions


class Change(NamedTuple):
    """In the share of rows of which something is true."""

    rows: str  # what that is, such as "above 60" or "empty"
    before: float
    now: float
    chance: float  # of as large a change, if both tables come from one population
    is_large: bool


@dataclass(frozen=True)
class Shift:
    distance: float  # the largest change in share of any range of values, or any set of categories
    values: Change | None  # the clearest one
    missing: Change | None
    new: Change | None

    def beyond_chance(self, level: float) -> list[Change]:
        return [change for change in (self.missing, self.new, self.values) if change and change.chance < level / 3]


def shift_of(histogram: Histogram, counts: Array, missing: int, new: int | None, text: AsText) -> Shift:
    """The new rows have `counts` in the bins, and `missing` values. `new` of them are unlike any in training."""
    before = histogram.beside(counts)
    known_before, known_now = before.sum(), counts.sum()

    def change(rows: str, then: float, all_then: float, now: float, all_now: float) -> Change:
        (chance,) = chance_of_shares(np.array([then]), all_then, np.array([now]), all_now, histogram.crowding)
        large = abs(now / all_now - then / all_then) >= LARGE_IN_MISSING_OR_NEW
        return Change(rows, then / all_then, now / all_now, chance, large)

    in_missing = in_new = in_values = None
    if histogram.gaps is not None:
        in_missing = change("empty", histogram.gaps, histogram.gaps + known_before, missing, missing + known_now)
    if not known_before or not known_now:
        return Shift(np.nan, None, in_missing, None)
    if new is not None:
        in_new = change("unlike any training value", min(histogram.unique, known_before), known_before, new, known_now)
        in_new = in_new if in_new.now > in_new.before else in_new._replace(chance=1.0)

    distance = histogram.distance(counts / known_now - before / known_before)
    if sets := histogram.sets(text):
        then, now = np.array([(before[bins].sum(), counts[bins].sum()) for bins in sets.values()]).T
        chances = len(sets) * chance_of_shares(then, known_before, now, known_now, histogram.crowding)
        rise = now / known_now - then / known_before
        shown = np.argmax(np.abs(rise) + 1e-9 * rise)  # of a set and its opposite, the one that grew
        shares = then[shown] / known_before, now[shown] / known_now
        in_values = Change(list(sets)[shown], *shares, float(chances.min()), distance >= LARGE_IN_VALUES)
    return Shift(distance, in_values, in_missing, in_new)


def chance_of_shares(then: Array, all_then: float, now: Array, all_now: float, crowding: float) -> Array:
    """The likelihood-ratio test that two shares are equal (the G-test), for each pair of counts."""

    def fit(some: Array, rows: float) -> Array:
        rest = (rows - some).clip(min=0)
        likelihood: Array = xlogy(some, some / rows) + xlogy(rest, rest / rows)
        return likelihood

    gain = fit(then, all_then) + fit(now, all_now) - fit(then + now, all_then + all_now)
    chances: Array = chdtrc(1, 2 * gain.clip(min=0) / crowding)
    return chances


def mean_has_moved(before: tuple[float, float, float], now: tuple[float, float, float], level: float) -> bool:
    """Each is a mean, a standard deviation and a number of independent rows.

    The larger deviation stands for both, since a few skewed predictions show too small a one.
    """
    (mean_before, spread, rows_before), (mean_now, spread_now, rows_now) = before, now
    moved, freedom = abs(mean_now - mean_before), min(rows_before, rows_now) - 1
    if moved <= max(LARGE_IN_PREDICTIONS * spread, 1e-5 * abs(mean_before)) or freedom < 1:
        return False
    error = max(spread, spread_now) * np.sqrt(1 / rows_before + 1 / rows_now)
    return bool(not error or 2 * stdtr(freedom, -moved / error) < level)
