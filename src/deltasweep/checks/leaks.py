"""How a table flatters a model: by a column that is the answer, repeated rows, or rows that belong together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.data.columns import kind_of
from deltasweep.data.columns.profile import is_among
from deltasweep.data.columns.text import telling_words
from deltasweep.data.dataset import Dataset
from deltasweep.data.leaks import Codes, ranks, stable_order
from deltasweep.findings import Finding, Keys, stop, warning
from deltasweep.portable.columns.base import Column
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings, Settings

_FEWEST_CHANGES = 8  # of class, along a random order of the rows; with fewer, a column may sort them by luck
_SURE_CHANGES = 30
_MOST_CATEGORIES = 50


@check("table")
def giveaways(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    """Each column whose order alone, or that of a clue in it, sorts the classes apart. With no exception, it stops."""
    data, columns = settings.data, dataset.schema.columns
    _, one_of_each_group = np.unique(dataset.groups, return_index=True)
    rows = np.random.default_rng(0).permutation(one_of_each_group)  # so that ties come in a random order
    features = dataset.features.iloc[rows]
    suspects: dict[str, dict[str, Any]] = {}  # by column, the values of its finding
    sure: dict[str, dict[str, Any]] = {}
    for classes in dataset.target_kind.as_classes(dataset.labels):
        labels = classes[rows]
        for column in columns:
            for clue, values in _clues(column, dataset.schema, features, labels):
                if _sorts_classes_apart(ranks(clue), labels):
                    suspects.setdefault(column.name, values)
            if column.name in suspects and not is_among(column.name, data.keep) and _changes(labels) >= _SURE_CHANGES:
                for clue, values in _clues(column, dataset.schema, dataset.features, classes):
                    if _has_no_exception(ranks(clue), classes):
                        sure.setdefault(column.name, values)

    if 0 < len(sure) < len(columns):  # or nothing would be left to learn from
        fix, undo = {"data.drop": [*data.drop, *sure]}, _keeping(list(sure), dataset.schema, data)
        yield stop("giveaway", *sure, fix=fix, undo=undo, rows=len(dataset.labels), **next(iter(sure.values())))
        return
    for name, values in suspects.items():
        yield warning("giveaway", name, fix={"data.drop": [*data.drop, name]}, **values)


def _keeping(names: list[str], schema: Schema, data: DataSettings) -> Keys:
    """`data.keep` alone would make categories of the dates or the text that `auto` found."""
    keys = {"data.keep": [*data.keep, *names]}
    for column in schema.columns:
        if column.name in names and (key := kind_of(column).key) and getattr(data, key) == "auto":
            keys[f"data.{key}"] = [other.name for other in schema.columns if other.kind == column.kind]
    return keys


def _clues(
    column: Column, schema: Schema, features: pd.DataFrame, labels: Codes
) -> Iterator[tuple[pd.Series, dict[str, Any]]]:
    """Whatever of the column may give the target away, each with the finding's values."""
    yield features[column.name], {}
    words, classes = telling_words(column, features[column.name], labels)
    if words:
        yield classes, {"words": len(words), "cells": words}
    for aspect in kind_of(column).aspects(schema, features)[1:]:
        yield aspect.values, {"aspect": aspect.name}


def _changes(labels: Codes) -> float:
    """How often the class changes from one row to the next, along a random order."""
    return float(len(labels) - (np.bincount(labels) ** 2).sum() / len(labels))


def _sorts_classes_apart(column: Codes, labels: Codes) -> bool:
    """Sort the rows by the column, and count how often the class changes from one row to the next."""
    by_chance = _changes(labels)
    if by_chance < _FEWEST_CHANGES:
        return False
    changes = np.count_nonzero(np.diff(labels[stable_order(column)]))

    unavoidable = labels.max()
    values = column.max() + 1
    if values <= _MOST_CATEGORIES:  # categories can change class at each new value, and still decide it
        unavoidable = min(values, max(unavoidable, by_chance / 4))
    return bool(changes - unavoidable < 0.05 * by_chance)


def _has_no_exception(column: Codes, labels: Codes) -> bool:
    """Each value has one class, and either each class has one range of values or the values are few categories."""
    order = stable_order(column)
    new_value, new_class = np.diff(column[order]) != 0, np.diff(labels[order]) != 0
    if (new_class & ~new_value).any():
        return False
    are_categories = new_value.sum() <= min(_MOST_CATEGORIES, len(labels) / 5)
    return bool(are_categories or new_class.sum() <= labels.max() + (column.min() < 0))


def _giveaway(finding: Finding) -> str:
    what = "{aspect!r} gives the target away" if "aspect" in finding.values else "{column} alone gives the target away"
    what += ", by its words{cells:examples 5}" if "words" in finding.values else ""
    if len(finding.columns) > 1:
        what = "Each of {columns} alone gives the target away"
    if "rows" not in finding.values:
        return fill("Possible leak: " + what + ". If it is not known at the time of a prediction, add {fix}.", finding)
    advice = "If it is known only after the outcome, drop it. If it is known at the time of a prediction, keep it."
    return fill(what + ", in all {rows:,} rows. " + advice, finding)


SENTENCES: Sentences = {
    "giveaway": _giveaway,
    "repeated_rows": "Found {rows:count repeated row} ({distinct:,} distinct). Rows with identical numbers and "
    "categories stay on one side of every split.",
    "natural_repeats": "{rows:count row} repeat another's features, which is natural with so few, coarse columns. "
    "They are split normally.",
    "rows_without_a_group": "{column} is empty in {rows:count row}, and each is a group of its own. If they belong "
    "with other rows, the scores are too good: fill them in.",
}
