"""The kinds of column. Each is a subclass of `Coding`, which reads cells and turns them into a network's inputs."""

from typing import Any

import pandas as pd

from ..cells import Notation
from .answers import AnswersCoding
from .base import Coding, Column
from .category import CategoryCoding
from .date import DateCoding
from .number import NumberCoding
from .text import TextCoding

KINDS: dict[str, type[Coding]] = {
    "number": NumberCoding,
    "category": CategoryCoding,
    "date": DateCoding,
    "text": TextCoding,
    "answers": AnswersCoding,
}


def read_column(column: Column, cells: pd.Series, notation: Notation) -> Any:
    return KINDS[column.kind].read(column, cells, notation)
