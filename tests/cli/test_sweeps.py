"""Sweeps through the real command: the runs, the launchers, search, and comparing in a browser."""

import re
import subprocess

import pandas as pd
import pytest
import yaml
from support import BIN, background, free_port, listening

from deltasweep.data.reading.table import HEART

pytestmark = pytest.mark.slow

GRID = ["train", "-m", "train.lr=0.1,0.3,1e9", "train.l2_lambda=0,1"]


@pytest.fixture(scope="module")
def swept(new_project):
    project = new_project()
    project.result = project.run(*GRID, process=True)
    (project.parent,) = project.runs("sweep")
    project.by_name = {child.info.run_name: child for child in project.children(project.parent)}
    return project


def test_each_configuration_is_a_child_and_only_the_winner_is_tested(swept):
    assert set(swept.by_name) == {f"lr={lr} l2_lambda={l2}" for lr in (0.1, 0.3, "1e+09") for l2 in (0, 1)}
    finished = [child for child in swept.by_name.values() if child.info.status == "FINISHED"]
    winner = min(finished, key=lambda child: child.data.metrics["cv_log_loss"])
    assert len(finished) == 4 and swept.parent.data.tags["winner_run_id"] == winner.info.run_id
    assert [child.info.run_id for child in finished if "test_accuracy" in child.data.metrics] == [winner.info.run_id]
    assert swept.parent.data.metrics.items() <= winner.data.metrics.items()
    rows = pd.read_csv(HEART)
    sums = {child.info.run_id: swept.pyfunc(child).predict(rows).probability_1.sum() for child in finished}
    assert len(set(sums.values())) == 4
    assert swept.pyfunc(swept.parent).predict(rows).probability_1.sum() == sums[winner.info.run_id]
    for child in finished:
        assert child.data.metrics["cv_log_loss_std"] > 0
        assert len(swept.client.get_metric_history(child.info.run_id, "val_cost")) == 100


def test_a_diverged_child_is_tagged_with_its_cause(swept):
    child = swept.by_name["lr=1e+09 l2_lambda=1"]
    assert child.info.status == "FAILED" and "diverged" in child.data.tags["failure"]
    assert set(child.data.metrics) == {"diverged_train_cost", "diverged_val_cost"}
    assert "This run diverged" in child.data.tags["mlflow.note.content"]
    assert "2 of 6 diverged" in swept.parent.data.tags["mlflow.note.content"]
    assert "2 failed" in swept.result.stdout and swept.result.stderr == ""


def test_the_parent_holds_the_leaderboard_and_figures_and_jobs_keep_their_folders(swept):
    board = pd.read_csv(swept.artifact(swept.parent, "leaderboard.csv"))
    assert len(board) == 6 and board.cv_log_loss[:4].is_monotonic_increasing
    assert board.run_id[0] == swept.parent.data.tags["winner_run_id"]
    assert swept.artifact(swept.parent, "figures/heat_map.png").read_bytes().startswith(b"\x89PNG")
    assert "train.lr" not in swept.parent.data.params and swept.parent.data.params["train.epochs"] == "300"
    (config,) = swept.folder.glob("multirun/*/*/3/.hydra/config.yaml")
    assert yaml.safe_load(config.read_text())["train"].items() >= {"lr": 0.3, "l2_lambda": 1}.items()


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
@pytest.mark.soak
def test_another_launcher_gives_the_same_parent_children_and_winner(swept, project, launcher):
    # Each of submitit's jobs is a process that imports PyTorch, so it gets a part of the grid.
    grid = ["train", "-m", "train.lr=0.1,0.3", "train.l2_lambda=1"] if launcher == "submitit_local" else GRID
    project.run(*grid, f"hydra/launcher={launcher}", process=True)
    (parent,) = project.runs("sweep")
    fused = {(c.data.params["train.lr"], c.data.params["train.l2_lambda"]): c for c in swept.by_name.values()}
    pairs = [(c, fused[c.data.params["train.lr"], c.data.params["train.l2_lambda"]]) for c in project.children(parent)]
    assert len(pairs) == (2 if launcher == "submitit_local" else 6)
    for child, twin in pairs:
        assert (child.info.status, child.data.params) == (twin.info.status, twin.data.params)
        assert child.data.metrics.get("cv_log_loss") == pytest.approx(twin.data.metrics.get("cv_log_loss"), abs=1e-5)
    best, _ = min(pairs, key=lambda pair: pair[1].data.metrics.get("cv_log_loss", 9))
    assert parent.data.tags["winner_run_id"] == best.info.run_id
    assert len(list(project.folder.glob("multirun/*/*/*/.hydra/overrides.yaml"))) == len(pairs)


