"""Curves while they grow, and what MLflow shows as a run's result."""

import re

import pandas as pd
import pytest
from support import wait_until

from deltasweep.cli.study import TerminalListener
from deltasweep.cli.terminal import Status
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.store import bulk
from deltasweep.training import loop

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

SWEEP = ["train", "-m", "train.lr=0.1,0.3", "train.epochs=12", "split.folds=2", "threads=1", "tracking.curve_points=5"]


@pytest.mark.parametrize("in_bulk", [True, False])
def test_a_killed_sweep_keeps_its_curves_and_resuming_doubles_no_point(project, monkeypatch, in_bulk):
    monkeypatch.setattr(bulk, "knows_the_tables", lambda _: in_bulk)
    monkeypatch.setattr(loop, "CURVE_SECONDS", 0)
    show, remarks = TerminalListener.curves_grew, []

    def interrupt_at_epoch_4(listener, curves):
        if len(next(iter(curves.values()))["val_cost"]) == 5:
            wait_until(lambda: [len(project.curve(run, "val_cost")) for run in project.runs("configuration")] == [4, 4])
            assert len(project.ids("RUNNING")) == 3
            remarks.append(listener._status.remark)
            raise KeyboardInterrupt
        show(listener, curves)

    with monkeypatch.context() as patched:
        patched.setattr(TerminalListener, "curves_grew", interrupt_at_epoch_4)
        interrupted = project.finish(*SWEEP)
    (parent,) = project.runs("sweep")
    assert interrupted.returncode == 130 and re.search(f"Live curves: .*Key={parent.info.run_id}", interrupted.stdout)
    assert f"mlflow.sharedViewState.{parent.info.run_id}" in project.client.get_experiment("1").tags
    killed = {run.info.run_name: project.curve(run, "val_cost") for run in project.runs("configuration")}
    assert len(project.ids("KILLED")) == 3
    assert remarks == [f"best val_cost {min(cost for curve in killed.values() for _, cost in curve):.4g}"]

    project.run(*SWEEP, "tracking.resume=last")
    children = project.runs("configuration")
    assert [child.info.status for child in children] == ["FINISHED"] * 2
    for child in children:
        whole = list(enumerate(pd.read_csv(project.artifact(child, "curves.csv")).val_cost))
        steps, costs = zip(*project.curve(child, "val_cost"), strict=True)
        assert len(set(steps)) == len(steps) and set(steps) >= {0, 3, 6, 9, 12}
        assert costs == pytest.approx([whole[step][1] for step in steps])
        assert [cost for _, cost in killed[child.info.run_name]] == pytest.approx([cost for _, cost in whole[:4]])
        if in_bulk:
            assert len(steps) == 5 and next(iter(child.data.metrics)) == "cv_log_loss"


def test_a_presets_networks_have_live_curves_until_one_has_won(project, monkeypatch):
    monkeypatch.setattr(loop, "CURVE_SECONDS", 0)
    monkeypatch.setattr(BackgroundStore, "is_behind", False)
    live = []

    def look(listener, result):
        wait_until(lambda: project.runs() and "val_cost_of_network_2" in project.runs()[0].data.metrics)
        live.extend(project.curve(project.runs()[0], "val_cost_of_network_2"))

    monkeypatch.setattr(TerminalListener, "evaluated", look)
    said = project.run("train", "experiment=tuned", "train.epochs=3", "split.folds=2", "model.ensemble=1").stdout
    (run,) = project.runs()
    assert live and re.search(f"Live curves: .*/runs/{run.info.run_id}/model-metrics", said)
    assert {name for name in run.data.metrics if "cost" in name} == {"train_cost", "val_cost"}


def test_a_run_leads_with_its_score_and_its_curves_end_on_the_weights_that_it_kept(project):
    overfit = ["train.optimizer=adam", "train.lr=0.1", "train.epochs=60", "train.patience=30", "split.folds=2"]
    project.run("train", "experiment=deep", *overfit, "tracking.curve_points=9")
    (run,) = project.runs()
    curve = pd.read_csv(project.artifact(run, "curves.csv")).val_cost
    assert run.data.metrics["val_cost"] == pytest.approx(curve.min()) and curve.min() < 0.9 * curve.iloc[-1]
    assert len(project.curve(run, "val_cost")) == 9 and next(iter(run.data.metrics)) == "cv_log_loss"
    assert run.info.run_name == "heart: target, deep, folds=2, lr=0.1, epochs=60"


def test_the_time_to_go_keeps_to_the_time_limit():
    status = Status(print)
    status.begin("Training", 100, time_limit=40)
    status.advance(0.1)
    status._started -= 10
    status.remark = "best val_cost 0.4"
    assert status._line(",") in [f"Training 25%, 00:10, 00:{left} to go, best val_cost 0.4" for left in (29, 30)]
    status.close()
