"""What a model knows of a column, and what every kind of column can do inside a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..cells import Distinct, Notation
from ..times import LAST_YEAR

Saved = dict[str, Any]  # JSON
Tensors = dict[str, NDArray[Any]]
Values = Mapping[str, Any]  # by column, the array that `Coding.read` gives


@dataclass(frozen=True)
class Column:
    """How to read a column, and what it held in training. A model of format 1 has only the first three."""

    name: str
    kind: str  # a key of KINDS
    markers: tuple[str, ...] = ()  # what else means "missing" in this column
    gap_share: float = 0.0
    rank: int = 0  # its place in the order in which training takes the columns; the file's order breaks ties

    minimum: float | None = None
    maximum: float | None = None
    median: float | None = None
    unit: str = ""  # the currency or the percent sign that its numbers had, or the unit of its durations
    whole: bool | None = None  # whether all its numbers were whole; None where the model does not say
    codes: tuple[float, ...] = ()  # numbers such as -999, or dates such as 9999-12-31, that are missing values

    not_missing: tuple[str, ...] = ()  # words such as NA that are categories here
    as_written: bool = False  # whether 250.1 and 250.10, or AA and aa, are two categories
    has_lookalikes: bool = False  # whether training had two such categories, however rare
    spellings: dict[str, str] = field(default_factory=dict, hash=False)  # for each level, as it was mostly written
    commonest: str | None = None  # a level
    lost_words: tuple[str, ...] = ()  # categories, such as None, that pandas reads as missing values
    blank_level: str | None = None  # what a blank stands for: the one lost word, if training had no other blanks
    optional: bool = False  # whether new rows may come without it

    separator: str = ""  # between the answers of a cell
    answers: dict[str, str] = field(default_factory=dict, hash=False)  # as each was mostly written, commonest first
    whole_emoji: bool = False  # whether an emoji of several characters is one word; not so in format 3

    durations: bool = False  # whether a number may be written as one, which is then read in `unit`, or days
    date_words: dict[str, str] = field(default_factory=dict, hash=False)  # of another language, for `in_english`
    date_order: str | None = None  # dmy, mdy or ymd, if the training dates needed one
    last_year: int = LAST_YEAR  # that a year of two digits may stand for
    zone: float | None = None  # seconds ahead of UTC, if the training dates named a zone
    time_of_day: bool = False  # whether they were all times without a date

    @classmethod
    def restored(cls, saved: Saved) -> Self:
        """JSON has no tuples."""
        values: Saved = {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
        return cls(**values)

    def distinct(self, cells: pd.Series, notation: Notation) -> Distinct:
        return Distinct.of(cells, notation, self.markers, self.not_missing)


def by_rank(columns: Sequence[Column]) -> list[Column]:
    return sorted(columns, key=lambda column: column.rank)


class OneRow:
    """Stands in for a frame of features. To put one row into a frame, and take it out, is half of its time."""

    def __init__(self, values: Values, index: pd.Index) -> None:
        self.values, self.index = values, index

    def __len__(self) -> int:
        return 1

    def __getitem__(self, name: str) -> pd.Series:
        return pd.Series(self.values[name], self.index, name=name)


def features_of(values: Values, index: pd.Index) -> pd.DataFrame | OneRow:
    """For prediction alone."""
    return OneRow(values, index) if len(index) == 1 else pd.DataFrame(values, index)


def values_in(features: pd.DataFrame | OneRow, name: str) -> Any:
    return features.values[name] if isinstance(features, OneRow) else features[name].values


class Doubt(NamedTuple):
    """Rows whose predictions deserve less trust. deltasweep has a sentence for each code."""

    rows: NDArray[np.bool_]
    mark: str  # for each of those rows
    code: str
    columns: tuple[str, ...] = ()
    values: Mapping[str, Any] = {}  # for the sentence
    unlike: str = ""  # the column, if their values in it are unlike any in training


class Coder(Protocol):
    """A coding, or several side by side."""

    @property
    def width(self) -> int: ...

    def inputs(self, features: pd.DataFrame) -> NDArray[Any]: ...


class Coding(ABC):
    """How one fit turns a column into inputs. Each is a frozen dataclass, whose fields the model stores."""

    column: str
    flag_gaps: bool  # whether the last input is 1 for a missing value

    @staticmethod
    @abstractmethod
    def read(column: Column, cells: pd.Series, notation: Notation) -> Any:
        """Raw cells as the column's values, which are the same for every fit."""

    @classmethod
    @abstractmethod
    def doubts(cls, column: Column, codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        """The new rows that are unlike those on which the column's codings were fitted."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of inputs."""

    @abstractmethod
    def inputs(self, features: pd.DataFrame) -> NDArray[Any]:
        """Of shape (row, input). It gets all columns, since a kind may relate its own to others."""

    @classmethod
    def together(cls, codings: Sequence[Self]) -> Sequence[Coder]:
        """The same inputs in the same order, by fewer calls where the kind can join its codings."""
        return codings

    @property
    def input_aspects(self) -> list[str]:
        """For each input, the name of the aspect that it codes, if it is one of several: a date's weekday, say."""
        return [""] * self.width

    def saved(self, tensors: Tensors) -> Saved:
        """What is too large for JSON may be added to the model's tensors."""
        return vars(self)

    @classmethod
    def restored(cls, saved: Saved, tensors: Tensors) -> Self:
        return cls(**saved)
