"""A study, an evaluation or a look for drift, with its runs in MLflow. The command line and the API share these."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from deltasweep.candidates.start import Start
from deltasweep.errors import redact
from deltasweep.executors.base import Executor
from deltasweep.findings import Finding
from deltasweep.report.extra import report_or_notice
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import Listener
from deltasweep.study.loading import Tables
from deltasweep.study.pipeline import run_study
from deltasweep.study.result import StudyResult
from deltasweep.tracking.background import BackgroundStore, Writer, find_model
from deltasweep.tracking.calls import DESCRIPTION, KIND, Begun, DataSummary, Record
from deltasweep.tracking.listener import Caller, MlflowListener, SweepListener
from deltasweep.tracking.naming import as_markdown
from deltasweep.tracking.promotion import Promotion, promote


class Tracked(NamedTuple):
    result: StudyResult
    run_id: str
    report: dict[str, bytes]
    links: dict[str, str]
    promotion: Promotion | None  # if `tracking.register` names an alias
    findings: list[Finding]  # about the store and the alias; the result has its own


def track_study(
    tables: Tables,
    jobs: Jobs,
    executor: Executor,
    listeners: Sequence[Listener],
    store: BackgroundStore,
    caller: Caller,
    start: Start | None = None,
) -> Tracked:
    has_children = jobs.is_sweep and not jobs.is_one_run
    mlflow = SweepListener(store, caller) if has_children else MlflowListener(store, caller)
    try:
        result = run_study(
            tables, jobs, executor, [*listeners, mlflow], mlflow.recall, start or find_start(jobs, store)
        )
        rerun = store.location.command("rerun", f"run={mlflow.begun.run_id}")
        report = report_or_notice(result, caller.warn, rerun=rerun)
        may_move = jobs.tracking.alias and result.passed
        promotion = promote(store, result.winners[0], str(mlflow.model_uri)) if may_move else None
        ending = promotion.record(result.winners[0].data.task.loss) if promotion else Record()
        findings = mlflow.findings + ([promotion.finding] if promotion else [])
        ending.tags["findings"] = _codes(result.findings + findings)
        ending.files |= report
        mlflow.finish(ending, promotion.reason if promotion else "")
    except BaseException as error:
        if run_id := mlflow.resumable_id():
            error.add_note(f"Finished configurations are kept. {caller.resume_with(run_id)}")
        raise
    model_uri = f"models:/{jobs.tracking.register}" if promotion and promotion.moved else mlflow.model_uri
    links = ({"Model": model_uri} if model_uri else {}) | mlflow.links()
    return Tracked(result, mlflow.begun.run_id, report, links, promotion, findings)


def find_start(jobs: Jobs, store: BackgroundStore | None = None) -> Start | None:
    """The model of `model.start`, with what the store knows of it."""
    if not (name := jobs.listed[0].settings.model.start):
        return None
    stored = find_model(name, jobs.tracking, store)
    ids = (stored.experiment_id, stored.run_id) if stored.experiment_id and stored.run_id else None
    return Start(name, stored.model, stored.training_rows, ids)


def log_use(
    store: BackgroundStore,
    record: Record,
    model_uri: str,
    table: DataSummary,
    sentences: list[str],
    findings: list[Finding],
) -> Begun:
    """An evaluation or a look for drift, as a run that points to the model. The record has its kind."""
    record.name = f"{Path(table['file']).stem}: {record.tags[KIND]}"
    record.params["model"] = record.tags["model_uri"] = redact(model_uri)
    record.tags |= {
        "data_hash": table["hash"],
        "verdict": sentences[0],
        "findings": _codes(findings),
    }
    record.tags[DESCRIPTION] = "\n\n".join(map(as_markdown, [*sentences, *table.get("notices", [])]))
    return store.send(Writer.log_evaluation, record, model_uri, table).result()


def _codes(findings: list[Finding]) -> str:
    return " ".join(dict.fromkeys(finding.code for finding in findings))
