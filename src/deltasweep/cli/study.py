"""A study as the command line runs it: shown in the terminal, logged to MLflow, and with a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deltasweep.cli.listeners import ProgressListener, TerminalListener
from deltasweep.cli.outputs import saved_report
from deltasweep.cli.records import as_records
from deltasweep.cli.terminal import Terminal
from deltasweep.data.loading import read_training_table
from deltasweep.executors.base import Executor
from deltasweep.report.extra import report_or_notice
from deltasweep.settings.jobs import Jobs
from deltasweep.study import effects
from deltasweep.study.listener import Listener
from deltasweep.study.pipeline import run_study
from deltasweep.study.result import StudyResult
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.listener import Caller
from deltasweep.tracking.sweep_listener import mlflow_listener


def study(
    jobs: Jobs,
    executor: Executor,
    store: BackgroundStore,
    folder: Path,
    terminal: Terminal,
    more: Sequence[Listener] = (),
) -> StudyResult:
    mlflow = mlflow_listener(store, jobs, Caller(terminal.invocation.line(), terminal.say, terminal.started))
    listeners = [TerminalListener(terminal), ProgressListener(terminal.status, jobs), *more, mlflow]
    try:
        result = run_study(read_training_table, jobs, executor, listeners)
        _say_effects(result, terminal)
        report = report_or_notice(result, terminal.warn, run_id=mlflow.begun.run_id)
        mlflow.finish(report)
    except BaseException as error:
        if run_id := mlflow.resumable_id():
            error.add_note(f"Finished configurations are kept. Resume with:\n  {terminal.invocation.line(run_id)}")
        raise

    links = saved_report(report, folder, terminal) | mlflow.links()
    terminal.give(_document(result, mlflow.begun.run_id, links))
    if not store.location.is_server:
        links["Run"] += "  (start the UI with make ui or deltasweep ui)"
    terminal.show_links(links)
    return result


def _say_effects(result: StudyResult, terminal: Terminal) -> None:
    """They take a bootstrap, so they are no part of the verdict, which the API gives without one."""
    for findings in result.findings:
        if not findings.effects.empty:
            terminal.say("", *effects.as_lines(findings.effects))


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
