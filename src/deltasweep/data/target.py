"""Whether the target is a class or a number, and each row's value of it."""

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.census import MANY, Census
from deltasweep.data.columns import number_notice
from deltasweep.data.labels import find_classes, label_column, read_labels
from deltasweep.data.markers import as_numbers, is_among
from deltasweep.data.reading.numbers import read_numbers
from deltasweep.data.reading.table import Table
from deltasweep.data.spellings import count_spellings, spelling_notices
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.portable.schema import Target
from deltasweep.settings import DataSettings, limits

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
