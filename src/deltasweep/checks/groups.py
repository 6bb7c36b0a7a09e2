"""Rows that belong together, such as the visits of one patient. On both sides of a split, they flatter every score."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltasweep.checks.base import Sentences, check
from deltasweep.data.columns.profile import MANY, as_categories, is_among
from deltasweep.data.dataset import Dataset
from deltasweep.data.leaks import Codes, ranks, stable_order
from deltasweep.data.near_copies import find_clumps
from deltasweep.data.people import identifies_rows, personal_data
from deltasweep.findings import Finding, acted, note
from deltasweep.settings import AUTO, NEAR_COPIES, Settings

_UNDO = {"split.group": "none"}
_FEWEST_PEOPLE = 10
_FEWEST_REPEATS = 0.02  # as a share of the rows; fewer are slips or namesakes
_LARGEST_GROUP = 0.25  # as a share of the rows; a commoner value stands for "none" or "unknown"
_SURE_CHANGES = 20  # of the target within the groups, that chance would bring
_SLIPS = 0.05  # the share of those changes that a fixed target may have


class GroupColumn(NamedTuple):
    name: str
    codes: Codes  # for one of each set of exact copies; -1 for a missing value
    fixes_the_target: bool
    is_an_identifier: bool

    @property
    def groups(self) -> int:
        return len(np.unique(self.codes[self.codes >= 0]))


@check("table")
def groups(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    group = settings.split.group
    if group == AUTO:
        yield from _by_a_column(dataset, settings) or _by_near_copies(dataset, settings)
    elif group and group != NEAR_COPIES:
        yield note("grouped_rows", dataset.table.find(group, "split.group"), groups=int(dataset.groups.max() + 1))


def _by_a_column(dataset: Dataset, settings: Settings) -> list[Finding]:
    found = sorted(_candidates(dataset, settings), key=lambda each: (not each.is_an_identifier, -each.groups))
    if not found:
        return []
    best = next((each for each in found if each.fixes_the_target), found[0])
    for other in found:  # such as the patient, who has several stays
        is_as_good = other.is_an_identifier >= best.is_an_identifier and other.fixes_the_target >= best.fixes_the_target
        if is_as_good and MANY <= other.groups < best.groups and _is_nested(best.codes, other.codes):
            best = other

    fix: dict[str, object] = {"split.group": best.name}
    if not best.is_an_identifier and _is_a_measurement(dataset.compared.get(best.name)):
        fix["data.keep"] = [*settings.data.keep, best.name]  # such as a patient's weight, which stays a feature
    if best.fixes_the_target:
        return [acted("target_fixed_in_groups", best.name, fix=fix, undo=_UNDO, groups=best.groups)]
    return [acted("repeated_entity", best.name, fix=fix, undo=_UNDO, groups=best.groups)]


def _candidates(dataset: Dataset, settings: Settings) -> Iterator[GroupColumn]:
    """A column that is left out or dropped counts too, since its rows belong together all the same."""
    data, by_time = settings.data, settings.split.time not in (None, AUTO)
    _, rows = np.unique(dataset.copies, return_index=True)
    parts = dataset.labels[rows].reshape(len(rows), -1).T[:2]  # of follow-up, the time or the event may be fixed
    targets = [ranks(pd.Series(part)) for part in parts]
    taken = (*(column.name for column in dataset.target_kind.columns), *data.keep, *(data.drop if by_time else ()))
    taken += tuple(filter(None, [data.weight, settings.split.time]))
    taken += (*dataset.table.derived, *dataset.schema.formulas.outcome)
    numbers = {column.name for column in dataset.schema.columns if column.kind == "number"}  # known to be no people

    for name in map(str, dataset.table.cells):
        if is_among(name, taken):
            continue
        codes, is_number = _codes(name, dataset, settings)
        codes = codes[rows]
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        values = int(np.count_nonzero(sizes))
        if values < _FEWEST_PEOPLE or sizes.max() > _LARGEST_GROUP * len(rows):
            continue
        if sizes.sum() - values < _FEWEST_REPEATS * len(rows):
            continue
        is_personal = name not in numbers and personal_data(name, dataset.table.cells[name].dropna().unique().tolist())
        is_an_identifier = identifies_rows(name, values) or bool(is_personal)
        may_be_a_cause = is_number and not is_an_identifier
        is_fixed = (is_an_identifier or values >= MANY) and any(_is_fixed(codes, t, may_be_a_cause) for t in targets)
        if is_fixed or (is_an_identifier and not by_time):  # the later rows of known customers are a fair test
            yield GroupColumn(name, codes, is_fixed, is_an_identifier)


def _codes(name: str, dataset: Dataset, settings: Settings) -> tuple[Codes, bool]:
    """By row, and whether they are the ranks of numbers. Dates and text count alike, as features or not."""
    if name in dataset.compared:
        values = dataset.compared[name]
        return ranks(values), values.dtype == np.float64
    column = as_categories(name, dataset.table, settings.data)
    distinct = column.distinct(dataset.table.cells[name], dataset.schema.notation)
    if np.isnan(distinct.numbers).any():
        return distinct.codes, False
    return ranks(pd.Series(distinct.values())), True


def _is_fixed(codes: Codes, target: Codes, may_be_a_cause: bool) -> bool:
    """Sort the rows by the column, and count how often the target changes within a value, and between values."""
    known = np.flatnonzero(codes >= 0)
    order = known[stable_order(codes[known])]
    is_within, steps = np.diff(codes[order]) == 0, np.diff(target[order])
    chance = 1 - ((np.bincount(target[known]) / len(known)) ** 2).sum()  # that two rows differ
    by_chance = chance * is_within.sum()
    if by_chance < _SURE_CHANGES or np.count_nonzero(steps[is_within]) > _SLIPS * by_chance:
        return False
    if not may_be_a_cause:
        return True
    # A dose that decides the target gives neighbouring values like targets. The numbers of patients do not.
    by_value = target[order][np.append(True, ~is_within)]
    return bool(np.mean(np.diff(by_value) ** 2) > 0.8 * by_value.var())  # unrelated ones give twice the variance


def _is_nested(inner: Codes, outer: Codes) -> bool:
    known = inner >= 0
    return bool((outer[known] >= 0).all() and pd.Series(outer[known]).groupby(inner[known]).nunique().max() == 1)


def _is_a_measurement(values: pd.Series | None) -> bool:
    """Unlike whole numbers that count up."""
    if values is None or values.dtype != np.float64:
        return False
    return bool((values.dropna() % 1).any() or values.max() - values.min() > 2 * values.nunique())


def _by_near_copies(dataset: Dataset, settings: Settings) -> list[Finding]:
    """They are copies only if they share their target clearly more often than the next nearest rows do."""
    if clumps := find_clumps(dataset.compared, dataset.copies):
        for classes in dataset.target_kind.as_classes(dataset.labels):
            own, *neighbours = classes[clumps.trios]
            of_copies, of_others = (np.count_nonzero(own != theirs) for theirs in neighbours)
            if of_copies < of_others / 2 and of_others - of_copies > 3 * np.sqrt(of_others + of_copies):
                count = int(clumps.numbers.max() + 1)
                return [acted("near_copies", fix={"split.group": NEAR_COPIES}, undo=_UNDO, groups=count)]
    return []


_KEPT = " stay on one side of every split, in {groups:count group}. To split them like other rows, add {undo}."
SENTENCES: Sentences = {
    "repeated_entity": "{column} is an identifier that repeats, so its rows" + _KEPT,
    "target_fixed_in_groups": "Rows with the same {column} share their target, so they" + _KEPT,
    "near_copies": "Some rows are near copies of each other, as if of one person, so they" + _KEPT,
    "grouped_rows": "Rows with the same {column} stay together, in {groups:count group}.",
}
