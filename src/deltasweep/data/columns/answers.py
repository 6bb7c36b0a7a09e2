"""A column whose cells are sets of answers, as a form writes those of a question with tick boxes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.base import Aspect, Contrast, Kind, TrainingRows
from deltasweep.data.columns.profile import RawColumn
from deltasweep.data.columns.text import as_text
from deltasweep.findings import Finding, acted
from deltasweep.portable.cells import plain_text, written
from deltasweep.portable.columns.answers import BETWEEN, AnswersCoding, answers_in, sets_of, value_of
from deltasweep.portable.columns.base import Column
from deltasweep.portable.schema import Schema
from deltasweep.settings import EncodeSettings

_SAMPLE = 1000  # distinct cells by which a column is judged
_MOST_ANSWERS = 300  # whose spellings are kept
_MOST_WATCHED = 15  # answers, for drift and leaks, and in the report
_COMMONEST = 5  # answers, which must combine freely
_NEARLY_ALL = 0.8
_RARE = ""  # stands for the rare answers; no cell is read as it


class Answers(Kind[AnswersCoding]):
    holds_words = True

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        return bool(_separator_of(raw))

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column, list[Finding]]:
        separator, distinct = _separator_of(raw), raw.profile.distinct
        ways: Counter[str] = Counter()
        for cell, rows in zip(distinct.cells.tolist(), distinct.counts.tolist(), strict=True):
            ways.update({answer.strip(): rows for answer in written(cell).split(separator) if answer.strip()})
        usual: dict[str, str] = {}
        for spelling, _ in ways.most_common(_MOST_ANSWERS):
            usual.setdefault(plain_text(spelling), spelling)
        column = replace(as_text(raw), kind="answers", separator=separator, answers=usual)
        undo = {"data.categorical": [*raw.settings.categorical, raw.name]}
        return column, [acted("several_answers", raw.name, undo=undo, separator=separator)]

    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> AnswersCoding:
        values = rows.features[self.column.name]
        counts = _rows_with_each(values)
        common = sorted(answer for answer, count in counts.items() if count >= settings.min_count)
        size = len(common) + (len(common) < len(counts) or not common)
        inputs = AnswersCoding(self.column.name, common, [0.0] * size, False).inputs(rows.features)
        shares = rows.weights @ inputs / (rows.weights.sum() or 1)
        flag = settings.flag_gaps and bool(values.isna().sum() >= settings.min_count)
        return AnswersCoding(self.column.name, common, shares.tolist(), flag)

    def without_rare(self, codings: list[AnswersCoding]) -> Column:
        named = {answer for coding in codings for answer in coding.answers}
        return replace(self.column, answers={key: way for key, way in self.column.answers.items() if key in named})

    def typical(self, coding: AnswersCoding, shares: NDArray[np.float64], made: dict[str, pd.Series]) -> pd.Series:
        """Each answer is in its share of the rows, whatever the others are."""
        random, answers = np.random.default_rng(0), np.array([*coding.answers, _RARE][: len(coding.shares)])
        given = np.array([random.permutation(shares) < share for share in coding.shares]).T
        return pd.Series(pd.Categorical([BETWEEN.join(answers[row]) if row.any() else None for row in given]))

    def contrasts(self, coding: AnswersCoding) -> Iterator[Contrast]:
        terms = [*map(self._text, coding.answers), "(rare)"][: len(coding.shares)]
        for term, change in zip(terms, np.eye(coding.width), strict=False):
            yield Contrast(coding.column, term, "without it", change)

    def summary(self, known: pd.Series) -> dict[str, Any]:
        return {"answers": {self._text(answer): rows for answer, rows in _rows_with_each(known).most_common()}}

    def example(self) -> str | None:
        return self.column.separator.join(list(self.column.answers.values())[:2]) or None

    def shown(self, values: pd.Series) -> pd.Series:
        return values.astype(object).map(self._text, na_action="ignore")

    def aspects(self, schema: Schema, features: pd.DataFrame) -> list[Aspect]:
        """A cell's rarest answer, which shows how often one is unseen, and whether it has each of the commonest."""
        name = self.column.name
        rows, sets = sets_of(features[name])
        place = {answer: n for n, answer in enumerate(self.column.answers)}
        by_set = [max(sorted(each), key=lambda answer: place.get(answer, len(place)), default=None) for each in sets]
        rarest = pd.Series(np.array(by_set, object)[rows], features.index, "category")
        aspects = [Aspect(f"{name}: rarest answer", rarest, self._text, lambda rows, _: rows)]
        for answer in list(self.column.answers)[:_MOST_WATCHED]:
            has_it = np.array([answer in each for each in sets])[rows]
            values = pd.Series(pd.Categorical.from_codes(has_it.astype(int), ["no", "yes"]), features.index)
            put = partial(_with_answer, name, answer)
            aspects.append(Aspect(f"{name}: {self._text(answer)}", values, str, put, rows=int(has_it.sum())))
        return aspects

    def without_each(self, coding: AnswersCoding, known: pd.Series, least: int) -> Iterator[tuple[str, pd.Series]]:
        rows, sets = sets_of(known)
        for answer, count in _rows_with_each(known).most_common(_MOST_WATCHED):
            if count >= least and answer in coding.answers:
                rest = pd.Series(np.array([value_of(each - {answer}) for each in sets], object)[rows], known.index)
                yield self._text(answer), rest[np.array([answer in each for each in sets])[rows]]

    def _text(self, value: str) -> str:
        return self.column.separator.join(self.column.answers.get(answer, answer) for answer in value.split(BETWEEN))


