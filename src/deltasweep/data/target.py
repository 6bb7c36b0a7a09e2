"""Whether the target is a class or a number, and each row's value of it."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.census import MANY, Census, as_categories, as_numbers, is_among
from deltasweep.data.columns.number import number_notice, read_numbers
from deltasweep.data.reading.table import Table
from deltasweep.data.spellings import cell_levels, count_spellings, spelling_notices
from deltasweep.errors import UserError
from deltasweep.portable.cells import Distinct, Notation, key_of, plain_text
from deltasweep.portable.levels import Levels
from deltasweep.portable.schema import Column, Target
from deltasweep.settings import DataSettings, limits
from deltasweep.support.wording import listing, override

Labels = NDArray[np.int64] | NDArray[np.float64]
_SCALE = 6  # different numbers, from which on a target may well be a quantity


def find_target(table: Table, settings: DataSettings, notation: Notation) -> tuple[Target, list[str]]:
    """The target, which has no classes if it is a number, and the notices about it."""
    name = table.find(settings.target, "data.target")
    column = as_numbers(name, table, settings)
    census = Census(column.distinct(table.cells[name], notation), notation)
    is_open = settings.task == "auto" and not settings.positive and not is_among(name, settings.categorical)
    if settings.task == "regression" or (is_open and _is_continuous(census)):
        target = Target(name, [], {}, list(column.markers))
        _check_numbers(table, target, read_numbers(table, column, notation, settings), settings)
        notice = number_notice(name, census.distinct, notation)
        return target, [notice] if notice else []

    if settings.transform:
        raise UserError(
            f"data.transform is for predicting a number, but {name!r} is read as classes. Leave it out, or add "
            "data.task=regression."
        )
    target = find_classes(table, settings, notation)
    if is_open and _may_be_a_quantity(census):
        hint = f"{name!r} is read as {len(target.classes)} classes. If it is a quantity, add data.task=regression."
        return target, [hint]
    return target, []


def _is_continuous(census: Census) -> bool:
    if census.words:  # read as numbers, its stray word or its decimal mark gets a message
        return census.levels > limits.CLASSES and census.is_numeric()
    if census.levels <= MANY:
        return False
    has_fractions = (census.numbers != census.numbers.round()).any()
    has_rare_values = census.distinct.counts.min() < 3
    return bool(has_fractions or has_rare_values or census.levels > limits.CLASSES)


def _may_be_a_quantity(census: Census) -> bool:
    has_fractions = bool((census.numbers != census.numbers.round()).any())
    return census.is_numeric() and census.levels >= (3 if has_fractions else _SCALE)


def _check_numbers(table: Table, target: Target, values: NDArray[np.float64], settings: DataSettings) -> None:
    known = np.unique(values[~np.isnan(values)])
    if len(known) < 2:
        found = f"only the value {known[0]:g}" if len(known) else "no values"
        raise UserError(f"The target {target.column!r} has {found}. Set data.target to a column that varies.")
    if settings.transform == "log" and known[0] <= 0:
        row = int(np.argmax(values <= 0))
        raise UserError(
            f"data.transform=log needs targets above 0, but {target.column!r} is {values[row]:g} on "
            f"{table.cells.index.name} {table.cells.index[row]}. Leave data.transform out, or mend such rows."
        )


def read_target(
    table: Table, target: Target, notation: Notation, settings: DataSettings
) -> tuple[NDArray[np.bool_], Labels]:
    """Which rows have a label, and the labels of those."""
    if target.classes:
        classes = read_labels(table, target, notation)
        return classes >= 0, classes[classes >= 0]
    values = read_numbers(table, label_column(target), notation, settings)
    labelled = ~np.isnan(values)
    return labelled, values[labelled]


def label_notices(table: Table, target: Target, notation: Notation) -> list[str]:
    if not target.classes:
        return []
    column = label_column(target)
    distinct = column.distinct(table.cells[target.column], notation)
    return spelling_notices(column, count_spellings(distinct, column.as_written, notation), notation)


_NEGATIVE = re.compile(r"(no|not|non)([\W_].*)?|-|false|neg(ative)?|absen(t|ce)|none|normal|healthy|benign|control")


def find_classes(table: Table, settings: DataSettings, notation: Notation) -> Target:
    name = table.find(settings.target, "data.target")
    column = as_categories(name, table, settings)
    if not np.isnan(as_numbers(name, table, settings).distinct(table.cells[name], notation).numbers).any():
        column = replace(column, not_missing=())  # among numbers, NA is a gap
    labels = _labels_by_level(column.distinct(table.cells[name], notation), column.as_written, notation)
    if len(labels) < 2:
        found = f"only the class {next(iter(labels.values()))!r}" if labels else "no labels"
        raise UserError(f"The target {name!r} has {found}. Set data.target to a column with two or more classes.")

    target = Target(name, [], {}, list(column.markers), list(column.not_missing), column.as_written)
    levels = _in_order(list(labels))
    if settings.positive:
        positive = _positive_levels(column, labels, settings, notation)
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
        return sorted(levels, key=lambda level: float(key_of(level)))
    return sorted(levels, key=plain_text)


def _negative_first(levels: list[str]) -> list[str]:
    negations = {prefix + plain_text(level) for level in levels for prefix in ("no", "not", "non")}
    return sorted(
        levels, key=lambda level: (not _NEGATIVE.fullmatch(plain_text(level)), plain_text(level) not in negations)
    )


def _positive_levels(column: Column, labels: dict[str, str], settings: DataSettings, notation: Notation) -> set[str]:
    known = Levels(labels, column.as_written, Notation(format_1=notation.format_1))  # settings have a decimal point
    positive = {known.find(label) for label in settings.positive}
    absent = positive - labels.keys()
    # A number may be absent from this file, as the 4 of [1,2,3,4] may. An absent word is a slip.
    if absent == positive or any(Notation().number(level) is None for level in absent):
        present = listing(labels[level] for level in _in_order(list(labels)))
        raise UserError(f"data.positive names {listing(sorted(absent))}, but {column.name!r} holds {present}.")
    if positive >= labels.keys():
        raise UserError(f"data.positive names every label of {column.name!r}, which leaves one class. Take one out.")
    return positive


def label_column(target: Target) -> Column:
    """How the target's cells are read."""
    return Column(
        target.column,
        "category" if target.classes else "number",
        tuple(target.markers),
        not_missing=tuple(target.not_missing),
        as_written=target.as_written,
    )


