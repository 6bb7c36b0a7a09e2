"""The columns that a model reads, and how raw rows become their values."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import pandas as pd

from . import UserError
from .cells import Notation, plain_text
from .columns import read_column
from .columns.base import Column
from .formulas import Formulas

ABSENT = "The input has no column {column}, which the model learnt from. It counts as missing values."


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    notation: Notation
    formulas: Formulas = Formulas()

    @cached_property
    def derived(self) -> list[str]:
        """The columns that formulas make."""
        return [column.name for column in self.columns if column.name in self.formulas.trees]

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns of a raw row: those that are not derived, and then the other ones that formulas read."""
        formulas = self.formulas
        needed = {column.name for column in formulas.sources_of(self.derived)}
        inputs = {column.name: column for column in self.columns if column.name not in self.derived}
        for source in formulas.sources_of([*self.derived, *formulas.conditions_in_advance]):
            column = inputs.get(source.name, replace(source, optional=True))
            inputs[source.name] = replace(column, optional=False) if source.name in needed else column
        return tuple(inputs.values())

    def places(self, rows: pd.DataFrame) -> list[int | None]:
        """Where each of the `inputs` is among the rows' columns, which may come in any order and letter case.

        An optional column may be absent, unless all the others are too.
        """
        by_name = defaultdict(list)
        for place, name in enumerate(rows.columns.to_numpy()):
            by_name[plain_text(str(name))].append(place)
        found = {column.name: by_name[plain_text(column.name)] for column in self.inputs}
        absent = [column for column in self.inputs if not found[column.name]]
        needed = [column.name for column in absent if not column.optional or len(absent) == len(self.inputs)]
        if needed:
            raise UserError(f"The model needs columns that the input lacks: {', '.join(map(repr, needed))}.")
        if doubled := [name for name, places in found.items() if len(places) > 1]:
            raise UserError(f"The input has more than one column named {doubled[0]!r}. Rename one.")
        return [places[0] if places else None for places in found.values()]

    def cells(self, rows: pd.DataFrame) -> list[pd.Series]:
        """Each column's, under the input's name for it. An absent column has only missing values."""
        given = [cells for _, cells in rows.items()]
        found = {
            column.name: pd.Series(None, rows.index, object, column.name) if place is None else given[place]
            for column, place in zip(self.inputs, self.places(rows), strict=True)
        }
        for name, values in zip(self.derived, self.formulas.values(self.derived, found, self.notation), strict=True):
            found[name] = pd.Series(values, rows.index, name=name)
        return [found[column.name] for column in self.columns]

    def absent(self, rows: pd.DataFrame) -> dict[str, str]:
        """A warning for each column that the input lacks, by its name."""
        absent = {column.name for column, place in zip(self.inputs, self.places(rows), strict=True) if place is None}
        return {
            column.name: ABSENT.format(column=repr(column.name)) for column in self.columns if column.name in absent
        }

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The values of each column, as its kind reads them."""
        return pd.DataFrame(self.values(self.cells(rows)), index=rows.index)  # a copy, whose numbers lie in one array

    def values(self, cells: list[pd.Series]) -> dict[str, Any]:
        by_column = zip(self.columns, cells, strict=True)
        return {column.name: read_column(column, its, self.notation) for column, its in by_column}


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

    @property
    def units(self) -> dict[str, str]:
        """Of its column, if the table tells it."""
        return {}

    def aside(self, units: Mapping[str, str]) -> str:
        """What must follow the column's name on a page, in brackets. `units` are those of the model's captions."""
        return ""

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