def _rows_with_each(values: pd.Series) -> Counter[str]:
    counts: Counter[str] = Counter()
    for value, rows in values.value_counts().items():
        counts.update(dict.fromkeys(value.split(BETWEEN), rows))
    return +counts


def _with_answer(name: str, answer: str, features: pd.DataFrame, has_it: pd.Series) -> pd.DataFrame:
    rows, sets = sets_of(features[name])
    having = np.array([value_of(each | {answer}) for each in sets], object)
    lacking = np.array([value_of(each - {answer}) for each in sets], object)
    return features.assign(**{name: pd.Categorical(np.where(has_it == "yes", having[rows], lacking[rows]))})


def _separator_of(raw: RawColumn) -> str:
    """Empty if the cells are no sets."""
    profile = raw.profile
    if not profile.words or profile.holds_dates():
        return ""
    cells = [written(cell) for cell in profile.distinct.cells[:: 1 + profile.levels // _SAMPLE].tolist()]
    for separator in ";|,":
        parted = [cell for cell in cells if separator in cell]
        may_be_numbers = separator == "," and profile.is_numeric() and not any(", " in cell for cell in parted)
        if parted and not may_be_numbers and _are_sets([answers_in(cell, separator) for cell in cells]):
            return separator
    return ""


def _are_sets(cells: list[list[str]]) -> bool:
    """Answers recur in other company, as the clauses of free text do not, and any two of them may go together.

    The parts of `Paris, France` or `Smith, John` have fixed places, and two cities never share a cell.
    """
    sets = {frozenset(cell) for cell in cells if cell}
    several = [each for each in sets if len(each) > 1]
    uses = Counter(answer for each in sets for answer in each)
    if not several or sum(count for _, count in uses.most_common(_MOST_ANSWERS) if count > 1) < 0.5 * uses.total():
        return False
    company = Counter(answer for each in several for answer in each)
    commonest = set(sorted(company, key=lambda answer: (-company[answer], answer))[:_COMMONEST])
    pairs = {pair for each in several for pair in combinations(sorted(each & commonest), 2)}
    is_reordered = len({tuple(cell) for cell in cells if cell}) > len(sets)
    vary_in_size = len(several) >= 3 and len(set(map(len, sets))) > 1
    return len(pairs) >= _NEARLY_ALL * comb(len(commonest), 2) and (is_reordered or vary_in_size)
