"""The columns that a model reads, and how raw rows become numbers and category keys."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from . import UserError
from .cells import Distinct, Notation, fold

LARGEST = 1e100  # beyond this a number counts as infinite: its square would soon overflow


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "category"]
    markers: tuple[str, ...] = ()  # what else means "missing" in this column


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    notation: Notation

    def places(self, rows: pd.DataFrame) -> list[int]:
        """Where each column is among the input's, which may come in any order and letter case."""
        names = [fold(str(name)) for name in rows.columns]
        if absent := [column.name for column in self.columns if fold(column.name) not in names]:
            raise UserError(f"The model needs columns that the input lacks: {', '.join(map(repr, absent))}.")
        if doubled := [column.name for column in self.columns if names.count(fold(column.name)) > 1]:
            raise UserError(f"The input has more than one column named {doubled[0]!r}. Rename one.")
        return [names.index(fold(column.name)) for column in self.columns]

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A float column for each number column, and a categorical one of keys for each category column."""
        features = {}
        for column, place in zip(self.columns, self.places(rows), strict=True):
            cells = rows.iloc[:, place]
            distinct = Distinct.of(cells, self.notation, column.markers)
            if column.kind == "category":
                features[column.name] = distinct.categories(self.notation)
            elif (bad := ~(np.abs(distinct.numbers) < LARGEST)).any():
                row = int(np.append(bad, False)[distinct.codes].argmax())
                raise NotANumber(column.name, f"{rows.index.name or 'row'} {rows.index[row]}", cells.iloc[row])
            else:
                features[column.name] = distinct.values()
        return pd.DataFrame(features, index=rows.index)


class NotANumber(UserError):
    def __init__(self, column: str, place: str, cell: object) -> None:
        self.column, self.place, self.cell = column, place, str(cell).strip()
        super().__init__(f"Column {column!r} holds numbers, but {place} has {self.cell!r}.")
