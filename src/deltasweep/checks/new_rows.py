"""Rows that a trained model is given. Most checks are in portable/doubts.py, since a served model runs them too."""

from deltasweep.checks.base import Sentences, fill
from deltasweep.findings import Finding
from deltasweep.portable.schema import ABSENT
from deltasweep.support.wording import listing

_INTERVALS = {
    "too_narrow": "The interval does not allow for that, and may be far too narrow.",
    "wider": "The interval is wider there.",
}


def _number_out_of_range(finding: Finding) -> str:
    where = "around {center:.3g}" if finding.values["minimum"] is None else "from {minimum:g} to {maximum:g}"
    to_check = "both dates" if finding.values["between_dates"] else "its unit and decimal mark"
    words = "{column} is far from its training values, which lie " + where
    return fill(words + ", in {rows:count row} (such as {example:g}). Check " + to_check + ".", finding)


def _unseen_category(finding: Finding) -> str:
    which, treated = ("rare or unseen", "rare") if finding.values["pooled"] else ("unseen", "missing")
    words = "{column} has " + which + " categories in {rows:count row}{cells:examples 5}."
    return f"{fill(words, finding)} They are treated as {treated}."


def _unusually_missing(finding: Finding) -> str:
    how_often = "seldom" if finding.values["share_in_training"] else "never"
    where = fill("{column} is empty in {rows:count row}", finding)
    return f"{where}, and {how_often} was in training. {_INTERVALS[finding.values['interval']]}"


def _no_header(finding: Finding) -> str:
    return f"The file has no header, so its columns are taken to be {listing(finding.columns, 30)}."


def _drift(finding: Finding) -> str:
    moved = [*map(repr, finding.columns), *(["the predictions"] if finding.values["predictions"] else [])]
    return f"These rows have drifted from the training rows: {listing(moved, 6)}. See deltasweep drift."


SENTENCES: Sentences = {
    "drift": _drift,
    "no_header": _no_header,
    "blank_lines": "Passed over {rows:count blank line} between the rows of {file}: {lines:listing 5}.",
    "renamed_column": "The input's column {column} is kept as {kept!r}.",
    "swapped_positive": "By data.positive, this file's {labels:listing 12} is scored as the model's positive class, "
    "{positive}. In training it was negative.",
    "absent_column": ABSENT,
    "outside_where": "The model was trained only on rows inside data.where ({where}), and that does not hold in "
    "{rows:count row}.",
    "where_unchecked": "The input has no column {column}, so that part of data.where is not checked.",
    "derived_anew": "The model derives {column} itself, and passes over the input's, which differs in "
    "{rows:count row}.",
    "empty_column": "{column} is empty in every row, so the model fills in a typical value.",
    "empty_row": "Every column that the model reads is empty in {rows:count row}.",
    "nearly_empty_row": "Most columns that the model reads are empty in {rows:count row}.",
    "unusually_missing": _unusually_missing,
    "number_out_of_range": _number_out_of_range,
    "code_as_missing": "Read {example:.15g} or the like in {column} as missing, in {rows:count row}: it is far from "
    "the training values. If it is real, name it in data.not_missing.",
    "predicted_unit": "The predictions of {column} are in {unit}.",
    "not_whole": "{column} had only whole numbers in training, but has a fraction in {rows:count row} (such as "
    "{example:g}).",
    "date_out_of_range": "{column} is far from its training dates, which run from {first} to {last}, in "
    "{rows:count row} (such as {example}). The model carries no trend beyond them.",
    "unseen_category": _unseen_category,
    "blank_as_category": "{column} is blank in {rows:count row}. That is read as its category {word!r}, which pandas "
    "turns into a blank. Write a truly missing value as '?'.",
    "unknown_words": "{column} has no word, nor part of one, that the model knows in {rows:count row}"
    "{cells:examples 3}.",
    "long_text": "Only the first {longest:,} characters of {column} are read, which cuts {rows:count cell} short.",
}
