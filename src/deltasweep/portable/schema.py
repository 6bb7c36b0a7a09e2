"""The columns that a model reads, and how raw rows become numbers and category keys."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import UserError
from .cells import Distinct, Notation, key_of, plain_text, written
from .levels import PANDAS_GAPS, TRUTH, Levels

LARGEST = 1e307  # beyond this a number counts as infinite: the distance between two could overflow


@dataclass(frozen=True)
class Column:
    """How to read a column, and what it held in training. A model of format 1 has only the first three."""

    name: str
    kind: Literal["number", "category"]
    markers: tuple[str, ...] = ()  # what else means "missing" in this column
    gap_share: float = 0.0

    minimum: float | None = None
    maximum: float | None = None
    median: float | None = None

    not_missing: tuple[str, ...] = ()  # words such as NA that are categories here
    as_written: bool = False  # whether 250.1 and 250.10, or AA and aa, are two categories
    spellings: dict[str, str] = field(default_factory=dict, hash=False)  # for each level, as it was mostly written
    commonest: str | None = None  # a level
    lost_words: tuple[str, ...] = ()  # categories, such as None, that pandas reads as gaps
    blank_level: str | None = None  # what a blank stands for: the one lost word, if training had no other blanks

    def distinct(self, cells: pd.Series, notation: Notation) -> Distinct:
        return Distinct.of(cells, notation, self.markers, self.not_missing)

    def numbers(self, cells: pd.Series, notation: Notation) -> NDArray[np.float64]:
        distinct = self.distinct(cells, notation)
        if (self.minimum, self.maximum) == (0, 1):
            distinct = _with_truth_as_numbers(distinct)
        bad = ~(np.abs(distinct.numbers) < LARGEST)
        if bad.any():
            row = int(distinct.by_row(bad.tolist(), False).argmax())
            raise NotANumber(self.name, f"{cells.index.name or 'row'} {cells.index[row]}", cells.iloc[row])
        return distinct.values()

    def categories(self, cells: pd.Series, notation: Notation) -> pd.Categorical:
        if self.blank_level is not None:
            cells = cells.astype(object).mask(blanks(cells), self.spellings[self.blank_level])
        distinct = self.distinct(cells, notation)
        levels = Levels(self.spellings, self.as_written, notation)
        if cells.dtype.kind in "iufb":
            self._refuse_lost_spellings(distinct.cells.tolist(), levels)
        found = [levels.find(cell) for cell in distinct.cells.tolist()]

        order = sorted(set(found))
        if self.as_written:
            order.sort(key=lambda level: key_of(level, notation))
        place = {level: n for n, level in enumerate(order)}
        return pd.Categorical.from_codes(distinct.by_row([place[level] for level in found], -1), order)

    def _refuse_lost_spellings(self, typed_cells: list[Any], levels: Levels) -> None:
        for cell in typed_cells:
            rivals = levels.rivals(cell)
            if len(rivals) > 1 or (rivals and levels.find(cell) not in rivals):
                raise UserError(
                    f"Column {self.name!r} holds codes, but they arrived as numbers, and {written(cell)} may have been "
                    f"{' or '.join(map(repr, rivals[:5]))}. Give them as text: read the file with dtype=str, or "
                    "send a server JSON with the codes in quotes."
                )


def blanks(cells: pd.Series) -> NDArray[np.bool_]:
    """The rows that are gaps once pandas has read them from a CSV file."""
    codes, distinct = pd.factorize(cells)
    blank = [written(cell) in PANDAS_GAPS for cell in distinct.tolist()]
    by_row: NDArray[np.bool_] = np.array([*blank, True])[codes]
    return by_row


def _with_truth_as_numbers(distinct: Distinct) -> Distinct:
    numbers = distinct.numbers.copy()
    for n in np.flatnonzero(np.isnan(numbers)):
        numbers[n] = float(TRUTH.get(plain_text(str(distinct.cells[n])), "nan"))
    return replace(distinct, numbers=numbers)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    notation: Notation

    def places(self, rows: pd.DataFrame) -> list[int]:
        """Where each column is among the input's, which may come in any order and letter case."""
        names = [plain_text(str(name)) for name in rows.columns]
        if absent := [column.name for column in self.columns if plain_text(column.name) not in names]:
            raise UserError(f"The model needs columns that the input lacks: {', '.join(map(repr, absent))}.")
        if doubled := [column.name for column in self.columns if names.count(plain_text(column.name)) > 1]:
            raise UserError(f"The input has more than one column named {doubled[0]!r}. Rename one.")
        return [names.index(plain_text(column.name)) for column in self.columns]

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A float column for each number column, and a categorical one of levels for each category column."""
        features = {}
        for column, place in zip(self.columns, self.places(rows), strict=True):
            read = column.numbers if column.kind == "number" else column.categories
            features[column.name] = read(rows.iloc[:, place], self.notation)
        return pd.DataFrame(features, index=rows.index, copy=False)


class NotANumber(UserError):
    def __init__(self, column: str, place: str, cell: object) -> None:
        self.column, self.place, self.cell = column, place, str(cell).strip()
        super().__init__(f"Column {column!r} holds numbers, but {place} has {self.cell!r}.")


@dataclass(frozen=True)
class Target:
    column: str
    classes: list[str]  # as they were written; of two, the second is the positive one; none for a number
    class_of: dict[str, int]  # by the level of each label seen in training
    markers: list[str]
    not_missing: list[str] = field(default_factory=list)
    as_written: bool = False
