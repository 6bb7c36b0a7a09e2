"""How files, columns and cells were read. The code in data/ that reads them makes these findings."""

from dataclasses import replace

from deltasweep.checks.base import Sentences, fill, typed
from deltasweep.findings import Finding
from deltasweep.support.wording import listing

_REASONS = {
    "empty": "it is empty.",
    "constant": "it is constant.",
    "constant_or_missing": "it is constant apart from its missing values.",
    "dates": "it holds dates or times.",
    "unreadable_dates": "{error}",
    "row_index": "it is a row index.",
    "row_numbers": "it numbers the rows.",
    "identifier": "it is an identifier.",
    "identifier_or_text": "it is an identifier or free text.",
    "in_the_target": "{target!r} is made from it. If it is known at the time of a prediction, add {undo}.",
    "people": "it is an identifier, since it holds {personal}.",
}
_PERSONAL = {"emails": "e-mail addresses", "phones": "telephone numbers", "names": "people's names"}


def why_left_out(finding: Finding) -> str:
    """The reason, and what would bring the column back."""
    (name,), values = finding.columns, finding.values
    words = _REASONS[values["reason"]]
    if values["reason"] == "people":
        words += " To learn from it, and store its common values, add {undo}."
    elif finding.undo and "target" not in values:
        words += " Keep it with {undo}." if "data.keep" in finding.undo else " To learn from it, add {undo}."
    if "spellings" in values:
        words += " If its spellings{cells:examples 3} differ, add {apart} instead."
    keys = {"apart": typed({"data.categorical": [name]}), "personal": _PERSONAL.get(values.get("holds", ""))}
    return fill(words, replace(finding, values={**values, **keys}))


def _left_out(finding: Finding) -> str:
    return f"Left out {finding.columns[0]!r}{'.' if 'error' in finding.values else ':'} {why_left_out(finding)}"


def _unused_value_labels(finding: Finding) -> str:
    labels = listing((f"{label!r} for {code}" for label, code in finding.values.get("cells", [])), 3)
    return (
        f"Read {finding.columns[0]!r} without its value labels{labels and f' (such as {labels})'}, since most values "
        f"have none. If a labelled value marks a missing value, name it as in {typed(finding.fix)}."
    )


def _outside_where(finding: Finding) -> str:
    unknown = ", {unknown:,} of them for a missing value" if finding.values["unknown"] else ""
    return fill("Left out {rows:count row} outside data.where ({where})" + unknown + ".", finding)


def _stray_value(finding: Finding) -> str:
    strays = " or ".join(f"{value:.15g}" for value in finding.values["strays"])
    words = (
        " in {rows:count row}, far from its other values ({low:g} to {high:g}), and that can spoil the model. If it "
        "stands for a missing value, add {fix}."
    )
    return fill("{column} is " + strays + words, finding)


def _short_durations(finding: Finding) -> str:
    is_minutes = finding.values["unit"] == "minutes"
    fields, other = ("minutes and seconds", "hours") if is_minutes else ("hours and minutes", "minutes")
    read = fill("Read {column} as " + fields + ", so its numbers are {unit}.", finding)
    return f"{read} If they are {other}, put that word in its name."


