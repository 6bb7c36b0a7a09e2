"""Two models side by side: on which rows they can be compared, and which of them gets an alias."""

from deltasweep.checks.base import Sentences, fill
from deltasweep.findings import Finding

_KNOWN_ROW = {
    "copies": "is a training row of one of them",
    "matches": "equals a training row, if perhaps only by chance, with so few, coarse columns",
}
# Each of these follows "because", and is chosen by the finding's `cause`.
_WHY_NO_ROWS = {
    "no_model": "{model} has no one model: it failed, or is a sweep with several winners",
    "no_predictions": "{model} comes with no held-out predictions. Give a table of new rows",
    "no_training_rows": "{model} does not come with its training rows",
    "may_be_its_table": "{model} does not come with its training rows, and these may be among them",
    "unreadable": "{model} cannot read the rows. {error}",
    "absent_columns": "the table lacks {columns}, so the rows that {model} trained on cannot be recognised",
    "no_labels": "no row has a label and a weight",
    **{cause: f"every row {words}" for cause, words in _KNOWN_ROW.items()},
    "none_held_out": "no row was held out by both. Give a table of new rows",
    "other_rows": "they were trained on different rows or labels. Give a table of new rows",
    "other_target": "they predict different things",
}
_WHY_THE_ALIAS = {
    "always": "tracking.only_if is always",
    "broken": "the new model is worse than guessing",
    "unreadable": "that model cannot be loaded for a comparison. {error}",
    "other_target": "that model predicts {old[0]!r} ({old[1]}), and the new one {new[0]!r} ({new[1]})",
    "other_classes": "that model has the classes {old:listing 12}, and the new one {new:listing 12}",
    "other_class": "the two put the label {label!r} of {target!r} in different classes",
    "other_formula": "the target rests on {name!r}, which that model derives by another formula",
    "no_evidence": "there are too few fair rows and no stored scores to compare the two by",
    "poor_fit": "the new fit is poor, and scores worse",
    "better": "the new model is better beyond noise",
    "not_better": "the new model is not better beyond noise",
    "worse": "the new model is worse beyond noise",
    "not_worse": "the new model is not worse beyond noise",
}


def _because(start: str, causes: dict[str, str], finding: Finding, end: str = "") -> str:
    return fill(f"{start}, because {causes[finding.values['cause']]}.{end}", finding)


def _training_rows_left_out(finding: Finding) -> str:
    return fill("Left out {rows:count row}, each of which " + _KNOWN_ROW[finding.values["cause"]] + ".", finding)


def _alias_moved(finding: Finding) -> str:
    if finding.values["holder"] is None:
        return fill("{alias} goes to the new model, because no version had it.", finding)
    return _because("{alias} moves from {holder}", _WHY_THE_ALIAS, finding)


def _alias_stayed(finding: Finding) -> str:
    return _because("{alias} stays with {holder}", _WHY_THE_ALIAS, finding, " To move it all the same, set {fix}.")


SENTENCES: Sentences = {
    "no_paired_rows": lambda finding: _because("There are no fair rows to score them on", _WHY_NO_ROWS, finding),
    "training_rows_left_out": _training_rows_left_out,
    "compared_blindly": "The training rows of {models:joined} are not known. This is fair only if the table has none.",
    "compared_within_groups": "The rows come from fewer than {fewest} groups, so a new group may give another answer.",
    "compared_out_of_fold": "Too few of their stored test predictions can be paired, so out-of-fold ones are used. "
    "Those come from the folds' networks, and flatter a sweep's winner, which was picked on them. A table of new rows "
    "is a better judge.",
    "compared_before_refit": "The scores of {models:joined} are from before the refit on all rows.",
    "paired_by_row_number": "Their data differ, but every row number has the same label in both, so those are taken "
    "for the same rows.",
    "opposite_positive": "Their positive classes are opposite. Both are scored with that of {model}, {positive!r}.",
    "alias_moved": _alias_moved,
    "alias_stayed": _alias_stayed,
}
