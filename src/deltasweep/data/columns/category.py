"""A column of categories, which is what any column is that no other kind takes."""

import reprlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.base import MISSING, Contrast, Kind, TrainingRows
from deltasweep.data.columns.histograms import OTHER, Histogram, LevelCounts
from deltasweep.data.columns.profile import RawColumn, as_categories
from deltasweep.data.spellings import learn_levels
from deltasweep.findings import Finding, warning
from deltasweep.portable.cells import Notation, key_of
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.category import CategoryCoding
from deltasweep.settings import EncodeSettings
from deltasweep.support.wording import count, listing

_POOLED = ""  # stands for the rare levels; no cell is read as it


class Category(Kind[CategoryCoding]):
    holds_words = True
    has_levels = True

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        return True

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column, list[Finding]]:
        column, findings = learn_levels(as_categories(raw.name, raw.table, raw.settings), raw.cells, raw.notation)
        if not column.as_written and not raw.profile.is_boolean() and (word := raw.profile.word_among_numbers()):
            findings.insert(0, warning("numbers_with_text", raw.name, cells=[word]))
        return column, findings

    def profiled(self, known: pd.Series) -> Column:
        return replace(self.column, commonest=None if known.empty else str(known.value_counts(sort=False).idxmax()))

    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> CategoryCoding:
        column = rows.features[self.column.name]
        keys, codes = column.cat.categories.to_numpy(), column.cat.codes.to_numpy()
        counts = np.bincount(codes + 1, minlength=len(keys) + 1)[1:]
        common = counts >= settings.min_count
        rare = (counts > 0) & ~common
        totals = np.bincount(codes + 1, rows.weights, minlength=len(keys) + 1)[1:]
        sizes = [*totals[common], *([totals[rare].sum()] if rare.any() or not common.any() else [])]
        shares = [float(size / (totals.sum() or 1)) for size in sizes]
        flag = settings.flag_gaps and bool((codes < 0).sum() >= settings.min_count)
        return CategoryCoding(column.name, keys[common].tolist(), [], shares, flag)

    def without_rare(self, codings: list[CategoryCoding], notation: Notation) -> tuple[Column, list[CategoryCoding]]:
        column = replace(self.column, has_lookalikes=self._has_lookalikes(notation))
        named = {level for coding in codings for level in coding.levels}
        kept = named | {column.blank_level} if column.blank_level else named  # one of pandas' words for a gap
        spellings = {level: self._spelling(level) for level in sorted(kept)}
        commonest = column.commonest if column.commonest in named else min(named, default=None)
        codings = [replace(coding, rare=[]) if coding.rare else coding for coding in codings]
        return replace(column, spellings=spellings, commonest=commonest), codings

    def typical(self, coding: CategoryCoding, shares: NDArray[np.float64]) -> pd.Series:
        levels = [*coding.levels, _POOLED][: len(coding.shares)]
        places = np.searchsorted(np.cumsum(coding.shares), shares).clip(max=len(levels) - 1)
        return pd.Series(pd.Categorical.from_codes(places, levels))

    def older_histogram(self, coding: CategoryCoding, rows: int) -> Histogram:
        named = len(coding.levels)
        counts = [rows * share for share in coding.shares]
        rare = sum(counts[named:])
        return LevelCounts(counts=[*counts[:named], rare], typical=[*coding.levels, OTHER], gaps=None, unique=rare)

    def contrasts(self, coding: CategoryCoding) -> Iterator[Contrast]:
        """The reference is the commonest level."""
        if not coding.levels:
            return
        reference = coding.levels[int(np.argmax(coding.shares[: len(coding.levels)]))]
        terms: dict[str | None, str] = {level: self._spelling(level) for level in coding.levels}
        if coding.has_pool:
            terms[_POOLED] = "(rare)"
        if coding.flag_gaps:
            terms[None] = MISSING
        inputs = dict(zip(terms, coding.encode(pd.Series(list(terms), dtype="category")), strict=True))
        for level, term in terms.items():
            if level != reference:
                yield Contrast(coding.column, term, terms[reference], inputs[level] - inputs[reference])

    def grid(self, known: pd.Series, points: int) -> pd.Series:
        """The commonest of those that the column names."""
        counts = known[known.isin(self.column.spellings)].value_counts()
        return pd.Series(counts.index[counts > 0][:points])

    def example(self) -> str | None:
        return self.column.spellings.get(str(self.column.commonest))

    def summary(self, known: pd.Series) -> dict[str, Any]:
        """The rows of each level, the commonest first."""
        return {"levels": {self._spelling(level): rows for level, rows in known.value_counts().items() if rows}}

    def describe(self, known: pd.Series) -> str:
        levels = self.summary(known)["levels"]
        named = (f"{reprlib.repr(level)} ({rows:,})" for level, rows in levels.items())
        return f"{count(len(levels), 'level')}: {listing(named, 3)}"

    def shown(self, values: pd.Series) -> pd.Series:
        return values.map(self._spelling, na_action="ignore").astype(object)

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> pd.Series:
        """Levels taken as written are hashed by their keys, unless that would merge some: "3.0" is then "3"."""
        if not self.column.as_written or self._has_lookalikes(notation):
            return values
        keys = {level: key_of(level, notation) for level in self.column.spellings}
        taken = set(keys.values())
        for level in set(values.cat.categories) - set(keys):  # a rare level must hash as it did in training
            keys[level] = f"unseen {level}" if key_of(level, notation) in taken else key_of(level, notation)
        return values.map(keys, na_action="ignore").astype("category")

    def _has_lookalikes(self, notation: Notation) -> bool:
        levels = self.column.spellings if self.column.as_written else {}
        return self.column.has_lookalikes or len({key_of(level, notation) for level in levels}) < len(levels)

    def _spelling(self, level: str) -> str:
        return self.column.spellings.get(level, level)
