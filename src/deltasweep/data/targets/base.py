"""The questions that a kind of target answers about a table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.profile import markers_for
from deltasweep.data.reading.table import Table
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.schema import Target
from deltasweep.settings import DataSettings

Labels = NDArray[Any]  # by row, what is to be predicted
Found = tuple[Target, list[Finding]]  # with the findings about it


@dataclass(frozen=True)
class TargetKind(ABC):
    target: Target

    @staticmethod
    @abstractmethod
    def find(table: Table, settings: DataSettings, notation: Notation) -> Found | None:
        """None if the table's target is of another kind."""

    @property
    @abstractmethod
    def columns(self) -> list[Column]:
        """Those that hold the target, and how their cells are read."""

    @abstractmethod
    def read(self, table: Table, notation: Notation, settings: DataSettings) -> tuple[Mask, Labels]:
        """Which rows have a label, and the labels of those."""

    def findings(self, table: Table, notation: Notation) -> list[Finding]:
        """About the cells of the labelled rows."""
        return []

    def as_named_in(self, table: Table) -> Target:
        """A second file may write the names in another letter case."""
        return replace(self.target, column=table.find(self.target.column, "data.target"))

    def refuse_another_task(self, settings: DataSettings) -> None:
        """For a trained model's target, whose task no key can change."""
        if key := settings.follow_up_key:
            raise UserError(f"{key} needs a model of the time to an event, and this is none. Leave it out.")
        if settings.task not in ("auto", self.target.kind):
            raise UserError(f"The model's task is {self.target.kind}, not {settings.task}. Leave data.task out.")

    def in_table(self, table: Table, settings: DataSettings, notation: Notation) -> Found:
        """A trained model's target, under another table's column names, markers and positive labels."""
        name = table.find(settings.target, "data.target")
        markers = [*self.target.markers, *markers_for(name, table, settings)]
        return replace(self.target, column=name, markers=markers), []

    @abstractmethod
    def grouped(self, labels: Labels, groups: Index) -> GroupedLabels:
        """The rows with their strata, for a split."""

    @abstractmethod
    def as_numbers(self, labels: Labels) -> Labels:
        """Shape (row, number): what the coding of a date or a text learns to predict, by least squares."""

    @abstractmethod
    def as_classes(self, labels: Labels) -> list[Index]:
        """The target as a few classes, in one or more ways, by which a column that gives the target away is found."""

    @abstractmethod
    def as_written(self, labels: Labels) -> dict[str, NDArray[Any]]:
        """The columns that stand beside the predictions, `label` first."""

    def from_written(self, table: pd.DataFrame) -> Labels:
        """The labels again, from those columns as a CSV file has them."""
        return np.asarray(table["label"], np.float64)

    @abstractmethod
    def summary(self, labels: Labels) -> dict[str, Any]: ...

    @abstractmethod
    def describe(self, labels: Labels) -> str:
        """The summary in one line."""
