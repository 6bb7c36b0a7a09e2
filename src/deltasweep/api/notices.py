"""What the terminal prints as a notice, the API gives as a warning."""

import warnings
from collections.abc import Iterable, Sequence

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.study.listener import Listener


class Notice(UserWarning):
    """Something to know about a table or a run, such as a column that was left out."""


def warn_of(notices: Iterable[str]) -> None:
    """To be called by a function of the API itself, so that the warning points at the user's line."""
    for text in dict.fromkeys(notices):
        warnings.warn(text, Notice, stacklevel=3)


class NoticeListener(Listener):
    def __init__(self) -> None:
        self.notices: list[str] = []

    def notice(self, text: str) -> None:
        self.notices.append(text)

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        for data in splits:
            self.notices += data.notices
