"""Which rows are tested and held out, also in a warm start. The code that splits them makes these findings."""

from deltasweep.checks.base import Sentences, fill
from deltasweep.findings import Finding
from deltasweep.support.wording import count, joined

_UNITS = {"group": "group", "row": "distinct row"}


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
    "warm_start_unknown_rows": "The first model does not say which rows it trained on, so none is scored. If its run "
    "knows them, name it by its URI in the store that it came from, or export it from there again.",
}
