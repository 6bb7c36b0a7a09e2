"""A table as features and labels, with an account of what was read, and hashes that do not depend on its format."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data import leaks, splits
from deltasweep.data.columns import KINDS, kind_of, with_profiles
from deltasweep.data.near_copies import with_near_copies
from deltasweep.data.reading.table import Table
from deltasweep.data.splits.rows import GroupedLabels
from deltasweep.data.targets import TargetKind, target_kind
from deltasweep.findings import Finding
from deltasweep.portable.cells import Distinct, Notation, written
from deltasweep.portable.schema import Schema, Target
from deltasweep.settings import NEAR_COPIES, SplitSettings
from deltasweep.support.wording import count


@dataclass(frozen=True)
class Dataset:
    features: pd.DataFrame
    labels: NDArray[Any]  # by row, as its kind of target reads it
    groups: NDArray[np.int64]  # rows of one group never cross a split
    schema: Schema
    target: Target
    findings: list[Finding]
    table: Table = field(repr=False)  # the same rows as they were written, with all their columns
    compared: pd.DataFrame = field(repr=False)  # the values by which copies are known
    group_names: NDArray[np.object_] | None = None  # by row, the cell of `split.group`; None for a missing value
    weights: NDArray[np.float64] | None = None

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def header(self) -> list[str]:
        return self.table.header

    @property
    def rows(self) -> NDArray[np.intp]:
        """Each row's place among the input's data rows, from 0."""
        return self.table.positions - 1

    @property
    def target_kind(self) -> TargetKind:
        return target_kind(self.target)

    @property
    def grouped_labels(self) -> GroupedLabels:
        return self.target_kind.grouped(self.labels, self.groups)

    def weights_of(self, rows: NDArray[np.integer]) -> NDArray[np.float64]:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    @cached_property
    def copies(self) -> NDArray[np.int64]:
        """By row, a number that only its repeats share."""
        numbers, _ = leaks.group_repeats(self.compared)
        return numbers

    @property
    def in_test_file(self) -> NDArray[np.bool_] | None:
        """The rows of `split.test_path`, if there is one."""
        return None

    def split(self, settings: SplitSettings, seed: int) -> splits.Split:
        times = pd.Series(self.column(settings.time, "split.time"), self.table.cells.index) if settings.time else None
        copies = self.copies if self.group_names is not None or settings.test_path else None
        if copies is not None and settings.group == NEAR_COPIES:  # those of the two files together
            copies = with_near_copies(self.compared, copies)
        return splits.split(
            self.grouped_labels,
            settings,
            seed,
            group_names=self.group_names,
            times=times,
            given_test=self.in_test_file if settings.test_path else None,
            copies=copies,
            notation=self.schema.notation,
        )

    def column(self, name: str, key: str) -> NDArray[np.object_]:
        """Any column of the table as text, with None for a missing value. `key` is the setting that names it."""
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

    def fingerprints(self, features: pd.DataFrame | None = None) -> NDArray[np.uint64]:
        """For each row, of its own or of those given, a hash of its features by which it is known in any file."""
        return _row_hashes(self.features if features is None else features, self.schema, exact=False)

    @property
    def absent_columns(self) -> list[str]:
        """Those of a model that its table lacks. Without them, the fingerprints of its training rows do not match."""
        return list(self.schema.absent(self.table.cells))

    @cached_property
    def digest(self) -> str:
        """A hash of all that training sees, whatever the file's format."""
        digest = hashlib.sha256(repr((list(self.features), self.target.classes)).encode())
        for part in (_row_hashes(self.features, self.schema, exact=True), self.labels, self.groups, self.weights):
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
            "task": self.target.kind,
            "classes": {},
            "positive_class": None,
            **self.target_kind.summary(self.labels),
        }

    def describe(self) -> list[str]:
        """The summary in two lines."""
        summary = self.summary()
        kinds = [column.kind for column in self.schema.columns]
        *others, last = [name for name in KINDS if name in {*kinds, "number", "category"}]
        first = ", ".join(f"{kinds.count(kind)} {kind}" for kind in others)
        columns = f"{first} and {count(kinds.count(last), f'{last} column')}"
        gaps = count(sum(column["gaps"] for column in summary["columns"]), "missing cell")
        return [
            f"{self.name}: {count(summary['rows'], 'row')}, {columns}, {gaps}",
            self.target_kind.describe(self.labels),
        ]


def _row_hashes(features: pd.DataFrame, schema: Schema, exact: bool) -> NDArray[np.uint64]:
    columns = {c.name: kind_of(c).hashable(features[c.name], schema.notation, exact) for c in schema.columns}
    hashes: NDArray[np.uint64] = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
    return hashes
