"""The split stage: a test set, and folds of the remaining rows. docs/splits.md has the rules."""

from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deltasweep.data.splits.drawn import draw_test, is_lumpy, random_folds
from deltasweep.data.splits.forward import forward_folds, latest_rows, time_ranks
from deltasweep.data.splits.named import GroupNames, group_folds
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask, Split, tied_to
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, note
from deltasweep.portable.cells import Notation
from deltasweep.settings import SplitSettings

__all__ = ["Split", "split"]

Value = TypeVar("Value")
_PLAIN_NUMBERS = Notation()


def split(
    rows: GroupedLabels,
    settings: SplitSettings,
    seed: int,
    *,
    group_names: ArrayLike | None = None,
    times: ArrayLike | None = None,
    given_test: Mask | None = None,
    copies: Index | None = None,
    notation: Notation = _PLAIN_NUMBERS,
) -> Split:
    """Split a table's rows.

    `group_names` and `times` are the cells of the `split.group` and `split.time` columns, written in `notation`.
    `given_test` marks the rows of `split.test_path`. Rows with one number in `copies` repeat each other: with it,
    a row that two hospitals share keeps only itself out of a chosen test set, and not its whole hospital.
    """
    names = None if group_names is None else GroupNames(group_names, notation)
    ties = [rows.groups if copies is None else copies]
    if names is not None:
        ties.append(names.of_row)
    if settings.time:
        parts = _in_time(rows, _needed(times, "time"), ties, settings, notation)
    elif settings.leave_out:
        parts = _by_group(_chosen(rows, names, given_test, settings), rows, _needed(names, "leave_out"), ties, settings)
    elif settings.test_groups or settings.test_path or given_test is not None:
        parts = _around(_chosen(rows, names, given_test, settings), rows, ties, settings, seed)
    else:
        parts = _at_random(rows, settings, seed)

    if names is not None and len(parts.test):
        parts.findings.insert(0, names.in_test(parts.test))
    if len(parts.test):
        parts.findings.extend(rows.at(parts.test).untested())
    return parts


def _at_random(rows: GroupedLabels, settings: SplitSettings, seed: int) -> Split:
    in_test = draw_test(rows, settings, seed)
    held_out, findings = random_folds(rows.at(~in_test), settings, is_lumpy(rows, settings), seed)
    return Split(np.flatnonzero(~in_test), np.flatnonzero(in_test), ~held_out, held_out, findings)


def _chosen(rows: GroupedLabels, names: GroupNames | None, given_test: Mask | None, settings: SplitSettings) -> Mask:
    """The test rows that the user chose, if any."""
    in_test = np.zeros(len(rows), dtype=bool)
    if settings.test_groups:
        in_test = _needed(names, "test_groups").rows_of(settings.test_groups)
    elif settings.test_path or given_test is not None:
        in_test = _needed(given_test, "test_path")
    if in_test.all():
        raise UserError("The test set takes every row, so none is left to train on. Name fewer split.test_groups.")
    return in_test


def _by_group(
    in_test: Mask, rows: GroupedLabels, names: GroupNames, ties: list[Index], settings: SplitSettings
) -> Split:
    train = np.flatnonzero(~in_test)
    test, findings = _new_rows(in_test, ties)
    training, held_out, fold_findings = group_folds(
        rows.at(train), names.of_row[train], [tie[train] for tie in ties], str(settings.leave_out)
    )
    return Split(train, test, training, held_out, findings + fold_findings)


def _around(in_test: Mask, rows: GroupedLabels, ties: list[Index], settings: SplitSettings, seed: int) -> Split:
    """Random folds beside a test set that the user chose."""
    test, findings = _new_rows(in_test, ties)
    others = rows.at(~in_test)
    held_out, fold_findings = random_folds(others, settings, is_lumpy(others, settings), seed)
    return Split(np.flatnonzero(~in_test), test, ~held_out, held_out, findings + fold_findings)


def _in_time(
    rows: GroupedLabels, times: ArrayLike, ties: list[Index], settings: SplitSettings, notation: Notation
) -> Split:
    ranks = time_ranks(times, str(settings.time), notation)
    in_test = latest_rows(ranks, settings)
    train = np.flatnonzero(~in_test)
    test, findings = _new_rows(in_test, ties)
    if len(test):
        first, last = pd.Series(times).iloc[[test[ranks[test].argmin()], test[ranks[test].argmax()]]]
        findings.insert(0, note("test_period", str(settings.time), rows=len(test), first=str(first), last=str(last)))
    training, held_out, fold_findings = forward_folds(rows.at(train), ranks[train], [t[train] for t in ties], settings)
    return Split(train, test, training, held_out, findings + fold_findings, forward=True)


def _new_rows(in_test: Mask, ties: list[Index]) -> tuple[Index, list[Finding]]:
    """The test rows, less those whose group or copy is trained on."""
    known = in_test & tied_to(~in_test, ties)
    test = np.flatnonzero(in_test & ~known)
    if not known.any():
        return test, []
    if not len(test):
        raise UserError(
            "Every test row repeats a training row or is in a group with one, so the test would not be independent. "
            "Choose other test rows or, if the model is meant for groups that it knows, move the split.group column "
            "to data.drop."
        )
    return test, [acted("test_rows_left_out", rows=int(known.sum()))]


def _needed(value: Value | None, key: str) -> Value:
    if value is None:
        raise UserError(f"split.{key} needs a table to read from, and cannot be used on bare arrays.")
    return value
