"""Which of a column's known levels a cell stands for, in whatever type or spelling it arrives."""

import re
from collections.abc import Iterable
from typing import Any

from .cells import EXACT_INTEGERS, Notation, key_of, plain_text, usual_width, written

YES_AND_NO = (("true", "false"), ("yes", "no"), ("y", "n"), ("1", "0"))
TRUTH = {key: number for pair in YES_AND_NO for key, number in zip(pair, "10", strict=True)}
_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)(\.0)?")  # pandas writes 3 as 3.0 beside a missing value

# What `pandas.read_csv` turns into a missing value, and so MLflow's server too, before a model sees it.
PANDAS_GAPS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"}
    | {"1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)


class Levels:
    """A level is a cell's key or, in a column that is taken as written, the cell's own text."""

    def __init__(self, known: Iterable[str], as_written: bool, notation: Notation) -> None:
        self.known = set(known)
        self.as_written = as_written
        self.notation = notation
        self._by_key: dict[str, list[str]] = {}
        for level in sorted(self.known):
            is_key = not as_written and level == usual_width(level)  # formats 1 and 2 may hold full-width ones
            key = level if is_key else key_of(level, notation)
            self._by_key.setdefault(key, []).append(level)
        self.is_yes_or_no = self._by_key.keys() <= TRUTH.keys()

    def find(self, cell: Any) -> str:
        """The cell's level, which is a new one if no known level fits."""
        own = usual_width(written(cell)) if self.as_written else key_of(cell, self.notation)
        if own in self.known:
            return own
        fitting = self._alike(cell)
        if self.as_written and isinstance(cell, str):
            fitting = [level for level in fitting if own == usual_width(level) or self._is_retyped(own, level)]
        return fitting[0] if len(fitting) == 1 else own

    def origins(self, cell: float) -> list[str]:
        """All the levels that turn into this typed cell when a parser takes them for numbers or booleans."""
        if isinstance(cell, float) and abs(cell) >= EXACT_INTEGERS:
            return [level for level in sorted(self.known) if _rounds_to(level, cell)]
        return self._alike(cell)

    def _alike(self, cell: Any) -> list[str]:
        key = key_of(cell, self.notation)
        if self.is_yes_or_no and key not in self._by_key:
            key = next((known for known in self._by_key if TRUTH[known] == TRUTH.get(key)), key)
        return self._by_key.get(key, [])

    def _is_retyped(self, text: str, level: str) -> bool:
        """Whether both are ways to write a whole number or a boolean, unlike the 008 of a code."""
        words = TRUTH if self.is_yes_or_no else ("true", "false")
        return all(_WHOLE.fullmatch(spelling) or plain_text(spelling) in words for spelling in (text, level))


def _rounds_to(level: str, value: float) -> bool:
    number = Notation().number(level)
    return number is not None and abs(number - value) <= 1e-15 * abs(value)
