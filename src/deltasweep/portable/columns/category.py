"""A column of categories: one input for each level, and one for all the rare ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import UserError
from ..cells import Notation, key_of, written
from ..levels import PANDAS_GAPS, Levels
from .base import Coding, Column, Doubt, OneRow, Values

_MOST_REMEMBERED = 200  # levels of one column


@dataclass(frozen=True)
class CategoryCoding(Coding):
    column: str
    levels: list[str]
    rare: list[str]  # only formats 1 to 3 name them
    # Of each level, then of the pool of rare ones, which unseen ones join. They stand in for a missing value.
    shares: list[float]
    flag_gaps: bool

    @staticmethod
    def read(column: Column, cells: pd.Series, notation: Notation) -> pd.Categorical:
        if len(cells) == 1 and (isinstance(word := cells.array[0], str) or word is np.nan):
            return _read_word(column, word, notation).copy()
        return _read(column, cells, notation)

    @classmethod
    def doubts(cls, column: Column, codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        name, has_pool = column.name, codings[0].has_pool
        if (rows := unseen(codings, values[name])).any():
            found = {"cells": list(map(str, values[name][rows].unique())), "pooled": has_pool}
            yield Doubt(rows, f"unseen category: {name}", "unseen_category", (name,), found, name)
        if column.blank_level is not None:
            yield from _blank_as_level(column, column.spellings[column.blank_level], cells)

    @property
    def has_pool(self) -> bool:
        return len(self.shares) > len(self.levels)

    @property
    def width(self) -> int:
        return (1 if len(self.shares) == 2 else len(self.shares)) + self.flag_gaps

    def inputs(self, features: pd.DataFrame) -> NDArray[np.float32]:
        return self.encode(features[self.column])

    def encode(self, column: pd.Series) -> NDArray[np.float32]:
        return JoinedCategories([self]).encode(column)

    def of_levels(self, names: list[str]) -> NDArray[np.float32]:
        """A row of inputs for each name, and a last one for a missing value."""
        size = len(self.shares)
        place = {level: n for n, level in enumerate(self.levels)}
        encoded = np.zeros((len(names) + 1, size + self.flag_gaps), np.float32)
        for row, name in enumerate(names):
            if (its_place := place.get(name, len(self.levels))) < size:
                encoded[row, its_place] = 1
            else:  # unseen, and there is no pool
                encoded[row, :size] = self.shares
        encoded[-1] = self.shares + [1] * self.flag_gaps
        return encoded[:, 1:] if size == 2 else encoded  # the second of two levels says all there is to say

    @classmethod
    def together(cls, codings: Sequence["CategoryCoding"]) -> list["JoinedCategories"]:
        return [JoinedCategories(list(of_one)) for _, of_one in groupby(codings, lambda coding: coding.column)]


class JoinedCategories:
    """Codings of one column side by side, so that its distinct levels are found once."""

    def __init__(self, codings: Sequence[CategoryCoding]) -> None:
        self.width = sum(coding.width for coding in codings)
        self._codings = codings
        self._remembered: dict[str | None, NDArray[np.float32]] = {}  # the inputs of one row, by its level

    def inputs(self, features: pd.DataFrame | OneRow) -> NDArray[np.float32]:
        name = self._codings[0].column
        if not isinstance(features, OneRow) or len(self._remembered) > _MOST_REMEMBERED:
            return self.encode(features[name])
        (code,) = features.values[name].codes
        level = None if code < 0 else features.values[name].categories[code]
        if level not in self._remembered:
            self._remembered[level] = self.encode(features[name])
        return self._remembered[level]

    def encode(self, column: pd.Series) -> NDArray[np.float32]:
        codes, levels = column.array.codes, column.array.categories.to_numpy()
        used = np.unique(codes[codes >= 0])
        names = levels[used].tolist()
        by_level = np.hstack([coding.of_levels(names) for coding in self._codings])
        by_row: NDArray[np.float32] = by_level[np.where(codes < 0, -1, used.searchsorted(codes))]
        return by_row


def unseen(codings: Sequence[CategoryCoding], column: pd.Categorical) -> NDArray[np.bool_]:
    """The rows whose category none of the codings knows by name."""
    levels = column.categories.to_numpy()
    new = set(levels)
    for coding in codings:
        new = new and new.difference(coding.levels, coding.rare)
    by_row: NDArray[np.bool_] = np.array([*(level in new for level in levels), False])[column.codes]
    return by_row


def _blank_as_level(column: Column, word: str, cells: pd.Series) -> Iterator[Doubt]:
    blank = blanks(cells)
    blank[blank] = [pd.isna(cell) or written(cell) not in column.lost_words for cell in cells.to_numpy()[blank]]
    if blank.any():
        yield Doubt(blank, f"blank read as {word}: {column.name}", "blank_as_category", (column.name,), {"word": word})


def _read(column: Column, cells: pd.Series, notation: Notation) -> pd.Categorical:
    if column.blank_level is not None:
        cells = cells.astype(object).mask(blanks(cells), column.spellings[column.blank_level])
    distinct = column.distinct(cells, notation)
    levels = Levels(column.spellings, column.as_written, notation)
    if cells.dtype.kind in "iufb":
        _refuse_lost_spellings(column.name, distinct.cells.tolist(), levels)
    found = [levels.find(cell) for cell in distinct.cells.tolist()]

    order = sorted(set(found))
    if column.as_written:
        order.sort(key=lambda level: key_of(level, notation))
    place = {level: n for n, level in enumerate(order)}
    codes = distinct.by_row([place[level] for level in found], -1)
    return pd.Categorical.from_codes(codes, pd.Index(order, dtype=object))  # Arrow's strings are slow to get back


@lru_cache(4096)
def _read_word(column: Column, word: str | float, notation: Notation) -> pd.Categorical:
    """A server gets one row at a time, and the same few words again and again."""
    return _read(column, pd.Series([word], dtype=object), notation)


def _refuse_lost_spellings(name: str, typed_cells: list[Any], levels: Levels) -> None:
    for cell in typed_cells:
        origins = levels.origins(cell)
        if len(origins) > 1 or (origins and levels.find(cell) not in origins):
            raise UserError(
                f"Column {name!r} holds codes, but they arrived as numbers, and {written(cell)} may have been "
                f"{' or '.join(map(repr, origins[:5]))}. Give them as text: read the file with dtype=str, or "
                "send a server JSON with the codes in quotes."
            )


def blanks(cells: pd.Series) -> NDArray[np.bool_]:
    """The rows that are missing once pandas has read them from a CSV file."""
    codes, distinct = pd.factorize(cells)
    blank = [written(cell) in PANDAS_GAPS for cell in distinct.tolist()]
    by_row: NDArray[np.bool_] = np.array([*blank, True])[codes]
    return by_row
