"""A sweep that is killed again and again."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from support import outcomes_of, wait_until

pytestmark = pytest.mark.soak

SHORT = ["train.epochs=20", "split.folds=2", "tracking.curve_points=5"]


def sweep(lambdas):
    return ["train", "-m", "train.lr=0.03,0.1,0.3,1,2", f"train.l2_lambda=range({lambdas})", "memory_mb=1", *SHORT]


def test_twenty_kills_lose_nothing_and_double_nothing(project):
    """The grid grows from kill to kill, so that on any machine there is something left to train."""
    moments, finished = random.Random(0), set()
    project.run(*sweep(2))
    (first,) = project.runs("sweep")
    for kill in range(20):
        running = project.ids("RUNNING")
        process = project.start(*sweep(5 + kill), "tracking.resume=last")
        # Some kills fall in start-up; the others once the sweep is open, when there is something to lose.
        if kill % 2:
            wait_until(lambda running=running, p=process: project.ids("RUNNING") - running or p.poll() is not None)
        time.sleep(moments.uniform(0, 0.6 if kill % 2 else 3))
        family = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True).stdout.split()
        for pid in [process.pid, *map(int, family if kill % 4 != 3 else ())]:  # at times the writer is orphaned
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.communicate()
        assert finished <= (finished := project.ids("FINISHED") - {first.info.run_id})
        project.run("runs")  # any command closes what the dead one left open

    assert f"{len(finished)} of 150" in project.run(*sweep(30), "tracking.resume=last").stdout
    (parent,) = project.runs("sweep")
    children = project.children(parent)
    assert not project.ids("RUNNING") and {run.info.status for run in [parent, *children]} == {"FINISHED"}
    assert len(children) == len({child.info.run_name for child in children}) == 150
    assert finished <= {child.info.run_id for child in children}
    rates = [{key: float(child.data.params[f"train.{key}"]) for key in ("lr", "l2_lambda")} for child in children]
    straight = outcomes_of(*({"train": rate | {"epochs": 20}, "split": {"folds": 2}} for rate in rates))
    losses = [outcome.metrics["cv_log_loss"] for outcome in straight]
    assert [child.data.metrics["cv_log_loss"] for child in children] == pytest.approx(losses, abs=1e-5)
    assert parent.data.tags["winner_run_id"] == children[losses.index(min(losses))].info.run_id
    assert all(project.artifact(child, "model/weights.safetensors").stat().st_size for child in children)
