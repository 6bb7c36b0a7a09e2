"""A target that is a class."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.category import cell_levels, count_spellings, spelling_findings
from deltasweep.data.columns.profile import as_categories, as_numbers
from deltasweep.data.reading.table import Table
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.data.targets.base import Found, Labels, TargetKind
from deltasweep.data.targets.regression import may_be_a_quantity
from deltasweep.data.targets.scales import ranked
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, note, warning
from deltasweep.portable.cells import Distinct, Notation, key_of, plain_text
from deltasweep.portable.classification import ClassTarget, typed
from deltasweep.portable.columns.base import Column
from deltasweep.portable.levels import Levels
from deltasweep.portable.schema import Target
from deltasweep.settings import DataSettings, limits
from deltasweep.support.wording import count, listing, override

NEGATIVE = re.compile(r"(no|not|non)([\W_].*)?|-|false|neg(ative)?|absen(t|ce)|none|normal|healthy|benign|control")
_POSITIVE = re.compile(
    r"y(es)?|t(rue)?|\+|pos(itive)?|present|dead|death|died|deceased|sick|malignant|fraud|spam|churn(ed)?|>.+"
)
_RARER = 0.4  # of the rows. Between classes that are more even, the next table could well decide otherwise.


class Classes(TargetKind):
    @staticmethod
    def find(table: Table, settings: DataSettings, notation: Notation) -> Found:
        name = table.find(settings.target, "data.target")
        if settings.transform:
            raise UserError(
                f"data.transform is for predicting a number, but {name!r} is read as classes. Leave it out, or add "
                "data.task=regression."
            )
        target = find_classes(table, settings, notation)
        if not settings.positive and (rarer := _with_the_rarer_last(target, table, settings, notation)):
            return rarer, [acted("rarer_is_positive", name, undo={"data.positive": [rarer.classes[0]]})]
        hint = note("classes_or_quantity", name, fix={"data.task": "regression"}, classes=len(target.classes))
        return target, [hint] if may_be_a_quantity(table, settings, notation) else []

    @property
    def columns(self) -> list[Column]:
        target = self.target
        column = Column(target.column, "category", tuple(target.markers))
        return [replace(column, not_missing=tuple(target.not_missing), as_written=target.as_written)]

    def read(self, table: Table, notation: Notation, settings: DataSettings) -> tuple[Mask, Labels]:
        target = self.target
        cells = table.cells[table.find(target.column, "data.target")]
        distinct = self.columns[0].distinct(cells, notation)
        levels = Levels(target.class_of, target.as_written, notation)
        classes = [target.class_of.get(levels.find(cell)) for cell in distinct.cells.tolist()]
        if None in classes:
            row = int(np.argmax(distinct.codes == classes.index(None)))
            raise UserError(
                f"The label {str(cells.iloc[row])!r} on {cells.index.name} {cells.index[row]} is new to the model, "
                f"which knows {listing(target.class_of)}. Name the positive labels with data.positive, or leave such "
                f"rows out with {override('data.missing', [f'{target.column}={cells.iloc[row]}'])}."
            )
        labels = distinct.by_row(classes, -1).astype(np.int64)
        return labels >= 0, labels[labels >= 0]

    def findings(self, table: Table, notation: Notation) -> list[Finding]:
        (column,) = self.columns
        distinct = column.distinct(table.cells[column.name], notation)
        return spelling_findings(column, count_spellings(distinct, column.as_written, notation), notation)

    def in_table(self, table: Table, settings: DataSettings, notation: Notation) -> Found:
        self.refuse_another_task(settings)
        target, _ = super().in_table(table, settings, notation)
        if not settings.positive:
            return target, []
        if len(target.classes) != 2:
            raise UserError(f"data.positive needs a model of two classes, and this one has {len(target.classes)}.")
        as_in_training = replace(
            settings, categorical=(target.column,) if target.as_written else (), not_missing=tuple(target.not_missing)
        )
        given, trained = find_classes(table, as_in_training, notation).class_of, target.class_of
        known = Levels(trained, target.as_written, Notation())
        swapped = [level for level, n in given.items() if n > trained.get(known.find(level), n)]
        finding = warning("swapped_positive", target.column, labels=swapped, positive=target.classes[1])
        return replace(target, class_of=given), [finding] if swapped else []

    def grouped(self, labels: Labels, groups: Index) -> GroupedLabels:
        return ByClass(labels, groups, self.target.classes)

    def as_numbers(self, labels: Labels) -> Labels:
        """1 for the row's class. Of two classes, the second says all."""
        classes = len(self.target.classes)
        one_hot = np.eye(classes).take(labels, 0)
        return one_hot[:, 1:] if classes == 2 else one_hot

    def as_classes(self, labels: Labels) -> list[Index]:
        return [labels]

    def as_written(self, labels: Labels) -> dict[str, NDArray[Any]]:
        return {"label": typed(self.target.classes)[labels]}

    def from_written(self, table: pd.DataFrame) -> Labels:
        places = {label.lstrip("'"): n for n, label in enumerate(self.target.classes)}
        return np.asarray(table["label"].str.lstrip("'").map(places))  # the mark that keeps a text from being a formula

    def summary(self, labels: Labels) -> dict[str, Any]:
        sizes = np.bincount(labels, minlength=len(self.target.classes)).tolist()
        return {"classes": dict(zip(self.target.classes, sizes, strict=True)), "positive_class": self._positive_class()}

    def describe(self, labels: Labels) -> str:
        summary = self.summary(labels)
        classes = listing(f"{label} ({count(rows, 'row')})" for label, rows in summary["classes"].items())
        positive = f"; positive class: {summary['positive_class']}" if summary["positive_class"] else ""
        return f"Classes of {self.target.column!r}: {classes}{positive}"

    def _positive_class(self) -> str | None:
        """Of two classes, with the labels that make it up."""
        target = self.target
        if len(target.classes) != 2:
            return None
        if len(target.class_of) == 2:
            return target.classes[1]
        negative = [level for level, n in target.class_of.items() if n == 0]
        positive = [level for level, n in target.class_of.items() if n == 1]
        return f"{target.classes[1]} ({target.column} is {listing(positive)}; not {listing(negative)})"


