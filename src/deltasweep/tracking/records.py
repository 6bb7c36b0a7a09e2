"""What goes into a run, as plain values. This needs no MLflow."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from deltasweep.errors import redact
from deltasweep.study.job import Job, Outcome

KIND = "deltasweep.kind"  # run, sweep, configuration or evaluation
KEY = "deltasweep.key"  # a configuration's fingerprint: its data, settings and code
SEARCH = "deltasweep.search"  # the fingerprint of a search's space; "none" for a grid
RESULT, CURVES = "result.json", "curves.csv"
LONGEST_VALUE = 6000  # MLflow's limit for params and tags; config.yaml has the whole value


@dataclass
class Record:
    name: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, dict[int, float]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return "FAILED" if "failure" in self.tags else "FINISHED"


class Outline(NamedTuple):
    """What a sweep is going to train, which decides whether it can take up an earlier one."""

    values: dict[str, set[str]]  # that each param or tag takes among the jobs
    keys: set[str] | None  # of all jobs; a search cannot know them
    cohorts: int


class Begun(NamedTuple):
    """The top run of a training command, once it exists."""

    experiment_id: str
    run_id: str
    stored: set[str]  # the keys of the children that a resumed sweep already has
    notice: str | None


class Dumper(yaml.CSafeDumper):
    """Quotes text such as 1e3, which Hydra, unlike plain YAML, would read back as a number."""


Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d[\d_.]*[eE][-+]?\d+$"), list("-+0123456789")
)


def to_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, allow_unicode=True)


def params_of(job: Job) -> dict[str, str]:
    values = job.settings.flat() | {re.sub(r"[^\w./ -]", "_", key): value for key, value in job.extras.items()}
    return {key: redact(str(value)) for key, value in values.items()}


def config_yaml(job: Job) -> bytes:
    return redact(to_yaml(job.config)).encode()


def job_record(job: Job, outcome: Outcome) -> Record:
    curves = {"train_cost": outcome.train_cost, "val_cost": outcome.val_cost}
    points = job.settings.tracking.curve_points
    record = Record(
        name=job.name or None,
        params=params_of(job),
        # The UI's parallel coordinates start with the metric that was logged first.
        metrics=dict(sorted(outcome.metrics.items(), key=lambda item: item[0] != job.settings.evaluate.metric)),
        curves={name: _thinned(curve, points) for name, curve in curves.items()},
    )
    result = {key: value for key, value in vars(outcome).items() if key not in ("model", *curves)}
    lines = (
        f"{epoch},{cost:.9g},{f'{outcome.val_cost[epoch]:.9g}' if outcome.val_cost else ''}\n"
        for epoch, cost in enumerate(outcome.train_cost)
    )
    record.files = {
        "config.yaml": config_yaml(job),
        CURVES: ("epoch,train_cost,val_cost\n" + "".join(lines)).encode(),
        RESULT: json.dumps(result).encode(),
        **model_files(outcome.model.files() if outcome.model else {}),
    }
    if outcome.failure:
        record.tags = {"failure": outcome.failure, "diverged": str(outcome.diverged).lower()}
    return record


def model_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"model/{name}": content for name, content in files.items()}


def stored_outcome(files: Mapping[str, bytes]) -> Outcome:
    """The reverse of `job_record`, without the model."""
    rows: list[dict[str, Any]] = list(csv.DictReader(io.StringIO(files[CURVES].decode())))
    curves: dict[str, Any] = {
        name: [float(row[name]) for row in rows if row[name]] for name in ("train_cost", "val_cost")
    }
    return Outcome(**json.loads(files[RESULT]), **curves)


def _thinned(curve: list[float], points: int) -> dict[int, float]:
    """Evenly spaced epochs, the first and last among them. MLflow mishandles NaN and infinity."""
    epochs = (round(n * (len(curve) - 1) / (points - 1)) for n in range(points if curve else 0))
    return {epoch: curve[epoch] for epoch in epochs if math.isfinite(curve[epoch])}
