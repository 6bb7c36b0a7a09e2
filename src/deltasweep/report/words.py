"""How the report writes numbers, and what it calls the scored rows."""

import numpy as np

from deltasweep.study.scored_rows import ScoredRows
from deltasweep.support.wording import figure


def rows_of(shown: ScoredRows) -> str:
    return "all rows" if shown.name == "rows" else shown.name


def number(value: float | None, decimals: int = 3) -> str:
    return figure(value, decimals) if value is not None and np.isfinite(value) else ""


def estimate(value: float, low: float, high: float, decimals: int = 3) -> tuple[str, str]:
    """The value and its interval. Beside an ordinary number, a tiny one is written as 0."""
    if not np.isfinite(low + high):
        return number(value, decimals), ""
    numbers = np.array([value, low, high])
    largest = abs(numbers).max()
    if largest >= 0.001:
        decimals = max(decimals, 1 - int(np.floor(np.log10(largest))))  # at least two digits that count
        numbers = numbers.round(decimals) + 0
    middle, lowest, highest = (number(each, decimals) for each in numbers)
    return middle, f"{lowest} to {highest}"


def as_cell(value: float, low: float, high: float, decimals: int = 3) -> str:
    """The interval is the cell's small print."""
    middle, interval = estimate(value, low, high, decimals)
    return f"{middle}\n{interval or 'no interval'}" if middle else ""
