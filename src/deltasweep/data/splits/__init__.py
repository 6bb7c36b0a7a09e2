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
    has_test_file = settings.test_path or given_test is not None
    is_drawn = not (settings.time or settings.leave_out or settings.test_groups or has_test_file)
    undated = np.zeros(len(rows), dtype=bool)
    if settings.time:
        ranks = time_ranks(_needed(times, "time"), settings.time, notation)
        in_test, undated = latest_rows(ranks, settings), ranks < 0
    elif is_drawn:
        in_test = draw_test(rows, settings, seed)
    else:
        in_test = _chosen(rows, names, given_test, settings)
    train = np.flatnonzero(~in_test & ~undated)
    test, findings = _new_rows(in_test, ~in_test & ~undated, ties)

    others, their_ties = rows.at(train), [tie[train] for tie in ties]
    if settings.time:
        findings = _period(pd.Series(times).iloc[test], ranks[test], settings.time) + findings
        findings += [acted("undated_rows", settings.time, rows=int(undated.sum()))] if undated.any() else []
        training, held_out, about_folds = forward_folds(others, ranks[train], their_ties, settings)
    elif settings.leave_out:
        groups = _needed(names, "leave_out").of_row[train]
        training, held_out, about_folds = group_folds(others, groups, their_ties, settings.leave_out)
    else:
        held_out, about_folds = random_folds(others, settings, is_lumpy(rows if is_drawn else others, settings), seed)
        training = ~held_out

    findings += about_folds
    if len(test):
        findings = [*([names.in_test(test)] if names else []), *findings, *rows.at(test).untested()]
    return Split(train, test, training, held_out, findings, forward=bool(settings.time))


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


def _period(times: pd.Series, ranks: Index, column: str) -> list[Finding]:
    """Of the test rows, if there are any."""
    if times.empty:
        return []
    first, last = times.iloc[[ranks.argmin(), ranks.argmax()]]
    return [note("test_period", column, rows=len(times), first=str(first), last=str(last))]


def _new_rows(in_test: Mask, in_train: Mask, ties: list[Index]) -> tuple[Index, list[Finding]]:
    """The test rows, less those whose group or copy is trained on."""
    known = in_test & tied_to(in_train, ties)
    test = np.flatnonzero(in_test & ~known)
    if not known.any():
        return test, []
    if not len(test):
        raise UserError(
            "Every test row repeats a training row or is in a group with one, so the test would not be independent. "
            "Choose other test rows or, if the model is meant for groups that it knows, add split.group=none."
        )
    return test, [acted("test_rows_left_out", rows=int(known.sum()))]


def _needed(value: Value | None, key: str) -> Value:
    if value is None:
        raise UserError(f"split.{key} needs a table to read from, and cannot be used on bare arrays.")
    return value
