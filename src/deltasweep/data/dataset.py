"""A table as features and labels, with an account of what was read, and hashes that do not depend on its format."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.profiles import with_profiles
from deltasweep.data.reading.table import Table
from deltasweep.data.target import positive_class
from deltasweep.portable.cells import Distinct, Notation, key_of, written
from deltasweep.portable.schema import Column, Schema, Target
from deltasweep.support.wording import count, listing


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame
    labels: NDArray[Any]  # each row's class as an int64, or its number as a float64
    groups: NDArray[np.int64]  # rows of one group never cross a split
    schema: Schema
    target: Target
    header: list[str]
    notices: list[str]
    table: Table = field(repr=False)  # the same rows as they were written, with all their columns
    group_names: NDArray[np.object_] | None = None  # by row, the cell of `split.group`; None for a gap
    weights: NDArray[np.float64] | None = None

    @property
    def rows(self) -> NDArray[np.intp]:
        """Each row's place among the input's data rows, from 0."""
        return self.table.positions - 1

    def column(self, name: str, key: str) -> NDArray[np.object_]:
        """Any column of the table as text, with None for a gap. `key` is the setting that names it."""
        name = self.table.find(name, key)
        known = {column.name: column for column in self.schema.columns}
        cells = self.table.cells[name]
        distinct = (
            known[name].distinct(cells, self.schema.notation) if name in known else Distinct.of(cells, Notation())
        )
        texts = [written(cell) for cell in distinct.cells.tolist()]
        by_row: NDArray[np.object_] = np.array([*texts, None], dtype=object)[distinct.codes]
        return by_row

    def schema_of(self, rows: NDArray[np.integer]) -> Schema:
        """The schema for a model that is trained on these rows: its ranges and medians are theirs alone."""
        return with_profiles(self.schema, self.features.iloc[rows])

    def fingerprints(self) -> NDArray[np.uint64]:
        """For each row, a hash of its features, by which it is known again in any file."""
        return fingerprints(self.features, self.schema)

    @cached_property
    def digest(self) -> str:
        """A hash of all that training sees, whatever the file's format."""
        digest = hashlib.sha256(repr((list(self.features), self.target.classes)).encode())
        for part in (exact_hashes(self.features, self.schema), self.labels, self.groups, self.weights):
            if part is not None:
                digest.update(part.tobytes())
        return digest.hexdigest()[:32]

    def summary(self) -> dict[str, Any]:
        gaps = self.features.isna().sum()
        return {
            "file": self.name,
            "hash": self.digest,
            "rows": len(self.labels),
            "columns": [{"name": c.name, "kind": c.kind, "gaps": int(gaps[c.name])} for c in self.schema.columns],
            "target": self.target.column,
            **(self._about_classes() if self.target.classes else self._about_numbers()),
            "notices": self.notices,
        }

    def _about_classes(self) -> dict[str, Any]:
        sizes = np.bincount(self.labels, minlength=len(self.target.classes))
        return {
            "task": "classification",
            "classes": dict(zip(self.target.classes, sizes.tolist(), strict=True)),
            "positive_class": positive_class(self.target),
        }

    def _about_numbers(self) -> dict[str, Any]:
        minimum, median, maximum = np.quantile(self.labels, [0, 0.5, 1]).tolist()
        return {
            "task": "regression",
            "classes": {},
            "positive_class": None,
            "range": {"minimum": minimum, "median": median, "maximum": maximum},
        }

    def describe(self) -> list[str]:
        """The summary in two lines."""
        summary = self.summary()
        numbers = sum(column.kind == "number" for column in self.schema.columns)
        categories = count(len(self.schema.columns) - numbers, "category column")
        gaps = count(sum(column["gaps"] for column in summary["columns"]), "missing cell")
        return [
            f"{self.name}: {count(summary['rows'], 'row')}, {numbers} number and {categories}, {gaps}",
            _describe_target(summary),
        ]


def _describe_target(summary: dict[str, Any]) -> str:
    if "range" in summary:
        spread = "from {minimum:,.6g} to {maximum:,.6g}, median {median:,.6g}".format(**summary["range"])
        return f"Regression: {summary['target']!r} is predicted as a number, {spread}"
    classes = listing(f"{label} ({count(rows, 'row')})" for label, rows in summary["classes"].items())
    positive = f"; positive class: {summary['positive_class']}" if summary["positive_class"] else ""
    return f"Classes of {summary['target']!r}: {classes}{positive}"


_BITS = 36  # of a number's 53. Programs that save and parse a table disagree about its last digits.


def exact_hashes(features: pd.DataFrame, schema: Schema) -> NDArray[np.uint64]:
    """For each row, a hash of its features."""
    columns = {column.name: _by_key(column, features[column.name], schema.notation) for column in schema.columns}
    hashes: NDArray[np.uint64] = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
    return hashes


def fingerprints(features: pd.DataFrame, schema: Schema) -> NDArray[np.uint64]:
    """The same, of numbers rounded to about eleven digits."""
    rounded = features.copy(deep=False)
    for column in schema.columns:
        if column.kind == "number":
            rounded[column.name] = _rounded(features[column.name].to_numpy())
    return exact_hashes(rounded, schema)


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS)
    return np.where(np.isnan(values), np.nan, rounded + 0.0)  # one NaN, and one zero


def _by_key(column: Column, values: pd.Series, notation: Notation) -> pd.Series:
    """Levels that are taken as written are hashed by their keys, unless that would merge some: "3.0" is then "3"."""
    if not column.as_written:
        return values
    keys = {level: key_of(level, notation) for level in column.spellings}
    if len(set(keys.values())) < len(keys):
        return values
    return values.map(lambda level: keys.get(level, f"unseen {level}"), na_action="ignore").astype("category")
