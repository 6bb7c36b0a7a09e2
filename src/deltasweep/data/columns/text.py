"""A column of free text, of names, or of more codes than make good categories."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtrc

from deltasweep.data.columns.base import Aspect, Contrast, Kind, TrainingRows
from deltasweep.data.columns.category import code_findings
from deltasweep.data.columns.lexicon import FittedLexicon, holdings, learn_lexicon
from deltasweep.data.columns.profile import ID_NAME, MANY, RawColumn, as_categories
from deltasweep.findings import Finding, from_doubts
from deltasweep.portable.cells import plain_text, written
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.text import EMOJI, UNSPACED, TextCoding, Tokens, too_long, words_of
from deltasweep.portable.schema import Schema
from deltasweep.settings import EncodeSettings

_HAS_NO_SPACES = re.compile(f"[{UNSPACED}]|{EMOJI}")
_ONLY_EMOJI = re.compile(rf"(?=.*{EMOJI})(\W|\d\ufe0f?\u20e3)+")
_MOST_CATEGORIES = 300
_SENTENCE = 6  # words
_SAMPLE = 1000  # distinct cells by which a column is judged
_MOST_WORDS_SHOWN = 20
_WORDS_OF_A_CLASS = 3  # that may give it away together


class Text(Kind[TextCoding]):
    """A model remembers none of its cells, since one may name a person."""

    key = "text"
    holds_words = True

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        profile = raw.profile
        if profile.levels <= MANY or ID_NAME.search(raw.name):
            return False
        if raw.holds_codes:  # too many for categories, but their first digits tell the region
            return profile.levels > min(_MOST_CATEGORIES, profile.filled / 2)
        if profile.is_numeric() or profile.holds_dates() or profile.holds_durations():
            return False
        sample = [written(cell) for cell in profile.distinct.cells[:: 1 + profile.levels // _SAMPLE].tolist()]
        if np.mean([bool(_ONLY_EMOJI.fullmatch(cell)) for cell in sample]) > 0.5:
            return True
        if profile.levels > 0.95 * profile.filled:
            return not _are_identifiers(sample)
        are_sentences = np.mean([len(words_of(cell).split()) for cell in sample]) >= _SENTENCE
        return bool(are_sentences or profile.levels > min(_MOST_CATEGORIES, profile.filled / 2))

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column, list[Finding]]:
        column = replace(as_text(raw), whole_emoji=True)
        distinct = raw.profile.distinct
        is_number = ~np.isnan(distinct.numbers)
        numbers = zip(distinct.cells[is_number].tolist(), distinct.numbers[is_number].tolist(), strict=True)
        changed = sum(written(cell).removesuffix(".0") != written(number) for cell, number in numbers)  # as 007 is
        has_codes = bool(changed and is_number.mean() > 0.5)
        return replace(column, as_written=has_codes), from_doubts(too_long(raw.name, raw.cells)) + code_findings(raw)

    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> TextCoding:
        learnt = self._learnt(rows, settings)
        values = np.column_stack([learnt.sums, np.log1p(learnt.lengths)])
        weights = rows.weights * (learnt.lengths > 0) if learnt.lengths.any() else None
        centers = np.average(values, 0, weights)
        scales = np.sqrt(np.average((values - centers) ** 2, 0, weights))
        scales[scales < 1e-5] = 1
        flag = settings.flag_gaps and bool((learnt.lengths == 0).sum() >= settings.min_count)
        return TextCoding(self.column.name, learnt.lexicon, learnt.scores, centers.tolist(), scales.tolist(), flag)

    def own_inputs(self, coding: TextCoding, rows: TrainingRows, settings: EncodeSettings) -> NDArray[np.float64]:
        learnt = self._learnt(rows, settings)
        return coding.standardised(learnt.sums, learnt.lengths)

    def _learnt(self, rows: TrainingRows, settings: EncodeSettings) -> FittedLexicon:
        name, least = self.column.name, settings.min_count
        return rows.once((name, least), lambda: learn_lexicon(rows.features[name], rows, least))

    def typical(self, coding: TextCoding, shares: NDArray[np.float64], made: dict[str, pd.Series]) -> pd.Series:
        """Texts of the usual length, of words drawn as often as they occur."""
        words = coding.lexicon.words
        if not len(words):
            return pd.Series(pd.Categorical([None] * len(shares)))
        frequencies = np.exp(-np.sqrt(coding.lexicon.vectors[0, : len(words)], dtype=np.float64))
        length = round(np.expm1(coding.centers[-1]))
        drawn = np.random.default_rng(0).choice(words, (len(shares), length), p=frequencies / frequencies.sum())
        return pd.Series(pd.Categorical([" ".join(text) for text in drawn]))

    def contrasts(self, coding: TextCoding) -> Iterator[Contrast]:
        yield Contrast(coding.column, "its words", "", np.full(coding.width, np.nan))

    def summary(self, known: pd.Series) -> dict[str, Any]:
        lengths = known.astype(object).map(lambda text: len(text.split()))
        return {"distinct": known.nunique(), "median_words": float(lengths.median())}

    def shown(self, values: pd.Series) -> pd.Series:
        return values.astype(object)

    def aspects(self, schema: Schema, features: pd.DataFrame) -> list[Aspect]:
        """One word drawn from each cell, so that a long text counts as one row, and the number of words."""
        name = self.column.name
        texts = features[name].dropna()
        drawn, lengths = [], []
        for text, lot in zip(texts.tolist(), np.random.default_rng(0).random(len(texts)), strict=True):
            words = text.split()
            drawn.append(words[int(lot * len(words))])
            lengths.append(len(words))
        word = pd.Series(drawn, texts.index, "category").reindex(features.index)
        length = pd.Series(lengths, texts.index, float).reindex(features.index)

        def put(rows: pd.DataFrame, others: pd.Series) -> pd.DataFrame:
            """A model keeps no text, so a cell whose word changes becomes that word alone."""
            stays = others.to_numpy(object) == word.to_numpy(object)[rows.index]
            return rows.assign(
                **{name: rows[name].astype(object).where(stays, others.astype(object)).astype("category")}
            )

        return [
            Aspect(f"{name}: words", word, str, put),
            Aspect(f"{name}: number of words", length, "{:g}".format, lambda rows, _: rows),
        ]

    def without_each(self, coding: TextCoding, known: pd.Series, least: int) -> Iterator[tuple[str, pd.Series]]:
        """By their scores and their rows."""
        terms = Tokens(known.tolist())
        rows = np.bincount(terms.word_links.held, minlength=len(terms.words))
        alone = Tokens(terms.words.tolist())
        scores = np.abs(coding.lexicon.sums(alone)[:, : coding.scores] / coding.scales[: coding.scores])
        sway = scores.max(1, initial=0) * np.sqrt(rows) * (rows >= least) * terms.words.isin(coding.lexicon.words)
        for place in np.argsort(-sway, kind="stable")[: min(_MOST_WORDS_SHOWN, np.count_nonzero(sway))]:
            word, having = terms.words[place], known.iloc[terms.word_links.holders[terms.word_links.held == place]]
            rest = [" ".join(other for other in text.split() if other != word) or None for text in having]
            yield word, pd.Series(rest, index=having.index, dtype=object)

    def example(self) -> str:
        return "any text"


def as_text(raw: RawColumn) -> Column:
    column = replace(as_categories(raw.name, raw.table, raw.settings), kind="text")
    if "none" in map(plain_text, column.not_missing):
        return column
    return replace(column, markers=(*column.markers, "None"))  # pandas, and so MLflow's server, reads it as missing


def _are_identifiers(cells: list[str]) -> bool:
    """Of cells that hardly repeat: they are single words, or differ only in words that have digits."""
    if np.mean([" " in cell or bool(_HAS_NO_SPACES.search(cell)) for cell in cells]) < 0.5:
        return True
    return len({re.sub(r"\S*\d\S*", "", cell[:200]).strip() for cell in cells}) == 1


def telling_words(column: Column, values: pd.Series, classes: NDArray[np.int64]) -> tuple[list[str], pd.Series]:
    """The few words of a text that occur almost only in one class, and by row the class that they point to."""
    if column.kind != "text":
        return [], values
    terms = Tokens(values.astype(object).fillna("").tolist())
    holds = holdings(terms.word_links, len(values), len(terms.words))
    pointed_to, found = np.full(len(values), -1), []
    for label in np.unique(classes):
        for word in _words_of_class(holds, classes == label):
            pointed_to[holds[:, [word]].nonzero()[0]] = label
            found.append(str(terms.words[word]))
    return found, pd.Series(pointed_to)


def _words_of_class(holds: sparse.csr_array, is_of_class: NDArray[np.bool_]) -> Iterator[int]:
    """Words that occur almost only in the class, and too often for that to be chance. Each adds the most rows."""
    rows, in_class = holds.sum(0), is_of_class @ holds
    by_chance = bdtrc(in_class - 1, rows.astype(int), is_of_class.mean()) * len(rows)
    is_telling = (in_class >= 0.95 * rows) & (by_chance < 0.001)
    uncovered = is_of_class.copy()
    for _ in range(_WORDS_OF_A_CLASS):
        gains = (uncovered @ holds) * is_telling
        if gains.max(initial=0) <= 0.03 * is_of_class.sum():
            return
        word = int(gains.argmax())
        uncovered[holds[:, [word]].nonzero()[0]] = False
        yield word