SENTENCES: Sentences = {
    # Files
    "title": "Skipped the title of {file}: its header is on {unit} {place}.",
    "tab_runs": "Read the runs of tabs in {file} as one separator, which gives every line {width} cells.",
    "row_names": "The header of {file} is one name short, so its first column is taken for R's row names.",
    "decimal_mark": "Read {mark!r} as the decimal mark of {file}, as its numbers show. If it is not, add {undo}.",
    "other_sheets": "Read the sheet {sheet!r} of {file}. For another ({others:listing 12}), set data.sheet.",
    "uncomputed_formulas": "Every formula in {file} has the stored value 0, as if it was never computed. Open the "
    "workbook in Excel or LibreOffice, recalculate it, and save it.",
    "joined_header": "The header of {file} has {rows} rows, which are joined into one name a column.",
    "merged_cells": "Read the merged cells of {file} as if each of them held the value that they show.",
    "uneven_parts": "Some files in {folder} lack {columns}. Their rows have missing values there.",
    "unused_value_labels": _unused_value_labels,
    "shared_value_label": "In {column}, codes that share a label{cells:examples 3} are read as one.",
    # Rows and columns
    "totals": "Left out {unit} {place}, which holds the totals.",
    "zero_weight": "Left out {rows:count row} of weight 0.",
    "no_label": "Left out {rows:count row} with no label.",
    "column_left_out": _left_out,
    "count_as_number": "Read {column} as a number, since it looks like a count. If it holds classes, add {undo}.",
    "rarer_is_positive": "Took the rarer class of {column} as the positive one. For the other, add {undo}.",
    "classes_or_quantity": "{column} is read as {classes} classes. If it is a quantity, add {fix}.",
    # Formulas
    "rows_outside_where": _outside_where,
    "no_finite_result": "{column} is missing in {rows:count row} for which its formula gives no number, as in a "
    "division by zero.",
    "unknown_level": "A formula compares {column} with {value!r}, which no row has. Check its spelling.",
    # Categories
    "merged_spellings": "In {column}, some spellings are read as the same{cells:examples 3}. If they differ, add "
    "{undo}.",
    "similar_spellings": "In {column}, similar spellings are read as different{cells:examples 3}. If they are not, "
    "write them alike.",
    "spellings_as_written": "{column} is taken as written, so similar spellings differ{cells:examples 3}.",
    "missing_word": "Read {words:quoted} as a missing value in {columns}. If it is a category, add {undo}.",
    "category_like_a_blank": "{column} has the category {word!r} beside other blanks, and MLflow's server cannot tell "
    "them apart. Send it missing values as '?', and in CSV put a space before {word}.",
    "numbers_with_text": "Read {column} as categories: it mixes numbers with text{cells:examples 3}.",
    "several_answers": "Read each cell of {column} as a set of answers, with {separator!r} between them. If a cell is "
    "one category, add {undo}.",
    "numbered_categories": "Read the categories of {column} as numbers. If they are codes, name the column in "
    "data.categorical.",
    # Numbers and dates
    "missing_code": "Read {numbers:joined} in {column} as missing, in {rows:count row}: it is a usual code, and far "
    "from the other values. If it is real, add {undo}.",
    "error_cells": "Read a spreadsheet's errors in {column} ({example!r}) as missing, in {rows:count row}.",
    "mistyped_value": "Read {numbers:joined} in {column} as missing, in {rows:count row}: it is so far from the other "
    "values that it would drown them. If it is real, add {undo}.",
    "stray_value": _stray_value,
    "thousands_comma": "Read the comma in {column} ({example!r}) as thousands. If it is not, add {undo}.",
    "mixed_percentages": "{column} has both {percent!r}, read as {read_as:g}, and {bare!r}, read as it stands. If all "
    "are percentages, write them all one way.",
    "ledger_negatives": "Read {example!r} in {column} as a negative number, as ledgers write them. If they are codes, "
    "add {undo}.",
    "leading_zero": "Read {column} as numbers, though {example!r} has a zero in front. If they are codes, add {fix}.",
    "postal_codes": "Read {column} as codes, such as postal ones, not as numbers. If it is a quantity, add {undo}.",
    "months_as_numbers": "Read {example!r} and '{example}0' in {column} as one number. Write months as in 2024-01.",
    "spreadsheet_dates": "Read {column} as numbers. If they are a spreadsheet's dates ({number} is {day}), put "
    "'date' in its name, or list it in data.dates.",
    "serial_dates": "Read the numbers in {column} as a spreadsheet's dates ({number:g} is {day}). If they are "
    "quantities, add {undo}.",
    "durations": "Read the durations in {column} as {unit}.",
    "short_durations": _short_durations,
    "times_of_day": "Read {column} as times of day. If they are durations, put 'minutes' or 'hours' in its name.",
    "two_digit_years": "Read the two-digit years of {column} as {first} to {last}.",
}
