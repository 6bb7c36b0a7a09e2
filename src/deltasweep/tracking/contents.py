"""What a trial's run holds, and the way back from its files to its outcome."""

import csv
import io
import json
import math
import re

import numpy as np

from deltasweep.config.text import resolved_to_yaml
from deltasweep.errors import redact
from deltasweep.jobs import Job
from deltasweep.portable.model import Model
from deltasweep.tracking.records import CONFIG, CURVES, OUT_OF_FOLD, RESULT, Record, StoredChild
from deltasweep.trials import Outcome, Trial


def params_of(job: Job) -> dict[str, str]:
    extras = {re.sub(r"[^\w./ -]", "_", key): value for key, value in job.extras.items()}
    return {key: redact(str(value)) for key, value in (job.settings.flat() | extras).items()}


def config_file(job: Job) -> dict[str, bytes]:
    return {CONFIG: redact(resolved_to_yaml(job.config)).encode()}


def model_files(model: Model | None) -> dict[str, bytes]:
    return {f"model/{name}": content for name, content in model.files().items()} if model else {}


def trial_record(trial: Trial) -> Record:
    job, outcome = trial.job, trial.outcome
    points = job.settings.tracking.curve_points
    # The UI's parallel coordinates start with the metric that was logged first.
    ranking_first = sorted(outcome.metrics, key=lambda name: name != job.settings.evaluate.metric)
    return Record(
        name=job.name or None,
        tags={"failure": outcome.failure, "diverged": str(outcome.diverged).lower()} if outcome.failure else {},
        params=params_of(job),
        metrics={name: outcome.metrics[name] for name in ranking_first},
        curves={"train_cost": _thinned(outcome.train_cost, points), "val_cost": _thinned(outcome.val_cost, points)},
        files=config_file(job) | _outcome_files(outcome) | model_files(outcome.model),
    )


def _outcome_files(outcome: Outcome) -> dict[str, bytes]:
    lines = ["epoch,train_cost,val_cost"]
    for epoch, cost in enumerate(outcome.train_cost):
        validation = f"{outcome.val_cost[epoch]:.9g}" if outcome.val_cost else ""
        lines.append(f"{epoch},{cost:.9g},{validation}")
    stored_apart = ("model", "out_of_fold", "train_cost", "val_cost")
    result = {name: value for name, value in vars(outcome).items() if name not in stored_apart}
    files = {CURVES: "\n".join([*lines, ""]).encode(), RESULT: json.dumps(result).encode()}
    if outcome.out_of_fold is not None:
        array = io.BytesIO()
        np.save(array, outcome.out_of_fold, allow_pickle=False)
        files[OUT_OF_FOLD] = array.getvalue()
    return files


def stored_outcome(child: StoredChild) -> Outcome:
    outcome = Outcome(**json.loads(child.files[RESULT]), model=child.model)
    rows = list(csv.DictReader(io.StringIO(child.files[CURVES].decode())))
    outcome.train_cost = [float(row["train_cost"]) for row in rows]
    outcome.val_cost = [float(row["val_cost"]) for row in rows if row["val_cost"]]
    if OUT_OF_FOLD in child.files:
        outcome.out_of_fold = np.load(io.BytesIO(child.files[OUT_OF_FOLD]), allow_pickle=False)
    return outcome


def _thinned(curve: list[float], points: int) -> dict[int, float]:
    """Evenly spaced epochs, the first and last among them. MLflow mishandles NaN and infinity."""
    epochs = (round(n * (len(curve) - 1) / (points - 1)) for n in range(points if curve else 0))
    return {epoch: curve[epoch] for epoch in epochs if math.isfinite(curve[epoch])}
