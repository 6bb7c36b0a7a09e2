"""The load stage: a table as features and classes, with an account of what was read."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from deltasweep.data import leaks
from deltasweep.data.columns import judge, markers_for
from deltasweep.data.labels import find_classes, positive_class, read_labels
from deltasweep.data.reading.numbers import notation_of, read_features
from deltasweep.data.reading.table import HEART, Table, read_table
from deltasweep.errors import UserError
from deltasweep.portable.cells import Distinct, fold
from deltasweep.portable.model import Target
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings, limits
from deltasweep.wording import count, listing


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]  # rows of one group never cross a split
    schema: Schema
    target: Target
    header: list[str]
    notices: list[str]

    @cached_property
    def digest(self) -> str:
        """A hash of all that training sees, whatever the file's format."""
        digest = hashlib.sha256(repr((list(self.features), self.target.classes)).encode())
        for part in (pd.util.hash_pandas_object(self.features, index=False).to_numpy(), self.labels, self.groups):
            digest.update(part.tobytes())
        return digest.hexdigest()[:32]

    def summary(self) -> dict[str, Any]:
        gaps = self.features.isna().sum()
        sizes = np.bincount(self.labels, minlength=len(self.target.classes))
        return {
            "file": self.name,
            "hash": self.digest,
            "rows": len(self.labels),
            "columns": [{"name": c.name, "kind": c.kind, "gaps": int(gaps[c.name])} for c in self.schema.columns],
            "target": self.target.column,
            "classes": dict(zip(self.target.classes, sizes.tolist(), strict=True)),
            "positive_class": positive_class(self.target),
            "notices": self.notices,
        }

    def describe(self) -> list[str]:
        """The summary in two lines."""
        summary = self.summary()
        numbers = sum(column.kind == "number" for column in self.schema.columns)
        gaps = sum(column["gaps"] for column in summary["columns"])
        classes = listing(f"{label} ({count(rows, 'row')})" for label, rows in summary["classes"].items())
        positive = f"; positive class: {summary['positive_class']}" if summary["positive_class"] else ""
        return [
            f"{self.name}: {count(summary['rows'], 'row')}, {numbers} number and "
            f"{count(len(self.schema.columns) - numbers, 'category column')}, {count(gaps, 'missing cell')}",
            f"Classes of {self.target.column!r}: {classes}{positive}",
        ]


def read_training_table(settings: DataSettings) -> Table:
    return read_table(Path(settings.path).expanduser() if settings.path else HEART, settings, [settings.target])


def load(table: Table, settings: DataSettings, group: str | None = None) -> Dataset:
    notation = notation_of(settings)
    for doubled in table.cells.columns[table.cells.columns.map(fold).duplicated()]:
        table.find(doubled, "The header")
    target = find_classes(table, settings, notation)
    for key in ("keep", "categorical"):
        for name in getattr(settings, key):
            table.find(name, f"data.{key}")
    unused = {target.column, *(table.find(name, "data.drop") for name in settings.drop)}
    if group:
        unused.add(table.find(group, "split.group"))
    if (width := table.cells.shape[1] - len(unused)) > limits.ENCODED_COLUMNS:
        raise UserError(f"{table.path.name} has {width:,} columns; the limit is {limits.ENCODED_COLUMNS:,}.")

    labelled = replace(table, cells=table.cells[read_labels(table, target, notation) >= 0])
    verdicts = [judge(name, labelled, settings, notation) for name in table.cells if name not in unused]
    notices = [verdict.notice for verdict in verdicts if verdict.notice]
    schema = Schema(tuple(verdict.column for verdict in verdicts if verdict.column), notation)
    if not schema.columns:
        raise UserError(" ".join([f"{table.path.name} has no column left to learn from.", *notices]))
    dataset = labelled_rows(table, schema, target, settings, group)
    giveaways = leaks.giveaways(
        dataset.features.columns, leaks.as_codes(dataset.features), dataset.labels, dataset.groups
    )
    return replace(dataset, notices=notices + dataset.notices + giveaways)


def labelled_rows(table: Table, schema: Schema, target: Target, settings: DataSettings, group: str | None) -> Dataset:
    """Read the rows that have a label by a schema that is already known."""
    labels = read_labels(table, target, schema.notation)
    notices = [f"Left out {count(int((labels < 0).sum()), 'row')} with no label."] if (labels < 0).any() else []
    table, labels = replace(table, cells=table.cells[labels >= 0]), labels[labels >= 0]
    if not len(labels):
        raise UserError(f"No row of {table.path.name} has a label in {target.column!r}.")
    features = read_features(table, schema, settings)
    groups, notice = leaks.group_repeats(leaks.as_codes(features))
    notices += [notice] if notice else []
    if group:
        name = table.find(group, "split.group")
        keys = Distinct.of(table.cells[name], schema.notation, markers_for(name, table, settings))
        groups = _joined(groups, keys.categories(schema.notation).codes)
        notices.append(f"Rows with the same {name!r} stay together, in {count(groups.max() + 1, 'group')}.")
    return Dataset(table.path.name, features, labels, groups, schema, target, table.header, notices)


def _joined(repeats: NDArray[np.int64], named: NDArray[np.integer]) -> NDArray[np.int64]:
    """Groups that keep both kinds together. A row whose group cell is empty is tied only to its repeats."""
    rows, has = len(repeats), named >= 0
    links = coo_array((np.ones(has.sum()), (repeats[has], rows + named[has].astype(np.int64))), (2 * rows, 2 * rows))
    groups: NDArray[np.int64] = pd.factorize(connected_components(links, directed=False)[1][repeats])[0]
    return groups
