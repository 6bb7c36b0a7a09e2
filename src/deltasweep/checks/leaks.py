"""How a table flatters a model: by a column that is the answer, repeated rows, or rows that belong together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.data.columns import kind_of
from deltasweep.data.columns.text import telling_words
from deltasweep.data.dataset import Dataset
from deltasweep.data.leaks import Codes, ranks
from deltasweep.findings import Finding, warning
from deltasweep.portable.columns.base import Column
from deltasweep.portable.schema import Schema
from deltasweep.settings import Settings


@check("table")
def giveaways(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    """Each column whose order alone, or that of a clue in it, sorts the classes apart."""
    _, one_of_each_group = np.unique(dataset.groups, return_index=True)
    rows = np.random.default_rng(0).permutation(one_of_each_group)  # so that ties come in a random order
    features, seen = dataset.features.iloc[rows], set()
    for classes in dataset.target_kind.as_classes(dataset.labels):
        labels = classes[rows]
        for column in dataset.schema.columns:
            for clue, values in _clues(column, dataset.schema, features, labels):
                if column.name not in seen and _sorts_classes_apart(ranks(clue), labels):
                    seen.add(column.name)
                    yield warning("giveaway", column.name, fix={"data.drop": [column.name]}, **values)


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


def _sorts_classes_apart(column: Codes, labels: Codes) -> bool:
    """Sort the rows by the column, and count how often the class changes from one row to the next."""
    sizes = np.bincount(labels)
    by_chance = len(labels) - (sizes**2).sum() / len(labels)  # the changes along a random order
    if by_chance < 8:  # too few rows to tell
        return False
    sorted_labels = labels[np.argsort(column, kind="stable")]
    changes = np.count_nonzero(np.diff(sorted_labels))

    unavoidable = len(sizes) - 1
    values = column.max() + 1
    if values <= 50:  # categories can change class at each new value, and still decide it
        unavoidable = min(values, max(unavoidable, by_chance / 4))
    return bool(changes - unavoidable < 0.05 * by_chance)


def _giveaway(finding: Finding) -> str:
    what = "{aspect!r} gives the target away" if "aspect" in finding.values else "{column} alone gives the target away"
    how = ", by its words{cells:examples 5}" if "words" in finding.values else ""
    return fill(
        "Possible leak: " + what + how + ". If it is not known at the time of a prediction, add {fix}.", finding
    )


SENTENCES: Sentences = {
    "giveaway": _giveaway,
    "repeated_rows": "Found {rows:count repeated row} ({distinct:,} distinct). Rows with identical features stay on "
    "one side of every split.",
    "natural_repeats": "{rows:count row} repeat another's features, which is natural with so few, coarse columns. "
    "They are split normally.",
    "grouped_rows": "Rows with the same {column} stay together, in {groups:count group}.",
    "rows_without_a_group": "{column} is empty in {rows:count row}, and each is a group of its own. If they belong "
    "with other rows, the scores are too good: fill them in.",
}
