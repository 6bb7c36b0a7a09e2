"""What a model remembers of its training rows for `drift`: histograms and means, as plain JSON values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import kind_of
from deltasweep.data.columns.number import mean_and_std
from deltasweep.portable.columns.base import Coding, Column
from deltasweep.portable.columns.category import CategoryCoding
from deltasweep.portable.columns.number import NumberCoding
from deltasweep.portable.schema import Schema

Array = NDArray[np.float64]
Bins = NDArray[np.intp]
AsText = Callable[[Any], str]  # a value as the user would write it

OTHER, LESS_COMMON = "(other)", "one of the less common"  # the last bin of categories, in a table and a sentence
_MOST_BINS = 20
_ROWS_IN_A_BIN = 10
_FEWEST_TO_NAME = 5  # rows; a rarer category may be a person's name
_FEWEST_GROUPS = 10


@dataclass(frozen=True, kw_only=True)
class Histogram(ABC):
    counts: list[float]  # by bin
    typical: list[Any]  # a value for each bin
    gaps: float | None  # None if the model does not know
    unique: float  # rows with rare values. Up to so many may look new in a fresh table of the same size.
    crowding: float = 1.0  # rows that say as much as one independent row, where those of a group are alike

    @abstractmethod
    def bins_of(self, known: pd.Series) -> Bins: ...

    @abstractmethod
    def names(self, text: AsText) -> list[str]:
        """Of the bins."""

    def ends(self, text: AsText) -> list[str]:
        """Where each bin gives way to the next, if they have an order."""
        return [""] * len(self.counts)

    @abstractmethod
    def sets(self, text: AsText) -> dict[str, slice]:
        """The sets of bins whose shares are compared, each under the words for its rows."""

    @abstractmethod
    def distance(self, difference: Array) -> float:
        """From the bins' differences in share: the largest difference for any range, or any set of categories."""

    @abstractmethod
    def destinations(self, bins: Bins, now: Array, before: Array, random: np.random.Generator) -> Bins:
        """A bin for each row that turns the shares `now` into those `before`, and moves few rows."""

    def count(self, values: pd.Series) -> Array:
        return np.bincount(self.bins_of(values.dropna()), minlength=len(self.counts)).astype(float)

    def beside(self, counts: Array) -> Array:
        """The training counts with which these are to be compared."""
        return np.array(self.counts, float)

    def restored(self, values: pd.Series, batch: pd.Series) -> pd.Series:
        """Some of a batch's values, as they might be if the batch were spread as the training rows were."""
        random, counts = np.random.default_rng(0), self.count(batch)
        before = self.beside(counts) / sum(self.counts)
        known = values.notna().to_numpy()
        bins = np.full(len(values), -1)  # for a missing value
        bins[known] = self.bins_of(values[known])
        goals = bins.copy()
        goals[known] = self.destinations(bins[known], counts / max(counts.sum(), 1), before, random)

        gaps_now = batch.isna().mean()
        gaps_before = gaps_now if self.gaps is None else self.gaps / (self.gaps + sum(self.counts))
        lots = random.random(len(values))
        filled = ~known & (lots * gaps_now > gaps_before)
        goals[filled] = random.choice(len(before), filled.sum(), p=before)
        goals[known & (lots * (1 - gaps_now) > 1 - gaps_before)] = -1
        typical = np.array([*self.typical, np.nan], object)[goals]
        return values.astype(object).where(goals == bins, typical).astype(values.dtype.name)

    def in_groups(self, values: pd.Series, groups: NDArray[np.integer]) -> Self:
        """With the factor by which the groups raise the variance of the mean bin, or of the missing share."""
        if not _are_crowded(groups):
            return self
        known = values.notna().to_numpy()
        bins = self.bins_of(values[known])
        return replace(self, crowding=max(crowding_of(bins, groups[known]), crowding_of(known, groups)))


def crowding_of(values: NDArray[Any], groups: NDArray[np.integer]) -> float:
    """The design effect. `groups` count from 0."""
    if not _are_crowded(groups) or not values.std():
        return 1.0
    standard = (values - values.mean()) / values.std()
    return max(1.0, float((np.bincount(groups, standard) ** 2).sum()) / len(values))


def _are_crowded(groups: NDArray[np.integer]) -> bool:
    """Whether rows share groups, and the groups are enough to measure what that does."""
    return bool(_FEWEST_GROUPS <= np.count_nonzero(np.bincount(groups)) < len(groups))


