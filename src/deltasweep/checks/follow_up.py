"""A table of follow-up, and how it ended. Trained without `data.event`, it gives a wrong result."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from deltasweep.checks.base import Sentences, check, fill, typed
from deltasweep.data.dataset import Dataset
from deltasweep.data.targets.survival import EVENT, NO_EVENT, name_in_words
from deltasweep.findings import Finding, warning
from deltasweep.settings import Settings

_CLOCK = r"(times?|days?|weeks?|months?|mos|years?|yrs?|duration)"
_FOLLOWING = r"(follow ?up|follow|fup?|surv(ival)?|obs(erved|ervation)?|os|pfs|dfs|rfs|efs|tte|event|death|relapse)"
_FILLER = r"(to|in|of|until|last|overall|total|free|length|period)"
# Such as survival_months, futime or days_to_death. Any other word, as in lead_time, makes it another kind of time.
_FOLLOW_UP_NAME = re.compile(rf"(?=.*{_FOLLOWING})(({_CLOCK}|{_FOLLOWING}|{_FILLER}) ?)+|[sd]time|lenfol")
_PLAIN_TIME_NAME = re.compile(rf"(({_CLOCK}|{_FILLER}) ?)+")
_STATUS_NAME = re.compile(
    r"((vital|patient|os|pfs|dfs|rfs|fu|survival) )?(status|outcome)|fu?stat|delta|os|pfs|dfs|rfs"
)
_FEWEST_TIMES = 10  # different ones
_MOST_ENDINGS = 4  # with a missing value, or a competing risk
_CLEAR = 4  # standard errors


@check("table")
def follow_up(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    if len(dataset.target_kind.columns) > 1:  # the time has its event
        return
    target = dataset.target.column
    labels = pd.Series(dataset.labels, dataset.features.index, name=target)
    for name, column in dataset.features.items():
        if _is_a_time(column) and _ends(labels, column):
            yield warning("follow_up_as_feature", name, fix={"data.target": name, "data.event": target})
            return
    if _is_a_time(labels):
        for name, cells in dataset.table.cells.items():  # leaving the ending out mends nothing
            if name != target and _is_named_an_ending(name) and 2 <= cells.nunique() <= _MOST_ENDINGS:
                yield warning("ignored_censoring", target, fix={"data.target": target, "data.event": name}, event=name)
                return


def _is_a_time(column: pd.Series) -> bool:
    """By its name and its shape. Calendar years and timestamps do not start near 0."""
    name = name_in_words(str(column.name))
    if not (_FOLLOW_UP_NAME.fullmatch(name) or _PLAIN_TIME_NAME.fullmatch(name)) or column.dtype.kind != "f":
        return False
    return bool(column.nunique() >= _FEWEST_TIMES and 0 <= column.min() < column.max() / 3)


def _is_named_an_ending(name: str) -> bool:
    words = name_in_words(name)
    return bool(EVENT.search(words) or NO_EVENT.search(words) or _STATUS_NAME.fullmatch(words))


def _ends(target: pd.Series, time: pd.Series) -> bool:
    """Where neither name says so, the positive rows must have clearly shorter times."""
    if target.nunique() != 2:
        return False
    if _is_named_an_ending(str(target.name)) or _FOLLOW_UP_NAME.fullmatch(name_in_words(str(time.name))):
        return True
    return bool(time.rank().corr(target) * np.sqrt(time.count()) < -_CLEAR)


def _as_feature(finding: Finding) -> str:
    words = (
        "{column} looks like the length of follow-up. It is known only afterwards, and it is cut short by the event "
        "itself, so using it to predict flatters every score. To predict the time to the event, use {fix}."
    )
    return f"{fill(words, finding)} To keep a yes or no, add {typed({'data.drop': finding.columns})}."


SENTENCES: Sentences = {
    "follow_up_as_feature": _as_feature,
    "ignored_censoring": "{column} looks like the length of follow-up, and {event!r} like how it ended. A row without "
    "the event would have lasted longer than its time, so the predictions run short and the scores do not show it. "
    "To allow for that, use {fix}.",
    "event_may_be_censoring": "{column} is read as the event where it is {label}. If that marks the rows without the "
    "event, add {fix}.",
}
