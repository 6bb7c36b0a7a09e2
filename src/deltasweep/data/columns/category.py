"""A column of categories, which is any that no other kind takes. Labels and groups read their levels here too."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.base import MISSING, Contrast, Kind, TrainingRows
from deltasweep.data.columns.profile import RawColumn, as_categories
from deltasweep.findings import Finding, acted, note, warning
from deltasweep.portable.cells import GAPS, Distinct, Notation, key_of, plain_text, usual_width, written
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.category import CategoryCoding, blanks
from deltasweep.portable.levels import PANDAS_GAPS, TRUTH, YES_AND_NO
from deltasweep.settings import EncodeSettings

_POOLED = ""  # stands for the rare levels; no cell is read as it
Spellings = dict[str, Counter[str]]  # for each level, the rows of each way in which it is written
_TYPED_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # for curly quotes and long dashes
_MAY_BE_CATEGORIES = ("na", "n/a", "null")  # North America, not applicable, a null allele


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
        return column, findings + code_findings(raw)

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

    def typical(self, coding: CategoryCoding, shares: NDArray[np.float64], made: dict[str, pd.Series]) -> pd.Series:
        levels = [*coding.levels, _POOLED][: len(coding.shares)]
        places = np.searchsorted(np.cumsum(coding.shares), shares).clip(max=len(levels) - 1)
        return pd.Series(pd.Categorical.from_codes(places, levels))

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

    def shown(self, values: pd.Series) -> pd.Series:
        return values.map(self._spelling, na_action="ignore").astype(object)

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> pd.Series:
        """Levels taken as written are hashed by their keys, unless that would merge some: "3.0" is then "3"."""
        if not self.column.as_written or _has_lookalikes(self.column, notation):
            return values
        keys = {level: key_of(level, notation) for level in self.column.spellings}
        taken = set(keys.values())
        for level in set(values.cat.categories) - set(keys):  # a rare level must hash as it did in training
            keys[level] = f"unseen {level}" if key_of(level, notation) in taken else key_of(level, notation)
        return values.map(keys, na_action="ignore").astype("category")

    def _spelling(self, level: str) -> str:
        return self.column.spellings.get(level, level)


def code_findings(raw: RawColumn) -> list[Finding]:
    if not raw.holds_codes or raw.is_named_in("categorical") or raw.is_named_in("text"):
        return []
    return [acted("postal_codes", raw.name, undo={"data.keep": [*raw.settings.keep, raw.name]})]


def learn_tick_box(raw: RawColumn) -> tuple[Column, list[Finding]]:
    """A column of one value and blanks. New rows may write a blank as `no`, or come without the column."""
    column, findings = learn_levels(as_categories(raw.name, raw.table, raw.settings), raw.cells, raw.notation)
    unticked = tuple(no for _, no in YES_AND_NO)
    if column.spellings.keys().isdisjoint(unticked):
        column = replace(column, markers=(*column.markers, *unticked))
    return replace(column, optional=True), findings


def _has_lookalikes(column: Column, notation: Notation) -> bool:
    levels = column.spellings if column.as_written else {}
    return column.has_lookalikes or len({key_of(level, notation) for level in levels}) < len(levels)


def without_rare_levels(column: Column, codings: list[Any], notation: Notation) -> tuple[Column, list[Any]]:
    """A column and its codings as a model stores them: without the levels that no coding has an input for."""
    if column.kind != "category":
        return column, codings
    named = {level for coding in codings for level in coding.levels}
    kept = named | {column.blank_level} if column.blank_level else named  # a word that pandas reads as missing
    spellings = {level: column.spellings.get(level, level) for level in sorted(kept)}
    commonest = column.commonest if column.commonest in named else min(named, default=None)
    stored = replace(column, spellings=spellings, commonest=commonest, has_lookalikes=_has_lookalikes(column, notation))
    return stored, [replace(coding, rare=[]) if coding.rare else coding for coding in codings]


def cell_levels(distinct: Distinct, as_written: bool, notation: Notation) -> list[str]:
    """The level of each distinct cell."""
    cells = distinct.cells.tolist()
    if as_written:
        return [usual_width(written(cell)) for cell in cells]
    keys = [key_of(cell, notation) for cell in cells]
    if keys and set(keys) <= TRUTH.keys():  # a yes-or-no column, which may mix its spellings
        yes, no = next(pair for pair in YES_AND_NO if set(pair).intersection(keys))
        return [yes if TRUTH[key] == "1" else no for key in keys]
    return keys


def count_spellings(distinct: Distinct, as_written: bool, notation: Notation) -> Spellings:
    spellings: Spellings = {}
    levels = cell_levels(distinct, as_written, notation)
    for level, cell, rows in zip(levels, distinct.cells.tolist(), distinct.counts.tolist(), strict=True):
        spellings.setdefault(level, Counter())[written(cell)] += rows
    return spellings


def learn_levels(column: Column, cells: pd.Series, notation: Notation) -> tuple[Column, list[Finding]]:
    """The column with the levels that these cells have, and the findings about them."""
    spellings = count_spellings(column.distinct(cells, notation), column.as_written, notation)
    findings = spelling_findings(column, spellings, notation)
    usual = {level: ways.most_common(1)[0][0] for level, ways in sorted(spellings.items())}

    lost = {word: level for level, ways in spellings.items() for word in ways if word in PANDAS_GAPS}
    lost_rows = sum(spellings[level][word] for word, level in lost.items())
    blank_level = None
    if lost and len(set(lost.values())) == 1 and blanks(cells).sum() == lost_rows:
        blank_level = next(iter(lost.values()))
    elif lost:
        findings.append(note("category_like_a_blank", column.name, word=min(lost)))
    return replace(column, spellings=usual, lost_words=tuple(sorted(lost)), blank_level=blank_level), findings


def spelling_findings(column: Column, spellings: Spellings, notation: Notation) -> list[Finding]:
    name, levels = column.name, sorted(spellings)
    if column.as_written:
        alike = _alike({level: key_of(level, notation) for level in levels})
        return [note("spellings_as_written", name, cells=alike)] if alike else []
    findings = []
    if merged := [sorted(ways) for ways in spellings.values() if len(ways) > 1]:
        findings.append(acted("merged_spellings", name, undo={"data.categorical": [name]}, cells=merged))
    bare = {spellings[level].most_common(1)[0][0]: level.translate(_TYPED_MARKS).rstrip(".,;") for level in levels}
    if alike := _alike(bare):
        findings.append(warning("similar_spellings", name, cells=alike))
    return findings


def _alike(keys: dict[str, str]) -> list[list[str]]:
    """The spellings that share a key."""
    by_key: dict[str, list[str]] = {}
    for spelling, key in keys.items():
        by_key.setdefault(key, []).append(spelling)
    return [spellings for spellings in by_key.values() if len(spellings) > 1]


def missing_word_findings(columns: Sequence[Column], cells: pd.DataFrame) -> list[Finding]:
    """One for all the columns of categories in which a word such as NA was read as a missing value."""
    names, words = [], set()
    for column in columns:
        settled = set(map(plain_text, column.markers + column.not_missing))
        doubtful = GAPS.intersection(_MAY_BE_CATEGORIES) - settled
        texts = [cell for cell in cells[column.name].unique().tolist() if isinstance(cell, str)]
        found = {text.strip() for text in texts if plain_text(text) in doubtful}
        if found:
            names.append(column.name)
            words |= found
    return (
        [acted("missing_word", *names, undo={"data.not_missing": sorted(words)}, words=sorted(words))] if names else []
    )
