"""A table of follow-up, and how it ended. Trained without `data.event`, it gives a wrong result."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from deltasweep.checks.base import Sentences, check, fill, typed
from deltasweep.data.columns.profile import is_among
from deltasweep.data.dataset import Dataset
from deltasweep.data.targets.endings import EVENT, NO_EVENT, name_in_words
from deltasweep.findings import Finding, acted, stop, warning
from deltasweep.settings import DataSettings, Settings

_CLOCK = r"(times?|days?|weeks?|months?|mos|years?|yrs?|duration)"
_FOLLOWING = r"(follow ?up|follow|fup?|surv(ival)?|obs(erved|ervation)?|os|pfs|dfs|rfs|efs|tte|event|death|relapse)"
_FILLER = r"(to|in|of|until|last|overall|total|free|length|period)"
# Such as survival_months, futime or days_to_death. Any other word, as in lead_time, makes it another kind of time.
_FOLLOW_UP_NAME = re.compile(rf"(?=.*{_FOLLOWING})(({_CLOCK}|{_FOLLOWING}|{_FILLER}) ?)+|[sd]time|lenfol|aval")
_PLAIN_TIME_NAME = re.compile(rf"(({_CLOCK}|{_FILLER}) ?)+")
_STATUS_NAME = re.compile(
    r"((vital|patient|os|pfs|dfs|rfs|fu|survival) )?(status|outcome)|fu?stat|delta|os|pfs|dfs|rfs"
)
# A customer's months before churn, or the days to a booked event, may well be known in advance. These are not.
_SURELY_FOLLOW_UP = re.compile(r"follow|fu|surv|\b(os|[pdre]fs|tte)\b|death|relapse|^[sd]time$|lenfol")
_CLINICAL_ENDING = re.compile(
    r"\b(event|dead|death|died?|deceased|mortality|relaps\w*|recur\w*|cens\w*|cnsr|alive|surviv\w*|vital|fu?stat)\b"
)
_TENURE = re.compile(r"\btenure\b")  # known in advance, so a sound feature; but as a target it is cut short
_FEWEST_TIMES = 10  # different ones
_MOST_ENDINGS = 4  # with a missing value, or a competing risk
_CLEAR = 4  # standard errors


@check("table")
def follow_up(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    if len(dataset.target_kind.columns) > 1:  # the time has its event
        return
    labels = pd.Series(dataset.labels, dataset.features.index, name=dataset.target.column)
    if _is_a_time(labels) or (_TENURE.search(name_in_words(str(labels.name))) and labels.dtype.kind == "f"):
        yield from _time_as_target(str(labels.name), dataset.table.cells, settings.data)
    elif labels.nunique() == 2:
        yield from _event_as_target(labels, dataset, settings.data)


def _event_as_target(event: pd.Series, dataset: Dataset, data: DataSettings) -> Iterator[Finding]:
    features, formulas = dataset.features, dataset.schema.formulas
    times = {str(name): time for name, time in features.items() if _is_a_time(time) and _ends(event, time)}
    sure = [name for name, time in times.items() if _surely_ends(event, time) and not is_among(name, data.keep)]
    sure += [name for name in dataset.schema.derived if name not in sure and formulas.reads([name]).intersection(sure)]
    if 0 < len(sure) < features.shape[1]:
        fix, undo = {"data.drop": [*data.drop, *sure]}, {"data.keep": [*data.keep, *sure]}
        yield acted("follow_up_left_out", *sure, fix=fix, undo=undo, event=event.name)
    elif times:
        name = next(iter(times))
        yield warning("follow_up_as_feature", name, fix={"data.target": name, "data.event": event.name})


def _time_as_target(time: str, cells: pd.DataFrame, data: DataSettings) -> Iterator[Finding]:
    """All columns count, since leaving the ending out mends nothing."""
    named = [str(name) for name in cells if name != time and _is_named_an_ending(str(name))]
    endings = [name for name in named if 2 <= cells[name].nunique() <= _MOST_ENDINGS]
    sure = [name for name in endings if _are_named_follow_up(time, name)]
    if sure and data.task == "auto":
        fix = {"data.target": time, "data.event": sure[0]}
        yield stop("ignored_censoring", time, fix=fix, undo={"data.task": "regression"}, event=sure[0])
    elif endings:
        yield warning("ignored_censoring", time, fix={"data.target": time, "data.event": endings[0]}, event=endings[0])


def _is_a_time(column: pd.Series) -> bool:
    """By its name and its shape. Calendar years and timestamps do not start near 0."""
    name = name_in_words(str(column.name))
    if not (_FOLLOW_UP_NAME.fullmatch(name) or _PLAIN_TIME_NAME.fullmatch(name)) or column.dtype.kind != "f":
        return False
    return bool(column.nunique() >= _FEWEST_TIMES and 0 <= column.min() < column.max() / 3)


def _is_named_an_ending(name: str) -> bool:
    words = name_in_words(name)
    return bool(EVENT.search(words) or NO_EVENT.search(words) or _STATUS_NAME.fullmatch(words))


def _are_named_follow_up(time: str, event: str) -> bool:
    """Beyond doubt, unlike a loan's duration and its status."""
    time, event = name_in_words(time), name_in_words(event)
    if _TENURE.search(time):
        return bool(EVENT.search(event))
    return bool(_SURELY_FOLLOW_UP.search(time) or _CLINICAL_ENDING.search(event)) or (time, event) == ("time", "status")


