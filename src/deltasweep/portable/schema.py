"""The columns that a model reads, and how raw rows become their values."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pandas as pd

from . import UserError
from .cells import Distinct, Notation, plain_text
from .columns import KINDS
from .columns.category import blanks
from .columns.number import LARGEST, NotANumber
from .times import LAST_YEAR

__all__ = ["LARGEST", "Column", "NotANumber", "Schema", "Target", "blanks"]
ABSENT = "The input has no column {column}, which the model learnt from. It counts as missing values."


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
    unit: str = ""  # the currency or the percent sign that its numbers were written with
    whole: bool | None = None  # whether all its numbers were whole; None where the model does not say

    not_missing: tuple[str, ...] = ()  # words such as NA that are categories here
    as_written: bool = False  # whether 250.1 and 250.10, or AA and aa, are two categories
    has_lookalikes: bool = False  # whether training had two such categories, however rare
    spellings: dict[str, str] = field(default_factory=dict, hash=False)  # for each level, as it was mostly written
    commonest: str | None = None  # a level
    lost_words: tuple[str, ...] = ()  # categories, such as None, that pandas reads as gaps
    blank_level: str | None = None  # what a blank stands for: the one lost word, if training had no other blanks
    optional: bool = False  # whether new rows may come without it

    durations: bool = False  # whether a number may be written as one, which is then read in days
    date_order: str | None = None  # dmy, mdy or ymd, if the training dates needed one
    last_year: int = LAST_YEAR  # that a year of two digits may stand for
    zone: float | None = None  # seconds ahead of UTC, if the training dates named a zone
    time_of_day: bool = False  # whether they were all times without a date

    def distinct(self, cells: pd.Series, notation: Notation) -> Distinct:
        return Distinct.of(cells, notation, self.markers, self.not_missing)

    def read(self, cells: pd.Series, notation: Notation) -> Any:
        return KINDS[self.kind].read(self, cells, notation)

    numbers = categories = read


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    notation: Notation

    def places(self, rows: pd.DataFrame) -> list[int | None]:
        """Where each column is among the input's, which may come in any order and letter case.

        An optional column may be absent, unless all the others are too.
        """
        by_name = defaultdict(list)
        for place, name in enumerate(rows.columns.to_numpy()):
            by_name[plain_text(str(name))].append(place)
        found = {column.name: by_name[plain_text(column.name)] for column in self.columns}
        absent = [column for column in self.columns if not found[column.name]]
        needed = [column.name for column in absent if not column.optional or len(absent) == len(self.columns)]
        if needed:
            raise UserError(f"The model needs columns that the input lacks: {', '.join(map(repr, needed))}.")
        if doubled := [name for name, places in found.items() if len(places) > 1]:
            raise UserError(f"The input has more than one column named {doubled[0]!r}. Rename one.")
        return [places[0] if places else None for places in found.values()]

    def cells(self, rows: pd.DataFrame) -> list[pd.Series]:
        """Each column's, under the input's name for it. An absent column is all gaps."""
        given = [cells for _, cells in rows.items()]
        return [
            pd.Series(None, rows.index, object, column.name) if place is None else given[place]
            for column, place in zip(self.columns, self.places(rows), strict=True)
        ]

    def absent(self, rows: pd.DataFrame) -> dict[str, str]:
        """A warning for each column that the input lacks, by its name."""
        return {
            column.name: ABSENT.format(column=repr(column.name))
            for column, place in zip(self.columns, self.places(rows), strict=True)
            if place is None
        }

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The values of each column, as its kind reads them."""
        return pd.DataFrame(self.values(self.cells(rows)), index=rows.index)  # a copy, whose numbers lie in one array

    def values(self, cells: list[pd.Series]) -> dict[str, Any]:
        return {column.name: column.read(its, self.notation) for column, its in zip(self.columns, cells, strict=True)}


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

    def for_display(self) -> dict[str, Any]:
        """What a page needs in order to show the outputs."""
        return {"classes": self.classes}


class BaseRule:
    """How a model's outputs become the columns that it returns. Each kind of target has its own."""

    def for_rows(self, features: pd.DataFrame, is_unseen: Callable[[str], Any]) -> Self:
        """The rule as it applies to these rows, where that depends on more than their outputs."""
        return self

    def about_a_gap(self, column: Column) -> str:
        """What a missing value in the column makes the interval: "wider", "too_narrow", or empty if nothing."""
        return ""
