"""What a candidate's run holds, and the way back from its files to its outcome."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from deltasweep.candidates.outcome import Outcome, TrainingRowOutputs
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.config.library import resolved_to_yaml
from deltasweep.data.columns import kind_of
from deltasweep.errors import redact
from deltasweep.portable.model import Model
from deltasweep.settings.jobs import Job
from deltasweep.tracking import naming
from deltasweep.tracking.calls import (
    CONFIG,
    CONFIGS,
    CURVES,
    DESCRIPTION,
    METRICS,
    OUT_OF_FOLD,
    RESULT,
    TRAINING_ROWS,
    Record,
    StoredChild,
    npy,
)

_SCORES = ("train_", "cv_", "test_", "baseline_")  # how their names begin


def params_of(job: Job) -> dict[str, str]:
    extras = {re.sub(r"[^\w./ -]", "_", key): value for key, value in job.extras.items()}
    preset = {"experiment": job.preset} if job.preset else {}
    return {key: redact(str(value)) for key, value in (preset | job.settings.flat() | extras).items()}


def config_file(job: Job) -> dict[str, bytes]:
    """With a copy of the user's own functions, which is for people to read. Nothing ever runs it."""
    sources = {f"functions/{key}/{own.file_name}": own.source for key, own in job.settings.own_functions.items()}
    return {CONFIG: redact(resolved_to_yaml(job.config)).encode()} | sources


def config_files(trials: Sequence[Trial]) -> dict[str, bytes]:
    """Of a run that has no children to hold them."""
    if len(trials) == 1:
        return config_file(trials[0].job)
    return {f"{CONFIGS}/{n:02}.yaml": config_file(trial.job)[CONFIG] for n, trial in enumerate(trials, 1)}


def described(model: Model, training_rows: NDArray[np.uint64] | None) -> Record:
    """The model's files, with an example row of typical values and the types of what it returns."""
    typical = {column.name: kind_of(column).example() for column in model.schema.inputs}
    kinds = {"f": "double", "i": "long", "b": "boolean"}
    types = {name: kinds.get(dtype.kind, "string") for name, dtype in model.output_types.items()}
    files = {f"model/{name}": content for name, content in model.files().items()}
    if training_rows is not None:
        files[f"model/{TRAINING_ROWS}"] = npy(np.sort(training_rows))  # in an order that tells nothing
    return Record(files=files, input_example=[typical], output_types=types)