@dataclass(frozen=True, kw_only=True)
class Ranges(Histogram):
    """Of values that have an order."""

    edges: list[float]  # between the bins

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        """The bins hold about equal shares. Their edges lie between the values, and are none of them."""
        known = np.sort(values.to_numpy(float))
        known = known[~np.isnan(known)]
        distinct, sizes = np.unique(known, return_counts=True)
        below = sizes.cumsum()[:-1] / len(known)
        bins = int(np.clip(len(known) // _ROWS_IN_A_BIN, 2, _MOST_BINS))
        nearest = np.interp(np.arange(1, bins) / bins, below, np.arange(len(below))) if len(below) else np.empty(0)
        cuts = np.unique(nearest.round()).astype(int)
        edges = (distinct[cuts] / 2 + distinct[cuts + 1] / 2).tolist()
        places = np.searchsorted(edges, known)
        counts = np.bincount(places, minlength=len(edges) + 1)
        means = np.bincount(places, known / counts[places], len(counts))
        typical = [float(f"{mean:.10g}") for mean in means]  # so that the mean of ones is 1
        gaps = len(values) - len(known)
        return cls(counts=counts.tolist(), typical=typical, gaps=gaps, unique=2, edges=edges)

    def bins_of(self, known: pd.Series) -> Bins:
        return np.searchsorted(self.edges, np.asarray(known, float))

    def names(self, text: AsText) -> list[str]:
        return [self._range(n, n + 1, text) for n in range(len(self.counts))]

    def sets(self, text: AsText) -> dict[str, slice]:
        size = len(self.counts)
        ranges = [(first, end) for end in range(size, 0, -1) for first in range(end) if end - first < size]
        return {self._range(first, end, text): slice(first, end) for first, end in ranges}

    def ends(self, text: AsText) -> list[str]:
        return [*map(text, self.edges), ""]

    def _range(self, first: int, end: int, text: AsText) -> str:
        if first == 0:
            return f"up to {text(self.edges[end - 1])}" if end <= len(self.edges) else "any value"
        low = text(self.edges[first - 1])
        return f"from {low} to {text(self.edges[end - 1])}" if end <= len(self.edges) else f"above {low}"

    def distance(self, difference: Array) -> float:
        return float(np.ptp(difference.cumsum()))

    def destinations(self, bins: Bins, now: Array, before: Array, random: np.random.Generator) -> Bins:
        """A row keeps its rank."""
        ranks = now.cumsum()[bins] - now[bins] * random.random(len(bins))
        goals: Bins = np.searchsorted(before.cumsum()[:-1], ranks)
        return goals


@dataclass(frozen=True, kw_only=True)
class Halves(Ranges):
    """What a median says: at most half the rows lie below it, and at most half above. The middle bin is the median."""

    def beside(self, counts: Array) -> Array:
        """Of the counts that fit the median, those nearest to these."""
        below, _, above = (counts / max(counts.sum(), 1)).clip(max=0.5)
        return np.asarray(np.array([below, 1 - below - above, above]) * sum(self.counts), float)

    def names(self, text: AsText) -> list[str]:
        return [f"{side} {text(self.typical[1])}" for side in ("below", "at", "above")]

    def sets(self, text: AsText) -> dict[str, slice]:
        below, _, above = self.names(text)
        return {below: slice(0, 1), above: slice(2, 3)}


@dataclass(frozen=True, kw_only=True)
class LevelCounts(Histogram):
    """Of categories: a bin for each of the commonest, and the last for all the others."""

    @classmethod
    def of(cls, values: pd.Series, fewest: int) -> Self:
        sizes = values.value_counts()
        is_rare = sizes < max(fewest, _FEWEST_TO_NAME)
        named = sizes[~is_rare].nlargest(2 * _MOST_BINS)
        counts = [*named.tolist(), int(sizes.sum() - named.sum())]
        gaps, rare = int(values.isna().sum()), int(sizes[is_rare].sum())
        return cls(counts=counts, typical=[*named.index, OTHER], gaps=gaps, unique=rare)

    def bins_of(self, known: pd.Series) -> Bins:
        rows, used = pd.factorize(known)
        places = pd.Index(self.typical[:-1], dtype=object).get_indexer(list(used)) % len(self.counts)
        return np.asarray(places[rows], np.intp)

    def names(self, text: AsText) -> list[str]:
        return [*map(text, self.typical[:-1]), self.typical[-1]]

    def sets(self, text: AsText) -> dict[str, slice]:
        words = [*(repr(text(level)) for level in self.typical[:-1]), LESS_COMMON]
        return {word: slice(n, n + 1) for n, word in enumerate(words)}

    def distance(self, difference: Array) -> float:
        return float(np.abs(difference).sum() / 2)

    def destinations(self, bins: Bins, now: Array, before: Array, random: np.random.Generator) -> Bins:
        """A category gives up its excess to those that fall short."""
        moves, short = random.random(len(bins)) * now[bins] > before[bins], (before - now).clip(min=0)
        goals = bins.copy()
        if short.any():
            goals[moves] = random.choice(len(short), moves.sum(), p=short / short.sum())
        return goals


def histogram_of(values: pd.Series, fewest: int = 1) -> Histogram:
    """It names no category of fewer rows than `fewest`."""
    return LevelCounts.of(values, fewest) if values.dtype == "category" else Ranges.of(values)


def histogram_from(saved: dict[str, Any]) -> Histogram:
    return Ranges(**saved) if "edges" in saved else LevelCounts(**saved)


def column_summaries(
    schema: Schema, features: pd.DataFrame, groups: NDArray[np.integer], fewest: int
) -> dict[str, Any]:
    """A histogram for each aspect that is watched, by its name. None names a word of under `fewest` rows."""
    return {
        aspect.name: vars(histogram_of(aspect.values, fewest).in_groups(aspect.values, groups))
        for column in schema.columns
        for aspect in kind_of(column).aspects(schema, features)
        if aspect.put and aspect.rows >= fewest
    }


def older_histogram(column: Column, coding: Coding, rows: int) -> Histogram | None:
    """What a model of format 1 or 2, which has no summaries and only two kinds of column, can tell of so many rows."""
    if isinstance(coding, CategoryCoding):
        named = len(coding.levels)
        counts = [rows * share for share in coding.shares]
        rare = sum(counts[named:])
        return LevelCounts(counts=[*counts[:named], rare], typical=[*coding.levels, OTHER], gaps=None, unique=rare)
    if not isinstance(coding, NumberCoding):
        return None
    mean, median, step = coding.center, coding.fill, 0.8 * coding.scale  # the mean distance, in a normal column
    if median in (0, 1) and abs(coding.scale**2 - mean * (1 - mean)) < 1e-9:  # only zeros and ones have that spread
        ones = (mean - column.gap_share * median) / (1 - column.gap_share)  # the mean is of the filled column
        return Ranges(counts=[rows * (1 - ones), rows * ones], typical=[0, 1], gaps=None, unique=2, edges=[0.5])
    edges, typical = [float(np.nextafter(median, -np.inf)), median], [median - step, median, median + step]
    return Halves(counts=[rows / 2, 0, rows / 2], typical=typical, gaps=None, unique=2, edges=edges)


def prediction_summaries(columns: Mapping[str, NDArray[Any]], groups: NDArray[np.integer]) -> dict[str, Any]:
    """`columns` are those that the model returns for its training rows."""
    summaries: dict[str, dict[str, Any]] = {}
    for name, values in main_outputs(columns).items():
        mean, spread = mean_and_std(values, np.ones(len(values)))
        summaries[name] = {"mean": mean, "spread": spread, "crowding": crowding_of(values, groups)}
        summaries[name] |= {"histogram": vars(Ranges.of(pd.Series(values)))}
        if label := class_of(name):
            summaries[name]["chosen"] = float(np.mean(np.asarray(columns["prediction"]).astype(str) == label))
    return summaries


def main_outputs(columns: Mapping[str, Any] | pd.DataFrame) -> dict[str, NDArray[np.float64]]:
    """The probabilities or risks where a model returns them, and else its prediction. Of two classes, one says all."""
    names = [name for name in columns if not name.startswith("prediction")] or ["prediction"]
    if len(names) == 2 and class_of(names[0]):
        names = names[1:]
    return {name: np.asarray(columns[name], float) for name in names}


def class_of(output: str) -> str:
    """The label in the name of an output column, if it has one."""
    return output.partition("probability_")[2]
