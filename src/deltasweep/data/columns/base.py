"""What every kind of column answers in training, and when a model is explained or given new rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.census import RawColumn
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Coding
from deltasweep.portable.schema import Column, Schema
from deltasweep.settings import EncodeSettings

MISSING = "(missing)"  # how tables and figures name the gaps
ItsCoding = TypeVar("ItsCoding", bound=Coding)


class TrainingRows(NamedTuple):
    """All that a coding may learn from: one fold's training rows."""

    schema: Schema
    features: pd.DataFrame


class Doubt(NamedTuple):
    rows: NDArray[np.bool_]
    mark: str  # for each of those rows
    warning: str  # for all of them


class Contrast(NamedTuple):
    """A comparison that one neuron's weights stand for, such as one more year."""

    column: str
    term: str
    reference: str
    change: NDArray[np.float64]  # of the inputs, from the reference to the term; NaN if there is no single one
    note: str = ""


@dataclass(frozen=True)
class Kind(ABC, Generic[ItsCoding]):
    """One column, as its kind sees it. `values` are what `Column.read` gives, and `known` those that are no gaps."""

    column: Column
    holds_words: ClassVar[bool]  # they have no order, and stay text in a workbook

    @staticmethod
    @abstractmethod
    def recognises(raw: RawColumn) -> bool:
        """Whether the cells look like this kind."""

    @staticmethod
    @abstractmethod
    def learn(raw: RawColumn) -> tuple[Column, list[str]]:
        """How to read these cells, and the notices about them."""

    @abstractmethod
    def profiled(self, known: pd.Series) -> Column:
        """The column with what a model remembers of its training values."""

    @abstractmethod
    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> ItsCoding: ...

    @abstractmethod
    def doubts(self, codings: list[ItsCoding], cells: pd.Series, values: pd.Series) -> Iterator[Doubt]:
        """The new rows that are unlike those on which the codings were fitted."""

    @abstractmethod
    def typical(self, coding: ItsCoding, shares: NDArray[np.float64]) -> pd.Series:
        """Made-up values like those in training: for each share from 0 to 1, that quantile."""

    @abstractmethod
    def contrasts(self, coding: ItsCoding) -> Iterator[Contrast]: ...

    @abstractmethod
    def grid(self, known: pd.Series, points: int) -> pd.Series:
        """The values that partial dependence gives to every row."""

    @abstractmethod
    def example(self) -> Any:
        """A usual cell, as a JSON value."""

    def shown(self, values: pd.Series) -> pd.Series:
        """The values as the user would write them."""
        return values

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> Any:
        """The values without what depends on the file's format, nor, unless `exact`, on the program that saved it."""
        return values