def read_labels(table: Table, target: Target, notation: Notation) -> NDArray[np.int64]:
    """Each row's class, or -1 where it has no label."""
    cells = table.cells[table.find(target.column, "data.target")]
    distinct = label_column(target).distinct(cells, notation)
    levels = Levels(target.class_of, target.as_written, notation)
    classes = [target.class_of.get(levels.find(cell)) for cell in distinct.cells.tolist()]
    if None in classes:
        row = int(np.argmax(distinct.codes == classes.index(None)))
        raise UserError(
            f"The label {str(cells.iloc[row])!r} on {cells.index.name} {cells.index[row]} is new to the model, which "
            f"knows {listing(target.class_of)}. Name the positive labels with data.positive, or leave such rows "
            f"out with {override('data.missing', [f'{target.column}={cells.iloc[row]}'])}."
        )
    return distinct.by_row(classes, -1).astype(np.int64)


def positive_class(target: Target) -> str | None:
    """The positive class of a binary target, with the labels that make it up."""
    if len(target.classes) != 2:
        return None
    if len(target.class_of) == 2:
        return target.classes[1]
    negative = [level for level, n in target.class_of.items() if n == 0]
    positive = [level for level, n in target.class_of.items() if n == 1]
    return f"{target.classes[1]} ({target.column} is {listing(positive)}; not {listing(negative)})"
