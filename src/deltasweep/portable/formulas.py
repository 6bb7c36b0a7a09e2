"""The columns of `data.derive` and the rows of `data.where`, from raw cells.

NaN is a missing value. It gives a missing result, and so does whatever has no finite one. Only `isna`, `fillna`, `if`,
`and` and `or` look past it. export/formulas.py and formulas.js have the same operations.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import UserError
from .cells import Distinct, Notation, plain_text
from .columns import read_column
from .columns.base import Column, Doubt
from .columns.number import LARGEST
from .parsing import Formula, Parser, Term, Tree

Array = NDArray[np.float64]
Cells = Mapping[str, pd.Series]  # by the name of a source
ANOTHER_LEVEL = -2  # a category that no formula names


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    def operation(*operands: Any) -> Any:
        result = np.asarray(function(*operands), np.float64)
        is_missing = reduce(np.logical_or, map(np.isnan, operands))
        return np.where(is_missing | ~(np.abs(result) < LARGEST), np.nan, result)

    return operation


# fmt: off
_STRICT: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide, "%": np.mod, "**": np.power,
    "<": np.less, "<=": np.less_equal, "==": np.equal, "min": np.minimum, "max": np.maximum,
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10, "floor": np.floor,
}
# fmt: on
OPERATIONS: dict[str, Callable[..., Any]] = {name: _strict(function) for name, function in _STRICT.items()} | {
    "isna": lambda a: np.isnan(a).astype(np.float64),
    "fillna": lambda a, b: np.where(np.isnan(a), b, a),
    "if": lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test == 1, a, b)),
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
}
FOLDED = ("and", "or", "min", "max", "fillna")  # these take any number of operands, two at a time


def evaluate(tree: Tree, operations: Mapping[str, Callable[..., Any]], values: Mapping[str, Any]) -> Any:
    if not isinstance(tree, tuple):
        return values[tree] if isinstance(tree, str) else tree
    name, *operands = tree
    results = (evaluate(operand, operations, values) for operand in operands)
    return reduce(operations[name], results) if name in FOLDED else operations[name](*results)


def _names_in(tree: Tree) -> set[str]:
    if isinstance(tree, tuple):
        return set().union(*map(_names_in, tree[1:]))
    return {tree} if isinstance(tree, str) else set()


@dataclass(frozen=True)
class Formulas:
    derive: tuple[tuple[str, str], ...] = ()  # each name and formula; a later one may use an earlier one
    where: str | None = None
    sources: tuple[Column, ...] = ()  # the table's own columns in them, and how they are read there
    outcome: tuple[str, ...] = ()  # the columns that tell the target, which rows to predict need not have

    def __bool__(self) -> bool:
        return bool(self.derive or self.where)

    @cached_property
    def _parsed(self) -> tuple[dict[str, Tree], list[Tree], dict[tuple[str, str], str]]:
        terms = {plain_text(column.name): Term(column.name, column.kind, column) for column in self.sources}
        trees, conditions, levels = {}, [], dict[tuple[str, str], str]()
        for name, text in self.derive:
            parser = Parser(Formula(f"data.derive.{name}", text), terms)
            trees[name], kind, _ = parser.value()
            terms[plain_text(name)] = Term(name, kind)
            levels |= parser.levels
        if self.where:
            parser = Parser(Formula("data.where", self.where), terms)
            conditions = parser.conditions()
            levels |= parser.levels
        return trees, conditions, levels

    @property
    def trees(self) -> dict[str, Tree]:
        """By derived column."""
        return self._parsed[0]

    @property
    def conditions(self) -> list[Tree]:
        """The parts of `where`, which must all hold."""
        return self._parsed[1]

    @property
    def levels(self) -> dict[tuple[str, str], str]:
        """The categories that are named: by column and level, as the formula writes it."""
        return self._parsed[2]

    @cached_property
    def conditions_in_advance(self) -> list[Tree]:
        """Those that can be checked before the outcome is known."""
        return [tree for tree in self.conditions if self.reads([tree]).isdisjoint(self.outcome)]

    def reads(self, trees: Iterable[Tree]) -> set[str]:
        """The columns that these depend on, directly or through others. A column's name is a tree too."""
        names: set[str] = set().union(*map(_names_in, trees))
        for name, tree in reversed(self.trees.items()):
            if name in names:
                names |= _names_in(tree)
        return names

    def sources_of(self, trees: Iterable[Tree]) -> list[Column]:
        names = self.reads(trees)
        return [column for column in self.sources if column.name in names]

    def lacking(self, trees: Iterable[Tree], cells: Cells) -> list[str]:
        return [column.name for column in self.sources_of(trees) if column.name not in cells]

    def cells_in(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        """Of the sources and the derived columns that these rows have, in any letter case."""
        names = {plain_text(name): name for name in (*(column.name for column in self.sources), *self.trees)}
        found: dict[str, pd.Series] = {}
        for given, cells in rows.items() if names else ():
            if name := names.get(plain_text(str(given))):
                if name in found:
                    raise UserError(f"The input has more than one column named {name!r}. Rename one.")
                found[name] = cells
        return found

    def results(
        self, trees: Sequence[Tree], operations: Mapping[str, Callable[..., Any]], sources: Mapping[str, Any]
    ) -> list[Any]:
        """`sources` has the values of `sources_of` these trees."""
        values, needed = dict(sources), self.reads(trees)
        for name, tree in self.trees.items():
            if name in needed:
                values[name] = evaluate(tree, operations, values)
        return [evaluate(tree, operations, values) for tree in trees]

    def values(self, trees: Sequence[Tree], cells: Cells, notation: Notation) -> list[Array]:
        sources = {column.name: read_source(column, cells[column.name], notation) for column in self.sources_of(trees)}
        with np.errstate(all="ignore"):
            return [result + 0.0 for result in self.results(trees, OPERATIONS, sources)]  # there is one zero

    def doubts(self, rows: pd.DataFrame, derived: Mapping[str, Array], notation: Notation) -> Iterator[Doubt]:
        """`derived` has the values that the model has computed."""
        cells, outside = self.cells_in(rows), np.zeros(len(rows), bool)
        for name in self.lacking(self.conditions_in_advance, cells):
            yield Doubt(~outside, f"absent column: {name}", "where_unchecked", (name,))
        checked = [tree for tree in self.conditions_in_advance if not self.lacking([tree], cells)]
        for holds in self.values(checked, cells, notation):
            outside = outside | (holds != 1)
        if outside.any():
            yield Doubt(outside, "outside data.where", "outside_where", (), {"where": self.where})
        yield from overruled(cells, derived, notation)


def read_source(column: Column, cells: pd.Series, notation: Notation) -> Array:
    values = read_column(column, cells, notation)
    if not isinstance(values, pd.Categorical):
        return np.asarray(values)
    places = {level: place for place, level in enumerate(column.spellings)}
    return np.asarray(
        np.array([*(places.get(level, ANOTHER_LEVEL) for level in values.categories), np.nan])[values.codes]
    )


def overruled(cells: Cells, derived: Mapping[str, Array], notation: Notation) -> Iterator[Doubt]:
    """The rows that bring a derived column of their own, with another value than its formula gives."""
    for name in filter(cells.__contains__, derived):
        given = Distinct.of(cells[name], notation).values()
        if (differs := ~np.isnan(given) & ~np.isclose(given, derived[name], rtol=0.01)).any():  # it may be rounded
            yield Doubt(differs, f"computed anew: {name}", "derived_anew", (name,))
