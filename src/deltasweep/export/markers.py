"""What stands for a gap in a column."""

import math

from deltasweep.portable.cells import GAPS, Notation, marked_numbers, plain_text
from deltasweep.portable.schema import Column


def gap_numbers(column: Column, notation: Notation) -> list[float]:
    numbers: list[float] = marked_numbers(column.markers, notation).tolist()
    return [number for number in numbers if not math.isnan(number)]


def gap_words(column: Column, notation: Notation) -> list[str]:
    """In lower case."""
    usual = GAPS.difference(map(plain_text, column.not_missing))
    own = [plain_text(marker) for marker in column.markers if notation.number(marker) is None]
    return sorted(usual.union(own))
