"""A column whose cells are sets of answers, such as `Email;SMS`: one input for each, and one for all the rare ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..cells import Notation, plain_text, written
from .base import Coding, Column, Doubt, Values

BETWEEN = "\n"  # the answers of a value. No answer holds one.


def answers_in(cell: Any, separator: str) -> list[str]:
    """Each once, in the cell's order."""
    answers = (answer.strip() for answer in plain_text(written(cell)).split(separator))
    return list(dict.fromkeys(filter(None, answers)))


def value_of(answers: Sequence[str] | set[str]) -> str | None:
    return BETWEEN.join(sorted(answers)) or None


def sets_of(values: pd.Series | pd.Categorical) -> tuple[NDArray[np.intp], list[set[str]]]:
    """Each row's place among the distinct sets, and those sets. The last is empty, for a missing value."""
    rows, distinct = pd.factorize(values)
    return rows, [*(set(value.split(BETWEEN)) for value in distinct.tolist()), set()]


@dataclass(frozen=True)
class AnswersCoding(Coding):
    """An empty cell has no answer, so its inputs are 0."""

    column: str
    answers: list[str]
    shares: list[float]  # of the rows that have each answer, then of those with a rare one, if there were any
    flag_gaps: bool

    @staticmethod
    def read(column: Column, cells: pd.Series, notation: Notation) -> pd.Categorical:
        distinct = column.distinct(cells, notation)
        values = [value_of(answers_in(cell, column.separator)) for cell in distinct.cells.tolist()]
        return pd.Categorical(pd.array(values, dtype="str")).take(distinct.codes, allow_fill=True)

    @classmethod
    def doubts(cls, column: Column, codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        name = column.name
        rows, sets = sets_of(values[name])
        if new := set().union(*sets).difference(*(coding.answers for coding in codings)):
            has_one = np.array([bool(each & new) for each in sets])[rows]
            found = {"cells": sorted(new), "pooled": codings[0].has_pool}
            yield Doubt(has_one, f"unseen answer: {name}", "unseen_category", (name,), found, name)

    @property
    def has_pool(self) -> bool:
        return len(self.shares) > len(self.answers)

    @property
    def width(self) -> int:
        return len(self.shares) + self.flag_gaps

    def inputs(self, features: pd.DataFrame) -> NDArray[np.float32]:
        rows, sets = sets_of(features[self.column])
        place = {answer: n for n, answer in enumerate(self.answers)}
        by_set = np.zeros((len(sets), len(place) + 2), np.float32)  # the last two are the pool and the flag
        for inputs, answers in zip(by_set, sets, strict=True):
            inputs[[place.get(answer, -2) for answer in answers] or -1] = 1
        by_row: NDArray[np.float32] = by_set[:, [True] * len(place) + [self.has_pool, self.flag_gaps]][rows]
        return by_row
