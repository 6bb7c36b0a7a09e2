"""The notice for a table of follow-up that is trained without `data.event`."""

import re

import numpy as np
import pandas as pd

from deltasweep.data.dataset import Dataset
from deltasweep.data.targets.survival import EVENT, NO_EVENT, name_in_words
from deltasweep.support.wording import override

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
_MOST_ENDINGS = 4  # with a gap, or a competing risk
_CLEAR = 4  # standard errors


def follow_up_notices(dataset: Dataset) -> list[str]:
    if len(dataset.target_kind.columns) > 1:  # the time has its event
        return []
    target = pd.Series(dataset.labels, dataset.features.index, name=dataset.target.column)
    for name, column in dataset.features.items():
        if _is_a_time(column) and _ends(target, column):
            return [
                f"{name!r} looks like the length of follow-up. It is known only afterwards, and it is cut short by "
                "the event itself, so using it to predict flatters every score. To predict the time to the event, "
                f"use {_keys(name, target.name)}. To keep a yes or no, add {override('data.drop', [name])}."
            ]
    if _is_a_time(target):
        for name, cells in dataset.table.cells.items():  # leaving the ending out mends nothing
            if name != target.name and _is_named_an_ending(name) and 2 <= cells.nunique() <= _MOST_ENDINGS:
                return [
                    f"{target.name!r} looks like the length of follow-up, and {name!r} like how it ended. A row "
                    "without the event would have lasted longer than its time, so the predictions run short and the "
                    f"scores do not show it. To allow for that, use {_keys(target.name, name)}."
                ]
    return []


def _keys(time: str, event: str) -> str:
    return f"{override('data.target', time)} {override('data.event', event)}"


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