@dataclass(frozen=True)
class ByClass(GroupedLabels):
    classes: list[str]
    needs = "two classes"
    lack = "one class"

    def strata(self, wanted: int = 1, seed: int = 0) -> Index:
        """Numbered by the classes' names, so that the split is the same whichever comes first or is positive."""
        names = _in_order(self.classes)
        names = _negative_first(names) if len(names) == 2 else names
        places: Index = np.array([names.index(name) for name in self.classes])[self.labels]
        return places

    @property
    def can_be_learnt(self) -> bool:
        return len(np.unique(self.labels)) >= 2

    def require(self, needed: int, folds: int) -> None:
        sizes = np.bincount(self.labels, minlength=len(self.classes))
        size, rarest = int(sizes.min()), self.classes[sizes.argmin()]
        if size >= needed:
            return
        fault = f"The class {rarest!r} has {count(size, 'row')} to train on: too few for {folds} folds and a test set."
        if len(self.classes) > 2 and all(Notation().number(label) is not None for label in self.classes):
            fault += " If the target is a count or another quantity, add data.task=regression."
        first = f"set split.folds={size}" if size > 1 else "mend its label"
        raise UserError(
            f"{fault} To predict classes, {first}, merge them with data.positive, or leave this one out by naming "
            "its label in data.missing or its line in data.skip_rows."
        )

    def untested(self) -> list[Finding]:
        absent = [label for n, label in enumerate(self.classes) if n not in self.labels]
        return [warning("class_not_tested", classes=absent)] if absent else []


def find_labels(
    table: Table, name: str, settings: DataSettings, notation: Notation
) -> tuple[ClassTarget, dict[str, str]]:
    """A target that has no classes yet, and the label of each of the column's levels, in order."""
    column = as_categories(name, table, settings)
    if not np.isnan(as_numbers(name, table, settings).distinct(table.cells[name], notation).numbers).any():
        column = replace(column, not_missing=())  # among numbers, NA is missing
    labels = _labels_by_level(column.distinct(table.cells[name], notation), column.as_written, notation)
    target = ClassTarget(name, [], {}, list(column.markers), list(column.not_missing), column.as_written)
    labels = {level: labels[level] for level in _in_order(list(labels))}
    return target, {level: labels[level] for level in ranked(labels, table.orders.get(name, ()), notation) or labels}


