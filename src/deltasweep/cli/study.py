"""A study as the command line runs it: shown in the terminal, logged to MLflow, and with a report."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.checks import as_json, bullets, sentence, sentences, table_summary
from deltasweep.cli.terminal import Terminal, as_records
from deltasweep.data.loading import read_training_table
from deltasweep.errors import UserError
from deltasweep.executors.base import Executor
from deltasweep.findings import note
from deltasweep.settings.jobs import Jobs
from deltasweep.study import effects
from deltasweep.study.listener import TRAINING, Listener
from deltasweep.study.result import StudyResult
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.listener import Caller
from deltasweep.tracking.location import DEFAULT_PORT, Location
from deltasweep.tracking.tracked import track_study
from deltasweep.training.fit import Curves


def study(
    jobs: Jobs,
    executor: Executor,
    store: BackgroundStore,
    folder: Path,
    terminal: Terminal,
    earlier: dict[str, set[str]] | None = None,
    confirm: bool = False,
) -> StudyResult:
    """For a rerun, `earlier` has the tags of the first run, and `confirm` lets it train on other data."""

    def resume_with(run_id: str) -> str:
        return f"Resume with:\n  {terminal.invocation.line(run_id)}"

    def show_link(link: str) -> None:
        terminal.say(f"Live curves: {link}{_how_to_open(store.location)}")

    line, started = terminal.invocation.line(), terminal.started
    caller = Caller(
        line, started, terminal.tell, terminal.warn, resume_with, show_link=show_link, earlier=earlier or {}
    )
    guards = [_SameData(earlier)] if earlier and "data_hash" in earlier and not confirm else []
    tracked = track_study(read_training_table, jobs, executor, [*guards, TerminalListener(terminal)], store, caller)
    for winner in tracked.result.winners:  # the effects take a fit of their own, so they are no part of the verdict
        if not winner.effects.empty:
            terminal.say("", *effects.as_lines(winner.effects, winner.candidate.settings))

    links = terminal.save_report(tracked.report, folder) | tracked.links
    document = _document(tracked.result, tracked.run_id, links)
    document["findings"] = as_json(tracked.result.findings + tracked.findings)
    terminal.conclude(tracked.result.passed)
    if jobs.tracking.register and not tracked.result.passed:
        terminal.say("", f"The model is not registered as {jobs.tracking.register}, because the gate is not met.")
    if promotion := tracked.promotion:
        document["promotion"] = {name: value for name, value in vars(promotion).items() if name != "finding"}
        terminal.conclude(promotion.moved)
        terminal.say("", promotion.reason)
    terminal.give(document)
    links["Run"] += _how_to_open(store.location)
    terminal.show_links(links)
    return tracked.result


def _how_to_open(location: Location) -> str:
    port = [] if location.port_of_links == DEFAULT_PORT else [f"tracking.port={location.port_of_links}"]
    return "" if location.is_server else f"  (start the UI with {location.command('ui', *port)})"


def _document(result: StudyResult, run_id: str, links: dict[str, str]) -> dict[str, Any]:
    winners = [
        {
            "name": each.candidate.name,
            "metrics": each.metrics,
            "verdict": each.sentences.all(),
            "data": table_summary(each.data.dataset) | {"notices": sentences(each.data.findings, cells=True)},
            "tables": {name: as_records(table) for name, table in each.brief_tables.items()},
        }
        for each in result.winners
    ]
    return {
        "run_id": run_id,
        "experiment": result.preset,
        "passed": result.passed,
        "model_uri": links.get("Model"),
        "report": links.get("Report"),
        "link": links["Run"],
        **(winners[0] if result.has_one_winner else {"winners": winners}),
        "leaderboard": as_records(result.leaderboard),
    }


@dataclass
class _SameData(Listener):
    """Ends a rerun on other data, before its run begins."""

    earlier: dict[str, set[str]]

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        changed = [data.dataset for data in splits if data.dataset.digest not in self.earlier["data_hash"]]
        if tables := sorted({dataset.name for dataset in changed}):
            cause = sentence(note("data_changed", tables=tables))
            if trials[0].hashes["code_version"] not in self.earlier.get("code_version", ()):
                cause += " Or the version of deltasweep that made that run read it differently."
            raise UserError(f"{cause} To train on it all the same, add confirm=true.")


class TerminalListener(Listener):
    def __init__(self, terminal: Terminal) -> None:
        self._say, self._status = terminal.say, terminal.status
        self._best_cost = math.inf

    def began(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def phase(self, name: str) -> None:
        if name == TRAINING:
            self._status.begin(name, len(self._jobs), self._jobs.time_limit)
        else:
            self._status.begin(name)

    def notice(self, text: str) -> None:
        self._say(text)

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        if self._jobs.why:
            self._say(self._jobs.why)
        accounts = [(*data.dataset.describe(), *bullets(data.findings)) for data in splits]
        for lines in dict.fromkeys(accounts):
            self._say(*lines)
        if (cohorts := len({data.cohort for data in splits})) > 1:
            self._say(
                f"The sweep has {cohorts} different tables or splits. Each is ranked apart and has its own winner."
            )

    def progressed(self, trials: float) -> None:
        self._status.advance(trials)

    def curves_grew(self, curves: dict[Trial, Curves]) -> None:
        self._show_the_best(each["val_cost"] for each in curves.values())

    def trained(self, trials: Sequence[Trial]) -> None:
        self._show_the_best(trial.outcome.val_cost for trial in trials)

    def _show_the_best(self, curves: Iterable[list[float]]) -> None:
        costs = [cost for curve in curves for cost in curve if math.isfinite(cost)]
        with self._status.lock:
            self._best_cost = min(self._best_cost, min(costs, default=math.inf))
            if math.isfinite(self._best_cost):
                self._status.remark = f"best val_cost {self._best_cost:.4g}"

    def evaluated(self, result: StudyResult) -> None:
        self._say("", result.verdict)
        self._status.begin("Storing the runs and the report")
