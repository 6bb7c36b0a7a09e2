"""What the program around us has told MLflow: `mlflow run`, the environment, or the user's own calls."""

import os
import sys
from typing import NamedTuple


class Outer(NamedTuple):
    uri: str | None = None  # of its store
    experiment_name: str | None = None
    experiment_id: str | None = None  # `mlflow.set_experiment` puts it into the environment too
    run_id: str | None = None
    is_handed_over: bool = False  # the run was made for us to fill, as by `mlflow run`, and is not the user's own


def outer() -> Outer:
    """It never imports MLflow: a program that has not done so has no active run."""
    names = ("TRACKING_URI", "EXPERIMENT_NAME", "EXPERIMENT_ID", "RUN_ID")
    uri, name, experiment_id, run_id = (os.environ.get(f"MLFLOW_{name}") or None for name in names)
    if fluent := sys.modules.get("mlflow.tracking.fluent"):
        active = fluent.active_run()
        if active or getattr(fluent, "_active_experiment_id", None):
            uri = sys.modules["mlflow"].get_tracking_uri()  # it may be MLflow's default store, which is not ours
        if active:
            return Outer(uri, name, experiment_id, active.info.run_id)
    return Outer(uri, name, experiment_id, run_id, is_handed_over=bool(run_id))
