"""How new rows differ from the training rows. drift/ measures it."""

import math
from collections.abc import Mapping
from typing import Any

from deltasweep.checks.base import Sentences
from deltasweep.data.summaries import class_of
from deltasweep.findings import Finding
from deltasweep.support.wording import figure


def percent(share: float) -> str:
    if math.isnan(share):
        return ""
    return f"{share:.1%}" if 0.0005 <= min(share, 1 - share) < 0.01 else f"{share:.0%}"


def about_output(means: Mapping[str, Any], is_calm: bool = False) -> str:
    """Of a row of the table `predictions`. An older model knows no mean `before`, so one may be `restored`.

    A steady mean is good news only where all `is_calm`, since the changes in single rows may cancel.
    """
    output, label = means["output"], class_of(means["output"])
    shown = figure if output == "prediction" else percent
    named = f"“{means['meaning']}”" if "meaning" in means else label
    subject = f"The mean probability of class {named}" if label else f"The mean {output}"
    if "restored" in means:
        return f"{subject} is {shown(means['now'])}. Without the drift, it would be roughly {shown(means['restored'])}."
    if "before" not in means:
        return f"{subject} is {shown(means['now'])}."
    judged = ", which is drift" if means["drifted"] else ", which is within chance or small" if is_calm else ""
    text = f"{subject} went from {shown(means['before'])} on the training rows to {shown(means['now'])}{judged}."
    if label:
        before, now = percent(means["chosen_before"]), percent(means["chosen_now"])
        text += f" The rows that are given that class went from {before} to {now}."
    return text


def _drifted_column(finding: Finding) -> str:
    phrases = [
        f"{each['label']!r} is {each['rows']} in {percent(each['now'])} of the rows, against {percent(each['before'])} "
        "before."
        for each in finding.values["changes"]
    ]
    return " ".join(phrases) or f"{finding.columns[0]!r} has values unlike any in training."


def _moved_predictions(finding: Finding) -> str:
    size = finding.values["size"]
    shown = f"{100 * size:.1f} percentage points" if finding.values["is_share"] else figure(size)
    return f"The drift moves a row's prediction by {shown} on average, so the test scores may not hold for these rows."


def _older_model(finding: Finding) -> str:
    missing = "" if finding.values["knows_missing"] else " It does not know their missing values either."
    size = f" Their number is taken to be {finding.values['assumed_rows']}." if finding.values["assumed_rows"] else ""
    return (
        "This older model knows only the medians, ranges and categories of its training rows, and not their "
        f"predictions.{missing}{size} Train it again for a finer check."
    )


SENTENCES: Sentences = {
    "drifted_column": _drifted_column,
    "drifted_predictions": lambda finding: about_output(finding.values),
    "moved_predictions": _moved_predictions,
    "later_dates": "{column} has moved on in time, as is usual for new rows, with little effect.",
    "older_model": _older_model,
    "few_new_rows": "With {rows:count row}, only a large shift would show.",
}