def _shorter(event: pd.Series, time: pd.Series) -> float:
    """By how many standard errors the positive rows have shorter times."""
    return float(-time.rank().corr(event) * np.sqrt(time.count()))


def _ends(event: pd.Series, time: pd.Series) -> bool:
    """Where neither name says so, the positive rows must have clearly shorter times."""
    if _is_named_an_ending(str(event.name)) or _FOLLOW_UP_NAME.fullmatch(name_in_words(str(time.name))):
        return True
    return _shorter(event, time) > _CLEAR


def _surely_ends(event: pd.Series, time: pd.Series) -> bool:
    """It takes two signs: both names, or one of them and times that the event has clearly cut short."""
    if not _are_named_follow_up(str(time.name), str(event.name)):
        return False
    name = name_in_words(str(time.name))
    if name == "time" or _SURELY_FOLLOW_UP.search(name):  # here it does not matter which class is the event
        return _is_named_an_ending(str(event.name)) or abs(_shorter(event, time)) > _CLEAR
    sign = -1 if NO_EVENT.search(name_in_words(str(event.name))) else 1
    return sign * _shorter(event, time) > _CLEAR


def _left_out(finding: Finding) -> str:
    why = "Left out {columns}: the length of follow-up is known only afterwards, and the event cuts it short."
    instead = typed({"data.target": finding.columns[0], "data.event": finding.values["event"]})
    ways = f"To predict the time to the event, use {instead}. To learn from it all the same, add {typed(finding.undo)}."
    return f"{fill(why, finding)} {ways}"


def _as_feature(finding: Finding) -> str:
    words = (
        "{column} looks like the length of follow-up. It is known only afterwards, and it is cut short by the event "
        "itself, so using it to predict flatters every score. To predict the time to the event, use {fix}."
    )
    return f"{fill(words, finding)} To keep a yes or no, add {typed({'data.drop': finding.columns})}."


SENTENCES: Sentences = {
    "follow_up_left_out": _left_out,
    "follow_up_as_feature": _as_feature,
    "ignored_censoring": "{column} looks like the length of follow-up, and {event!r} like how it ended. A row without "
    "the event would have lasted longer than its time, so the predictions run short and the scores do not show it. "
    "To allow for that, use {fix}.",
    "signed_times": "{column} is read as the time to an event, and a sign like the + of 108+ as censoring. "
    "To read its cells as classes, add {undo}.",
    "reasons_as_censoring": "{kinds} values of {column} count as censoring{cells:examples 5}. If one is the event, "
    "name it in data.positive. If one rules the event out, as another cause of death does, the risks are those of a "
    "world without it, and higher than the shares that you will see.",
    "blank_ending": "{column} is blank in {rows:count row}, which count as {read_as}. If a blank means unknown, write "
    "a word there and name it in data.missing.",
}