def shared_params(trials: Iterable[Trial]) -> dict[str, str]:
    first, *others = (params_of(trial.job) for trial in trials)
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def add_metrics(record: Record, metrics: dict[str, float], candidate: Candidate) -> None:
    """MLflow draws a chart of each metric, so only the main ones are logged. A file has them all."""
    finite = {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
    record.files[METRICS] = json.dumps(finite, indent=2).encode()
    # The UI lists metrics, and starts its parallel coordinates, in the order in which they were logged.
    names = dict.fromkeys([*_main_scores(candidate), *(name for name in finite if not name.startswith(_SCORES))])
    record.metrics = {name: finite[name] for name in names if name in finite}


def _main_scores(candidate: Candidate) -> list[str]:
    """Those of the terminal's table. Only the one that ranks has its spread, its interval and its baselines."""
    task, (rows, _, ranking) = candidate.data.task, candidate.ranked_by.partition("_")
    return [
        candidate.ranked_by,
        *(f"{prefix}_{name}" for prefix in (rows, "test") for name in (ranking, *task.main_metrics)),
        *(pattern.format(ranking) for pattern in ("cv_{}_std", "test_{}_low", "test_{}_high", "train_{}")),
        *(f"baseline_{name}_cv_{ranking}" for name in task.all_baselines),
    ]


def params_of_candidate(candidate: Candidate) -> dict[str, str]:
    params = shared_params(candidate.ingredients)
    if candidate is not candidate.lead:
        params["blend.members"] = "; ".join(f"{weight:.3g} {name}" for name, weight in candidate.members)
    return params


def record_of(candidate: Candidate) -> Record:
    outcome = candidate.outcome
    record = described(outcome.model, candidate.data.training_rows) if outcome.model else Record()
    record.params = params_of_candidate(candidate)
    if outcome.metrics:
        add_metrics(record, outcome.metrics, candidate)
    record.curves = curves_of(candidate)
    record.files |= config_file(candidate.lead.job) | _outcome_files(outcome)
    if outcome.failure:
        record.status = "FAILED"
        record.tags = {"failure": outcome.failure, "diverged": str(outcome.diverged).lower()}
        record.tags[DESCRIPTION] = naming.failure(candidate)
    if outcome.stopped:
        record.tags["stopped"] = "true"
    return record


def curves_of(candidate: Candidate) -> dict[str, dict[int, float]]:
    """MLflow shows a curve's last point as the run's result, so that point must be true of the run's model."""
    outcome = candidate.outcome
    curves = {"train_cost": outcome.train_cost, "val_cost": outcome.val_cost}
    points = candidate.settings.tracking.curve_points
    by_layer = _layer_curves(outcome, max(2, points // 4) if candidate.swept else points)  # a sweep has so many
    if outcome.diverged:  # it has no result, and under their own names its curves flatten no others in a chart
        return {f"diverged_{name}": thinned(curve, points) for name, curve in curves.items()} | by_layer
    kept = int(outcome.metrics.get("epoch", len(outcome.train_cost)))
    return {name: _ending_on(kept, curve, points) for name, curve in curves.items()} | by_layer


def _ending_on(kept: int, curve: list[float], points: int) -> dict[int, float]:
    """If training went back to the weights of an earlier epoch, one more step does too."""
    if kept >= len(curve) - 1:
        return thinned(curve, points)
    return thinned(curve, points - 1) | {len(curve): curve[kept]}


def _layer_curves(outcome: Outcome, points: int) -> dict[str, dict[int, float]]:
    """The diagnostics, under names such as gradient/layer_1, by which MLflow's page groups their charts."""
    columns = dict(outcome.diagnostics)
    epochs, layers = columns.pop("epoch", []), int(max(columns.pop("layer", [0])))
    return {
        f"{name}/layer_{n + 1}": {
            int(epochs[place * layers]): value for place, value in thinned(values[n::layers], points).items()
        }
        for name, values in columns.items()
        for n in range(layers)
    }


def _outcome_files(outcome: Outcome) -> dict[str, bytes]:
    lines = ["epoch,train_cost,val_cost"]
    for epoch, cost in enumerate(outcome.train_cost):
        validation = f"{outcome.val_cost[epoch]:.9g}" if outcome.val_cost else ""
        lines.append(f"{epoch},{cost:.9g},{validation}")
    stored_apart = ("model", "outputs", "train_cost", "val_cost")
    result = {name: value for name, value in vars(outcome).items() if name not in stored_apart}
    files = {CURVES: "\n".join([*lines, ""]).encode(), RESULT: json.dumps(result).encode()}
    if outcome.outputs:
        files[OUT_OF_FOLD] = npy(outcome.outputs.out_of_fold) + npy(outcome.outputs.in_sample)
    return files


def stored_outcome(child: StoredChild) -> Outcome:
    model = child.model  # that of a single run has its verdict's alarms
    model = model and replace(model, captions=replace(model.captions, alarms=[]))
    outcome = Outcome(**json.loads(child.files[RESULT]), model=model)
    rows = list(csv.DictReader(io.StringIO(child.files[CURVES].decode())))
    outcome.train_cost = [float(row["train_cost"]) for row in rows]
    outcome.val_cost = [float(row["val_cost"]) for row in rows if row["val_cost"]]
    if OUT_OF_FOLD in child.files:
        both = io.BytesIO(child.files[OUT_OF_FOLD])
        outcome.outputs = TrainingRowOutputs(out_of_fold=np.load(both), in_sample=np.load(both))
    return outcome


def thinned(curve: list[float], points: int) -> dict[int, float]:
    """Evenly spaced epochs, the first and last among them. MLflow mishandles NaN and infinity."""
    epochs = (round(n * (len(curve) - 1) / max(points - 1, 1)) for n in range(points if curve else 0))
    return {epoch: curve[epoch] for epoch in epochs if math.isfinite(curve[epoch])}