@pytest.mark.soak
def test_groups_globs_and_ranges_and_a_winner_for_each_split(project, no_report):
    project.run("train", "-m", "experiment=glob(*,exclude=[auto,plain,tuned,best])", "seed=range(2)", "train.epochs=5")
    (parent,) = project.runs("sweep")
    children = project.children(parent)
    assert {(c.data.params["model.hidden"], c.data.params["train.batch_size"]) for c in children} == {
        ("[]", "None"),
        ("[16]", "1"),
        ("[32, 16, 8]", "None"),
    }
    assert sorted(c.data.params["seed"] for c in children if "test_accuracy" in c.data.metrics) == ["0", "1"]
    assert "winner_run_id" not in parent.data.tags
    assert "a winner for each" in project.refuses("predict", f"input='{HEART}'", "output=out.csv")


def test_if_all_fail_the_exit_is_not_zero(project):
    assert "Every configuration failed" in project.refuses("train", "-m", "train.lr=1e9,1e10")
    assert [run.info.status for run in project.runs()] == ["FAILED"] * 3


def test_a_search_runs_its_budget_past_diverged_trials(project):
    project.run(
        "train", "train.lr=tag(log,interval(1e-3,1e5))", "model=mlp,neuron", "search.trials=14", "train.epochs=50"
    )
    (parent,) = project.runs("sweep")
    children = project.children(parent)
    assert len(children) == 14 and {child.info.status for child in children} == {"FINISHED", "FAILED"}
    assert parent.data.metrics["cv_log_loss"] == min(c.data.metrics.get("cv_log_loss", 9) for c in children) < 0.5
    assert project.artifact(parent, "figures/swept_keys.png").exists()


@pytest.mark.soak
def test_children_can_be_compared_in_the_ui(browser, swept):
    from playwright.sync_api import expect

    port = free_port()
    command = [BIN / "deltasweep", "ui", f"tracking.port={port}"]
    with background(command, port, cwd=swept.folder, stdout=subprocess.PIPE, text=True) as ui:
        link = re.search(r"http://127\.0\.0\.1\S+", ui.stdout.readline() + ui.stdout.readline())[0]
        page = browser.new_page()
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        page.set_viewport_size({"width": 1500, "height": 900})
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.goto(link)
        expect(page.get_by_text("sweep of train.lr")).to_be_visible()
        page.goto("about:blank")
        page.goto(re.search(r"Compare: (\S+)", swept.result.stdout)[1].replace(":5000", f":{port}"))
        for name in (chosen := ["lr=0.1 l2_lambda=0", "lr=0.3 l2_lambda=1"]):
            page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
        expect(page.locator(".parcoords .axis-title")).to_have_text(["train.l2_lambda", "train.lr", "cv_log_loss"])
        metrics = page.locator(".ReactVirtualized__Grid", has_text="cv_accuracy").first
        metrics.evaluate("table => table.scrollTop = table.scrollHeight")  # it draws only the rows in view
        page.get_by_text("val_cost", exact=True).click()
        expect(page.locator(".scatterlayer .js-line").nth(1)).to_be_visible()
        for name in chosen:
            expect(page.get_by_text(f"{name} (val_cost)")).to_be_visible()

        ui.terminate()
        assert ui.wait(30) == 0 and not listening(port)
