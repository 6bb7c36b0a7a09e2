"""The columns that a model reads, and how raw rows become their values."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from . import UserError
from .cells import Distinct, Notation, plain_text
from .columns import KINDS
from .columns.category import blanks
from .columns.number import LARGEST, NotANumber

__all__ = ["LARGEST", "Column", "NotANumber", "Schema", "Target", "blanks"]


@dataclass(frozen=True)
class Column:
    """How to read a column, and what it held in training. A model of format 1 has only the first three."""

    name: str
    kind: str  # a key of KINDS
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

    def read(self, cells: pd.Series, notation: Notation) -> Any:
        return KINDS[self.kind].read(self, cells, notation)

    numbers = categories = read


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
        """The values of each column, as its kind reads them."""
        features = {}
        for column, place in zip(self.columns, self.places(rows), strict=True):
            features[column.name] = column.read(rows.iloc[:, place], self.notation)
        return pd.DataFrame(features, index=rows.index, copy=False)


@dataclass(frozen=True)
class Target:
    """What a model predicts. Each kind of target has a subclass, in the module of the kind's name."""

    kind: ClassVar[str]
    column: str
    classes: list[str]  # as they were written; of two, the second is the positive one; none for a number
    class_of: dict[str, int]  # by the level of each label seen in training
    markers: list[str]
    not_missing: list[str] = field(default_factory=list)
    as_written: bool = False

    @property
    def width(self) -> int:
        """The number of a model's outputs."""
        return 1

    @property
    def explained(self) -> dict[int, str]:
        """The outputs that reasons are given for, by their place, with a name for each."""
        return {0: self.column}
