"""Which rows are tested and held out, also in a warm start. The code that splits them makes most of these findings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deltasweep.candidates.start import HOW_TO_KNOW
from deltasweep.checks.base import Sentences, check, fill
from deltasweep.data.dataset import Dataset
from deltasweep.data.time_order import errors_in_time, row_times
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, warning
from deltasweep.settings import AUTO, Settings, SplitSettings
from deltasweep.support.wording import count, joined

_UNITS = {"group": "group", "row": "distinct row"}
_HARDER = "forward in {column}, a linear model's error is {ratio:g} times that on shuffled rows"
_MOST_DATES = 3  # that are tried


@check("table")
def later_rows_are_harder(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    """Settles `split.time=auto`. benchmarks/time_order.py counts how often it is right."""
    split = settings.split
    if split.time != AUTO or not (split.test_size or split.folds):
        return
    found = []
    for name, clock in list(row_times(dataset, settings.data).items())[:_MOST_DATES]:
        errors = errors_in_time(dataset, clock)
        if not (errors and errors.is_worse_forward):
            continue
        ratio = round((errors.forward / errors.shuffled) ** 0.5, 2)
        if not (obstacle := _obstacle(dataset, replace(split, time=name).without_auto)):
            yield acted("split_by_time", name, fix={"split.time": name}, undo={"split.time": "none"}, ratio=ratio)
            return
        fix = {"split.time": name, "split.group": "none", "data.drop": [*settings.data.drop, split.group]}
        is_by_group = obstacle == "ties" and split.group in dataset.table.cells
        found.append(warning("no_split_by_time", name, fix=fix if is_by_group else {}, ratio=ratio, cause=obstacle))
    yield from found[:1]


def _obstacle(dataset: Dataset, settings: SplitSettings) -> str | None:
    """Why this split would fail, or score too few rows to be of use."""
    untied = replace(dataset, groups=np.arange(len(dataset.labels)), group_names=None)
    if _can_go_forward(dataset, settings):
        return None
    return "ties" if _can_go_forward(untied, replace(settings, group=None)) else "periods"


def _can_go_forward(dataset: Dataset, settings: SplitSettings) -> bool:
    try:
        split = dataset.split(settings, seed=0)
    except UserError:
        return False
    if split.folds < min(settings.folds, 2):
        return False
    if not settings.test_size:
        return True
    left_out = sum(finding.values["rows"] for finding in split.findings if finding.code == "test_rows_left_out")
    targets = dataset.target_kind.as_numbers(dataset.labels[split.test])
    return len(split.test) > left_out and bool(np.ptp(targets, axis=0).any())


def _no_split_by_time(finding: Finding) -> str:
    words = f"The scores are too good for later rows: {_HARDER}. The rows are shuffled all the same, because "
    if finding.values["cause"] == "periods":
        return fill(words + "that column gives too few periods in which the target varies.", finding)
    words += "most later rows have their group or a copy among the earlier ones."
    return fill(words + (" To score later rows of known groups, add {fix}." if finding.fix else ""), finding)


def _test_groups(finding: Finding) -> str:
    sources = {"groups": "{groups:count group}{cells:examples 12}", "ungrouped": "{ungrouped:count row} with no group"}
    present = joined([words for key, words in sources.items() if finding.values[key]])
    return fill("The test set has {rows:count row} ({share:.0%}), from " + present + ".", finding)


def _fewer_folds(finding: Finding) -> str:
    groups = count(finding.values["folds"], _UNITS[finding.values["unit"]])
    return f"There are only {groups} to train on, so each is one fold."


def _fewer_repeats(finding: Finding) -> str:
    groups = count(finding.values["groups"], _UNITS[finding.values["unit"]])
    words = " in {folds} folds, more would be identical or nearly so, which is no new evidence."
    return fill("Using {repeats} of the {asked} split.repeats: with " + groups + words, finding)


def _fewer_periods(finding: Finding) -> str:
    words = "split.time allows only {folds:count fold}. Each fold needs a time of its own and rows from new groups"
    return fill(words + (", and {needs} among the earlier rows." if finding.values["needs"] else "."), finding)


def _known_rows(finding: Finding) -> str:
    words = (
        "The first model trained on {known:,} of these {rows:,} rows or on their groups, so those are never scored. "
        "The test set has {test:count other row}, and "
    )
    folds = "{folds} folds hold out {held_out:,}." if finding.values["folds"] else "there are no folds."
    return fill(words + folds, finding)


SENTENCES: Sentences = {
    "split_by_time": f"Testing on the latest rows: {_HARDER}. To shuffle them, add {{undo}}.",
    "no_split_by_time": _no_split_by_time,
    "undated_rows": "{column} is empty in {rows:count row}, which could be past or future. No score rests on those.",
    "test_groups": _test_groups,
    "test_period": "The test set is the latest {rows:count row}, from {first} to {last}.",
    "test_rows_left_out": "Left out {rows:count test row} whose group or copy is among the training rows.",
    "class_not_tested": "The test set has no row of {classes:quoted}, so it cannot score every class.",
    "no_event_tested": "The test set has no event, so it cannot tell how well rows are ranked.",
    "same_lines_skipped": "data.skip_rows leaves out the same lines here.",
    "fewer_folds": _fewer_folds,
    "fewer_repeats": _fewer_repeats,
    "fewer_periods": _fewer_periods,
    "leave_one_group_out": "Each of the {groups:,} groups of {column} is left out in turn.",
    "unscored_rows": "The folds do not score {rows:count row} with no group, or with a copy in another.",
    "unscored_later_rows": "The folds do not score {rows:count row} whose group or copy is in an earlier period.",
    "warm_start": "Going on from {uri}, with its layers, its weights, its columns and their encoding.",
    "warm_start_unread_columns": "That model has no inputs for {columns}.",
    "warm_start_known_rows": _known_rows,
    "warm_start_unknown_rows": "The first model does not say which rows it trained on, so none is scored. "
    + HOW_TO_KNOW,
}
