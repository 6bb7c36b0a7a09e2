"""What the terminal shows of a study while it runs."""

from collections.abc import Sequence

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.cli.status import Status
from deltasweep.cli.terminal import Terminal
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import TRAINING, Listener
from deltasweep.study.result import StudyResult


class TerminalListener(Listener):
    def __init__(self, terminal: Terminal) -> None:
        self._say = terminal.say

    def notice(self, text: str) -> None:
        self._say(text)

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        accounts = [(*data.dataset.describe(), *(f"- {notice}" for notice in data.notices)) for data in splits]
        for lines in dict.fromkeys(accounts):
            self._say(*lines)
        if len(splits) > 1:
            self._say(
                f"The sweep has {len(splits)} different tables or splits. Each is ranked apart and has its own winner."
            )

    def evaluated(self, result: StudyResult) -> None:
        self._say("", result.verdict)


class ProgressListener(Listener):
    def __init__(self, status: Status, jobs: Jobs) -> None:
        self._status, self._jobs = status, jobs

    def phase(self, name: str) -> None:
        self._status.begin(name, len(self._jobs) if name == TRAINING else None)

    def progressed(self, trials: float) -> None:
        self._status.advance(trials)

    def evaluated(self, result: StudyResult) -> None:
        self._status.begin("Storing the runs and the report")


class ChangedDataListener(Listener):
    """For a rerun: says so if the table is not the one that was trained on."""

    def __init__(self, terminal: Terminal, hashes: set[str]) -> None:
        self._terminal, self._hashes = terminal, hashes

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        for name in {data.dataset.name for data in splits if data.dataset.digest not in self._hashes}:
            self._terminal.say(
                f"The data has changed: {name} does not read as it did in that run, by its content or your overrides."
            )
