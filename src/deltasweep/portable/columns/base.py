"""What every kind of column can do inside a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..cells import Notation

if TYPE_CHECKING:
    from ..schema import Column

Saved = dict[str, Any]  # JSON
Tensors = dict[str, NDArray[Any]]
Values = Mapping[str, Any]  # by column, the array that `Coding.read` gives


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
    flag_gaps: bool  # whether the last input is 1 for a gap

    @staticmethod
    @abstractmethod
    def read(column: "Column", cells: pd.Series, notation: Notation) -> Any:
        """Raw cells as the column's values, which are the same for every fit."""

    @classmethod
    @abstractmethod
    def doubts(cls, column: "Column", codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        """The new rows that are unlike those on which the column's codings were fitted."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of inputs."""

    @abstractmethod
    def encode(self, column: pd.Series) -> NDArray[Any]:
        """Values as inputs, of shape (row, input)."""

    def inputs(self, features: pd.DataFrame) -> NDArray[Any]:
        """A kind that relates its column to others takes them from here."""
        return self.encode(features[self.column])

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