def find_classes(table: Table, settings: DataSettings, notation: Notation) -> Target:
    name = table.find(settings.target, "data.target")
    target, labels = find_labels(table, name, settings, notation)
    if len(labels) < 2:
        if merged := Classes(target).findings(table, notation):
            spellings = " / ".join(map(repr, merged[0].values["cells"][0][:4]))
            raise UserError(
                f"The target {name!r} has only one class, since {spellings} "
                f"are read as the same. If they differ, add {override('data.categorical', [name])}."
            )
        found = f"only the class {next(iter(labels.values()))!r}" if labels else "no labels"
        raise UserError(f"The target {name!r} has {found}. Set data.target to a column with two or more classes.")

    levels = list(labels)
    if settings.positive:
        positive = _positive_levels(target, labels, settings, notation)
        if len(levels) > 2 or len(positive) > 1:
            class_of = {level: int(level in positive) for level in [*levels, *sorted(positive)]}
            return replace(target, classes=["0", "1"], class_of=class_of)
        levels.sort(key=lambda level: level in positive)
    elif len(levels) > limits.CLASSES:
        raise UserError(
            f"The target {name!r} has {len(levels):,} classes; the limit is {limits.CLASSES}. Check data.target."
        )
    elif len(levels) == 2:
        levels = _negative_first(levels)
    class_of = {level: n for n, level in enumerate(levels)}
    return replace(target, classes=[labels[level] for level in levels], class_of=class_of)


def _labels_by_level(distinct: Distinct, as_written: bool, notation: Notation) -> dict[str, str]:
    """For each level, its commonest spelling."""
    spellings: dict[str, Counter[str]] = {}
    levels = cell_levels(distinct, as_written, notation)
    for level, cell, rows in zip(levels, distinct.cells.tolist(), distinct.counts, strict=True):
        spellings.setdefault(level, Counter())[str(cell).strip()] += rows
    return {level: ways.most_common(1)[0][0] for level, ways in spellings.items()}


def _in_order(levels: list[str]) -> list[str]:
    levels = sorted(levels)
    if all(Notation().number(level) is not None for level in levels):
        return sorted(levels, key=lambda level: Notation().number(level) or 0)
    return sorted(levels, key=plain_text)


def _negative_first(levels: list[str]) -> list[str]:
    return sorted(levels, key=lambda level: _how_positive(level, levels))


def _how_positive(level: str, levels: list[str]) -> tuple[bool, ...]:
    """By custom."""
    word = plain_text(level)
    negations = {prefix + plain_text(other) for other in levels for prefix in ("no", "not", "non")}
    return not NEGATIVE.fullmatch(word), word not in negations, bool(_POSITIVE.fullmatch(word))


def _with_the_rarer_last(target: Target, table: Table, settings: DataSettings, notation: Notation) -> Target | None:
    """None unless the first of two classes is clearly the rarer, and no custom makes it the negative one."""
    levels = list(target.class_of)
    if len(levels) != 2 or all(Notation().number(level) is not None for level in levels):
        return None
    if target.column in table.orders or _how_positive(levels[0], levels) != _how_positive(levels[1], levels):
        return None
    _, labels = Classes(target).read(table, notation, settings)
    if np.mean(labels == 0) >= _RARER:
        return None
    return replace(target, classes=target.classes[::-1], class_of={levels[1]: 0, levels[0]: 1})


def _positive_levels(target: Target, labels: dict[str, str], settings: DataSettings, notation: Notation) -> set[str]:
    known = Levels(labels, target.as_written, Notation(format_1=notation.format_1))  # settings have a decimal point
    positive = {known.find(label) for label in settings.positive}
    absent = positive - labels.keys()
    # A number may be absent from this file, as the 4 of [1,2,3,4] may. An absent word is a slip.
    if absent == positive or any(Notation().number(level) is None for level in absent):
        present = listing(labels.values())
        raise UserError(f"data.positive names {listing(sorted(absent))}, but {target.column!r} holds {present}.")
    if positive >= labels.keys():
        raise UserError(f"data.positive names every label of {target.column!r}, which leaves one class. Take one out.")
    return positive


def class_weights(setting: str | Sequence[tuple[str, float]], classes: Sequence[str]) -> list[float] | None:
    """The weight that the user gave to each class, or None for balanced."""
    if isinstance(setting, str):
        return None
    weights: dict[str, float] = {}
    for label, weight in setting:
        name = _class_named(label, classes)
        if name in weights:
            raise UserError(
                f"train.class_weight names the class {name!r} twice. If its spellings are different classes, name "
                "the target in data.categorical."
            )
        weights[name] = weight
    return [weights.get(name, 1.0) for name in classes]


def _class_named(label: str, classes: Sequence[str]) -> str:
    """The class that is spelt so, or else the only one that is spelt alike."""
    alike = [label] if label in classes else [name for name in classes if key_of(name) == key_of(label)]
    if len(alike) != 1:
        raise UserError(f"train.class_weight names {label!r}, but the classes are {listing(classes)}.")
    return alike[0]
