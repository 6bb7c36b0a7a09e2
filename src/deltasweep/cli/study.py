"""A study as the command line runs it: shown in the terminal, logged to MLflow, and with a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.cli.terminal import Terminal, as_records
from deltasweep.data.loading import read_training_table
from deltasweep.executors.base import Executor
from deltasweep.settings.jobs import Jobs
from deltasweep.study import effects
from deltasweep.study.listener import TRAINING, Listener
from deltasweep.study.result import StudyResult
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.listener import Caller
from deltasweep.tracking.tracked import track_study


def study(
    jobs: Jobs,
    executor: Executor,
    store: BackgroundStore,
    folder: Path,
    terminal: Terminal,
    more: Sequence[Listener] = (),
) -> StudyResult:
    def resume_with(run_id: str) -> str:
        return f"Resume with:\n  {terminal.invocation.line(run_id)}"

    caller = Caller(terminal.invocation.line(), terminal.started, terminal.say, terminal.warn, resume_with)
    listeners = [TerminalListener(terminal, jobs), *more]
    tracked = track_study(read_training_table, jobs, executor, listeners, store, caller)
    for findings in tracked.result.findings:  # the effects take a bootstrap, so they are no part of the verdict
        if not findings.effects.empty:
            terminal.say("", *effects.as_lines(findings.effects))

    links = terminal.save_report(tracked.report, folder) | tracked.links
    terminal.give(_document(tracked.result, tracked.run_id, links))
    if not store.location.is_server:
        links["Run"] += "  (start the UI with make ui or deltasweep ui)"
    terminal.show_links(links)
    return tracked.result


def _document(result: StudyResult, run_id: str, links: dict[str, str]) -> dict[str, Any]:
    winners = [
        {
            "name": each.winner.name,
            "metrics": each.metrics,
            "verdict": each.sentences.all(),
            "data": each.data.dataset.summary() | {"notices": each.data.notices},
            "tables": {name: as_records(table) for name, table in each.brief_tables.items()},
        }
        for each in result.findings
    ]
    return {
        "run_id": run_id,
        "model_uri": links.get("Model"),
        "report": links.get("Report"),
        "link": links["Run"],
        **(winners[0] if result.has_one_winner else {"winners": winners}),
        "leaderboard": as_records(result.leaderboard),
    }


class TerminalListener(Listener):
    def __init__(self, terminal: Terminal, jobs: Jobs) -> None:
        self._say, self._status, self._jobs = terminal.say, terminal.status, jobs

    def phase(self, name: str) -> None:
        self._status.begin(name, len(self._jobs) if name == TRAINING else None)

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

    def progressed(self, trials: float) -> None:
        self._status.advance(trials)

    def evaluated(self, result: StudyResult) -> None:
        self._say("", result.verdict)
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
