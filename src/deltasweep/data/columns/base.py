"""What every kind of column answers in training, and when a model is explained or given new rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.profile import RawColumn
from deltasweep.findings import Finding
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Coding, Column
from deltasweep.portable.schema import Schema
from deltasweep.settings import EncodeSettings

MISSING = "(missing)"  # how tables and figures name missing values
_INNER_FOLDS = 5
ItsCoding = TypeVar("ItsCoding", bound=Coding)
Result = TypeVar("Result")


@dataclass(frozen=True)
class TrainingRows:
    """All that a coding may learn from: one fold's training rows."""

    schema: Schema
    features: pd.DataFrame
    targets: NDArray[np.float64]  # (row, number), as `Task.as_numbers` gives them
    weights: NDArray[np.float64]
    groups: NDArray[np.int64]
    memory: dict[Hashable, Any] = field(default_factory=dict)  # the same for all the encoders of these rows
    forward: bool = False  # whether the model is scored on later rows

    @cached_property
    def numbers(self) -> dict[str, NDArray[np.float64]]:
        """The columns of numbers, taken out of pandas in one go."""
        table = self.features.select_dtypes(np.float64)
        return dict(zip(table, np.ascontiguousarray(table.to_numpy().T), strict=True))

    @cached_property
    def inner_folds(self) -> NDArray[np.intp]:
        return self.folds(_INNER_FOLDS)

    def folds(self, count: int) -> NDArray[np.intp]:
        """By row, from 0, for a coding that learns from the target. Groups stay together, if there are enough."""
        distinct, units = np.unique(self.groups, return_inverse=True)
        if len(distinct) < _INNER_FOLDS:
            units = np.arange(len(units))
        folds: NDArray[np.intp] = np.random.default_rng(0).permutation(units.max() + 1)[units] % count
        return folds

    def once(self, key: Hashable, learn: Callable[[], Result]) -> Result:
        """What takes long, and is the same under most settings."""
        if key not in self.memory:
            self.memory[key] = learn()
        result: Result = self.memory[key]
        return result


class Aspect(NamedTuple):
    """Something about a column that is a number or a category in each row, such as a date's weekday."""

    name: str
    values: pd.Series
    text: Callable[[Any], str]  # a value as the user would write it
    # Gives the rows other such values. An aspect that has none is not watched for drift.
    put: Callable[[pd.DataFrame, pd.Series], pd.DataFrame] | None
    moves_on: bool = False  # whether new rows are expected to have higher values
    rows: float = np.inf  # that hold the word in its name, if that comes from the cells


class Contrast(NamedTuple):
    """A comparison that one neuron's weights stand for, such as one more year."""

    column: str
    term: str
    reference: str
    change: NDArray[np.float64]  # of the inputs, from the reference to the term; NaN if there is no single one
    curved_by: str = ""  # the key of `encode` that leaves a number no single slope
    note: str = ""  # why there is none, in words; `columns.contrasts` adds it


@dataclass(frozen=True)
class Kind(ABC, Generic[ItsCoding]):
    """One column, as its kind sees it. `values` are what `Column.read` gives, and `known` those not missing."""

    column: Column
    key: ClassVar[str | None] = None  # the key of `data` that asks for this kind, if it comes only on request
    holds_words: ClassVar[bool]  # they have no order, and stay text in a workbook
    has_levels: ClassVar[bool] = False  # whether a new row may bring a level that the training rows lacked

    @staticmethod
    @abstractmethod
    def recognises(raw: RawColumn) -> bool:
        """Whether the cells look like this kind."""

    @staticmethod
    @abstractmethod
    def learn(raw: RawColumn) -> tuple[Column | None, list[Finding]]:
        """How to read these cells, or None if they are left out after all, and the findings about them."""

    @abstractmethod
    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> ItsCoding: ...

    @abstractmethod
    def typical(self, coding: ItsCoding, shares: NDArray[np.float64], made: dict[str, pd.Series]) -> pd.Series:
        """Made-up values like those in training: for each share, that quantile. `made` has the earlier columns'."""

    @abstractmethod
    def contrasts(self, coding: ItsCoding) -> Iterator[Contrast]: ...

    @abstractmethod
    def summary(self, known: pd.Series) -> dict[str, Any]:
        """What the column holds, as JSON values."""

    @abstractmethod
    def example(self) -> Any:
        """A usual cell, as a JSON value."""

    def profiled(self, known: pd.Series) -> Column:
        """The column with what a model remembers of its training values."""
        return self.column

    @property
    def is_embedded(self) -> bool:
        """Whether its coding's first input is a number of which `model.frequency_scale` takes cosines."""
        return False

    def own_inputs(self, coding: ItsCoding, rows: TrainingRows, settings: EncodeSettings) -> NDArray[Any] | None:
        """A coding that learns from the target would flatter its own rows, so they get inputs made out of fold."""
        return None

    def without_rare(self, codings: list[ItsCoding]) -> Column:
        """The column as a model stores it."""
        return self.column

    def without_each(self, coding: ItsCoding, known: pd.Series, least: int) -> Iterator[tuple[str, pd.Series]]:
        """The words that matter most, of at least so many rows, each with its rows' values without it."""
        yield from ()

    def grid(self, known: pd.Series, points: int) -> pd.Series:
        """The values that partial dependence gives to every row. Without any, the report shows aspects or words."""
        return known.iloc[:0]

    def aspects(self, schema: Schema, features: pd.DataFrame) -> list[Aspect]:
        """The first is the column as a whole."""
        name, spellings = self.column.name, self.column.spellings

        def text(value: Any) -> str:
            return spellings.get(value, value) if isinstance(value, str) else f"{value:.6g}"

        return [Aspect(name, features[name], text, lambda rows, values: rows.assign(**{name: values}))]

    def shown(self, values: pd.Series) -> pd.Series:
        """By row, the number or the name that stands for it in a table, such as that of `evaluate.by`."""
        return values

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> Any:
        """The values without what depends on the file's format, nor, unless `exact`, on the program that saved it."""
        return values
