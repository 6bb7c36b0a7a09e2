"""Our records in the forms that MLflow takes, and its answers, which come a page at a time.

Names and values are fitted to MLflow's rules, and to the widths of its columns, which PostgreSQL enforces.
"""

import hashlib
import json
import math
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric
from mlflow.store.entities import PagedList

from deltasweep.errors import UserError
from deltasweep.tracking.calls import DataSummary, Record, now

Found = TypeVar("Found")

PAGE_SIZE = 200
LONGEST_VALUE = 6000  # of a param or a tag; config.yaml has the whole value
LONGEST_DESCRIPTION = 5000  # of a model or a version; the report has all of it
LONGEST_RUN_NAME = 250
LONGEST_DATASET_NAME = 500
_LONGEST_KEY = 250
_MOST_COLUMNS = 200  # in a dataset's schema
_LONGEST_MODEL_NAME = 500
_LONGEST_GIVEN_NAME = 255


def metrics(record: Record, moment: int, model_id: str | None = None, data: DataSummary | None = None) -> list[Metric]:
    """The finite ones, because MLflow mishandles NaN and infinity. Scores are of that moment, and curves of now."""
    table, digest = (_dataset_name(data), data["hash"]) if data else (None, None)
    found = []
    for key, value in record.metrics.items():
        found.append(Metric(key_name(key), float(value), moment, 0, model_id, table, digest))
    for key, curve in record.curves.items():
        name, grown = key_name(key), now()
        found += [Metric(name, float(value), grown, int(epoch)) for epoch, value in curve.items()]
    return [metric for metric in found if math.isfinite(metric.value)]


def dataset(summary: DataSummary, context: str) -> DatasetInput:
    source = json.dumps({"uri": summary["file"]})
    profile = json.dumps({"num_rows": summary["rows"]})
    columns = [
        {"name": fitted(column["name"], _LONGEST_KEY), "type": column["kind"], "required": True}
        for column in summary["columns"][:_MOST_COLUMNS]
    ]
    schema = json.dumps({"mlflow_colspec": columns})
    table = Dataset(_dataset_name(summary), summary["hash"], "local", source, schema, profile)
    return DatasetInput(table, [InputTag("mlflow.data.context", context)])


def _dataset_name(summary: DataSummary) -> str:
    return fitted(summary["file"], LONGEST_DATASET_NAME)


def fitted(text: str, longest: int = LONGEST_VALUE) -> str:
    """A text that is cut ends in a mark, whose digest still tells it from one that differs only after the cut."""
    text = text.encode(errors="backslashreplace").decode().replace("\0", r"\0")
    if len(text) <= longest:
        return text
    mark = f"... cut from {len(text)} characters {_digest(text)}"
    return text[: longest - len(mark)] + mark


@cache
def key_name(key: str) -> str:
    """Of a param, a metric or a tag. MLflow wants a plain relative path; a key that is changed stays distinct."""
    name = re.sub(r"[^\w./ -]", "_", key)
    if posixpath.normpath(name) != name or name == "." or name.startswith(("/", "..")):
        name = re.sub("[./]", "_", name)
    if name != key:
        name = f"{name}_{_digest(key)}"
    return fitted(name, _LONGEST_KEY)


def fitted_pairs(values: Mapping[str, str]) -> dict[str, str]:
    return {key_name(key): fitted(value) for key, value in values.items()}


def model_name(name: str | None) -> str:
    short = fitted((name or "model").replace(": ", " - "), _LONGEST_MODEL_NAME)
    return re.sub("""[/:.%"']""", "_", short)


def require_short(setting: str, name: str) -> None:
    """A name by which the user looks something up cannot be cut."""
    if len(name) > _LONGEST_GIVEN_NAME:
        raise UserError(
            f"{setting} has {len(name)} characters, and this store takes {_LONGEST_GIVEN_NAME}. Shorten it."
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def every(search: Callable[..., PagedList[Found]], *arguments: Any, **named: Any) -> Iterator[Found]:
    token = None
    while True:
        page = search(*arguments, max_results=PAGE_SIZE, page_token=token, **named)
        yield from page
        token = page.token
        if not token:
            return
