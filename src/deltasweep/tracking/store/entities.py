"""A record's parts, in the forms that MLflow takes."""

import json
import math

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from deltasweep.tracking.records import DataSummary, Record, now
from deltasweep.tracking.store import names


def params(record: Record) -> list[Param]:
    return [Param(key, value) for key, value in names.fitted_pairs(record.params).items()]


def tags(record: Record) -> list[RunTag]:
    return [RunTag(key, value) for key, value in names.fitted_pairs(record.tags).items()]


def metrics(record: Record, model_id: str | None = None, data: DataSummary | None = None) -> list[Metric]:
    """The finite ones, because MLflow mishandles NaN and infinity."""
    moment = now()
    table, digest = (_dataset_name(data), data["hash"]) if data else (None, None)
    found = []
    for key, value in record.metrics.items():
        found.append(Metric(names.key_name(key), float(value), moment, 0, model_id, table, digest))
    for key, curve in record.curves.items():
        name = names.key_name(key)
        found += [Metric(name, float(value), moment, int(epoch)) for epoch, value in curve.items()]
    return [metric for metric in found if math.isfinite(metric.value)]


def dataset(summary: DataSummary, context: str) -> DatasetInput:
    source = json.dumps({"uri": summary["file"]})
    profile = json.dumps({"num_rows": summary["rows"]})
    table = Dataset(_dataset_name(summary), summary["hash"], "local", source, profile=profile)
    return DatasetInput(table, [InputTag("mlflow.data.context", context)])


def _dataset_name(summary: DataSummary) -> str:
    return names.fitted(summary["file"], names.LONGEST_DATASET_NAME)
