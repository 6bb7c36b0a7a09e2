"""A study, an evaluation or a look for drift, with its runs in MLflow. The command line and the API share these."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from deltasweep.candidates.start import Start
from deltasweep.checks import table_summary
from deltasweep.data.writing import to_csv
from deltasweep.drift.summary import Drift
from deltasweep.errors import UserError, redact
from deltasweep.executors.base import Executor
from deltasweep.report.extra import report_or_notice
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import Listener
from deltasweep.study.loading import Tables
from deltasweep.study.new_table import ScoredTable
from deltasweep.study.pipeline import run_study
from deltasweep.study.result import StudyResult
from deltasweep.tracking.background import BackgroundStore, Writer, find_model
from deltasweep.tracking.calls import DESCRIPTION, KIND, Begun, Record
from deltasweep.tracking.listener import Caller, MlflowListener
from deltasweep.tracking.naming import as_markdown
from deltasweep.tracking.promotion import Promotion, promote
from deltasweep.tracking.sweep_listener import SweepListener


class Tracked(NamedTuple):
    result: StudyResult
    run_id: str
    report: dict[str, bytes]
    links: dict[str, str]
    promotion: Promotion | None  # if `tracking.register` names an alias


def track_study(
    tables: Tables,
    jobs: Jobs,
    executor: Executor,
    listeners: Sequence[Listener],
    store: BackgroundStore,
    caller: Caller,
) -> Tracked:
    mlflow = SweepListener(store, jobs, caller) if jobs.is_sweep else MlflowListener(store, jobs, caller)
    try:
        result = run_study(tables, jobs, executor, [*listeners, mlflow], mlflow.recall, find_start(jobs, store))
        report = report_or_notice(result, caller.warn, run_id=mlflow.begun.run_id)
        promotion = promote(store, result.winners[0]) if jobs.tracking.alias else None
        ending = promotion.record() if promotion else Record()
        ending.files |= report
        mlflow.finish(ending, promotion.reason if promotion else "")
    except BaseException as error:
        if run_id := mlflow.resumable_id():
            error.add_note(f"Finished configurations are kept. {caller.resume_with(run_id)}")
        raise
    model_uri = f"models:/{jobs.tracking.register}" if promotion and promotion.moved else mlflow.model_uri
    links = ({"Model": model_uri} if model_uri else {}) | mlflow.links()
    return Tracked(result, mlflow.begun.run_id, report, links, promotion)


def find_start(jobs: Jobs, store: BackgroundStore | None = None) -> Start | None:
    """The model of `model.start`, with what the store knows of it."""
    if not (name := jobs.listed[0].settings.model.start):
        return None
    try:
        stored = find_model(name, jobs.tracking, store)
    except UserError as error:
        raise UserError(str(error).replace("Set model=", "Set model.start=")) from None
    ids = (stored.experiment_id, stored.run_id) if stored.experiment_id and stored.run_id else None
    return Start(name, stored.model, stored.training_rows, ids)


def log_evaluation(
    store: BackgroundStore,
    evaluation: ScoredTable,
    model_uri: str,
    params: Mapping[str, str],
    report: dict[str, bytes],
    started: int,
) -> Begun:
    dataset, sentences = evaluation.shown.dataset, evaluation.sentences.all()
    summary = table_summary(dataset)
    record = Record(
        name=f"{Path(dataset.name).stem}: evaluation",
        tags={
            KIND: "evaluation",
            "data_hash": dataset.digest,
            "model_uri": redact(model_uri),
            "verdict": sentences[0],
            DESCRIPTION: "\n\n".join(map(as_markdown, [*sentences, *summary["notices"]])),
        },
        params={**params, "model": redact(model_uri)},
        metrics=evaluation.metrics,
        files={
            **report,
            "data.json": json.dumps(summary, indent=2).encode(),
            "predictions.csv": to_csv(evaluation.predictions),
        },
        started=started,
    )
    return store.send(Writer.log_evaluation, record, model_uri, summary).result()


def log_drift(
    store: BackgroundStore,
    drift: Drift,
    model_uri: str,
    params: Mapping[str, str],
    report: dict[str, bytes],
    started: int,
) -> Begun:
    record = Record(
        name=f"{Path(drift.table_name).stem}: drift",
        tags={
            KIND: "drift",
            "data_hash": drift.data_hash,
            "model_uri": redact(model_uri),
            "verdict": drift.sentences[0],
            DESCRIPTION: "\n\n".join(map(as_markdown, drift.sentences)),
        },
        params={**params, "model": redact(model_uri)},
        metrics=drift.metrics,
        files={**report, "tables/predictions.csv": to_csv(drift.tables["predictions"])},
        started=started,
    )
    columns = [{"name": row.column, "kind": row.kind} for row in drift.tables["columns"].itertuples()]
    summary = {
        "file": drift.table_name,
        "hash": drift.data_hash,
        "rows": int(drift.metrics["drift_rows"]),
        "columns": columns,
    }
    return store.send(Writer.log_evaluation, record, model_uri, summary).result()
