"""Logs the scores of a labelled table as a run that points to the model."""

import json
from collections.abc import Mapping
from pathlib import Path

from deltasweep.data.writing import to_csv
from deltasweep.errors import redact
from deltasweep.study.new_table import ScoredTable
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Writer
from deltasweep.tracking.naming import as_markdown
from deltasweep.tracking.records import KIND, Begun, Record


def log_evaluation(
    store: BackgroundStore,
    evaluation: ScoredTable,
    model_uri: str,
    params: Mapping[str, str],
    report: dict[str, bytes],
    started: int,
) -> Begun:
    dataset, sentences = evaluation.shown.dataset, evaluation.sentences.all()
    summary = dataset.summary()
    record = Record(
        name=f"{Path(dataset.name).stem}: evaluation",
        tags={
            KIND: "evaluation",
            "data_hash": dataset.digest,
            "model_uri": redact(model_uri),
            "verdict": sentences[0],
            "mlflow.note.content": "\n\n".join(map(as_markdown, [*sentences, *dataset.notices])),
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
