"""A run's commit, name, tags, experiment and parent."""

import json
import os
import subprocess
import sys
from contextlib import chdir

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BIN, Project, environment

from deltasweep.data.outputs import save
from deltasweep.export.folder import write_folder
from deltasweep.tracking.store.git import git_tags, without_credentials

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

TRAIN = ["train", "train.epochs=5", "split.folds=2"]
PARENT = "mlflow.parentRunId"


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(["git", *identity, *words], text=True, stderr=subprocess.DEVNULL).strip()


def state():
    return {name.removeprefix("mlflow.source.git."): value for name, value in git_tags().items()}


def test_each_state_of_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert state() == {}
    git("init", "-b", "trunk")
    assert state() == {"branch": "trunk", "dirty": "false"}

    (tmp_path / "inner").mkdir()
    (tmp_path / "notes.txt").write_text("first")
    assert state()["dirty"] == "true"
    git("add", ".")
    git("commit", "-m", "First")
    git("remote", "add", "team", "https://ann:secret@localhost/models.git")
    for name in ("outputs/a/report.html", "multirun/a/0", "inner/mlruns/mlflow.db", "new/predictions.csv"):
        save([b"ours"], tmp_path / name)
    write_folder({"model.json": b"{}", "code/a.py": b""}, tmp_path / "exported")
    clean = {"commit": git("rev-parse", "HEAD"), "repoURL": "https://localhost/models.git", "dirty": "false"}
    assert state() == clean | {"branch": "trunk"}
    git("checkout", "--detach")
    with chdir("inner"):
        assert state() == clean
        for changed in (tmp_path / "notes.txt", tmp_path / "new/predictions.csv"):
            before = changed.read_text()
            changed.write_text("edited")
            assert state()["dirty"] == "true"
            changed.write_text(before)
    monkeypatch.setenv("PATH", "")
    assert state() == {}


@given(st.text("ab/@:#?%", min_size=1), st.sampled_from(["https://{}@", "https://ann:{}@", "ssh://git:{}@"]))
def test_no_password_or_token_stays_in_a_remote(secret, form):
    url = form.format(secret) + "localhost:8/team/models.git"
    assert without_credentials(url + "?token=c") == form.partition("//")[0] + "//localhost:8/team/models.git"
    assert without_credentials("git@localhost:team/models.git") == "git@localhost:team/models.git"


@pytest.mark.soak
def test_a_sweep_has_the_users_commit_name_and_tags_in_the_experiment_of_the_environment(project):
    with chdir(project.folder):
        git("init", "-b", "trunk")
        git("commit", "--allow-empty", "-m", "First")
        commit = git("rev-parse", "HEAD")
    env = {"MLFLOW_EXPERIMENT_NAME": "ours"}
    project.run(*TRAIN, "-m", "train.lr=0.1,1", "tracking.run_name=first", "tracking.tags={team:risk}", env=env)
    (sweep,) = project.runs("sweep")
    assert (sweep.info.run_name, project.client.get_experiment(sweep.info.experiment_id).name) == ("first", "ours")
    expected = {"team": "risk", "mlflow.source.git.commit": commit, "mlflow.source.git.dirty": "false"}
    assert all(expected.items() <= run.data.tags.items() for run in project.runs())
    assert {child.info.run_name for child in project.children(sweep)} == {"lr=0.1", "lr=1"}

    for chosen in (env, {"MLFLOW_EXPERIMENT_ID": sweep.info.experiment_id, "MLFLOW_EXPERIMENT_NAME": "older"}):
        assert sweep.info.run_id in project.run("runs", env=chosen).stdout
    assert "'other' has no runs" in project.run("runs", "tracking.experiment=other", env=env).stdout
    assert "no experiment 77" in project.refuses("runs", env={"MLFLOW_EXPERIMENT_ID": "77"})
    of_another_store = {"MLFLOW_EXPERIMENT_ID": sweep.info.experiment_id, "MLFLOW_TRACKING_URI": "sqlite:///other.db"}
    shown = project.run("runs", f"tracking.uri={project.uri}", env=of_another_store).stdout
    assert "'deltasweep' has no runs" in shown
    project.run("rerun", f"run={sweep.info.run_id}")
    assert [run.info.experiment_id for run in project.runs("sweep")] == [sweep.info.experiment_id] * 2
    assert "kept for deltasweep" in project.refuses(*TRAIN, "tracking.tags={data_hash:mine}")


@pytest.mark.soak
def test_a_run_that_is_handed_over_is_filled_and_the_next_nests_under_it(project):
    client = project.client
    given = client.create_run("0", tags={"mlflow.source.name": "their project"}, run_name="nightly").info.run_id
    client.log_param(given, "train.lr", "0.30")
    env = {"MLFLOW_RUN_ID": given, "MLFLOW_EXPERIMENT_ID": "0"}
    assert json.loads(project.run(*TRAIN, "--json", env=env).stdout)["run_id"] == given
    run = client.get_run(given)
    assert (run.info.run_name, run.info.status, run.data.params["train.lr"]) == ("nightly", "FINISHED", "0.30")
    assert run.data.tags["mlflow.source.name"] == "their project" and "cv_log_loss" in run.data.metrics

    second = json.loads(project.run(*TRAIN, "train.lr=1", "--json", env=env).stdout)["run_id"]
    assert client.get_run(second).data.tags[PARENT] == given and client.get_run(given).data.metrics == run.data.metrics
    assert [each["run_id"] for each in json.loads(project.run("runs", "--json", env=env).stdout)] == [second, given]
    scores = json.loads(project.run("compare", f"a={given}", f"b={second}", "--json").stdout)["metrics"]
    assert scores["a_log_loss"] != scores["b_log_loss"]  # each by its own predictions, and not its parent's


SCRIPT = """
import deltasweep
def train(**more):
    return deltasweep.train(preset="plain", settings={"train.epochs": 5, "split.folds": 2} | more)
import mlflow
mlflow.set_experiment("theirs")
with mlflow.start_run(run_name="outer"):
    nested = train()
    assert deltasweep.load().files() == nested.model.files()
    assert deltasweep.runs().run_id.tolist() == [nested.run_id]
    mlflow.log_metric("still_open", 1)
train(**{"tracking.run_name": "after"})
"""


@pytest.mark.soak
def test_under_a_users_own_calls_and_mlflows_default_store(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment(), check=True)
    project = Project(tmp_path, f"sqlite:///{tmp_path}/mlflow.db")
    after, nested, outer = project.runs()
    assert {project.client.get_experiment(run.info.experiment_id).name for run in (after, nested)} == {"theirs"}
    assert nested.data.tags[PARENT] == outer.info.run_id and PARENT not in after.data.tags
    assert (outer.data.metrics, outer.data.params, after.info.run_name) == ({"still_open": 1}, {}, "after")


@pytest.mark.soak
def test_mlflow_run_leaves_no_empty_run(project):
    entry = {"parameters": {"seed": {"type": "int", "default": 3}}, "command": f"deltasweep {' '.join(TRAIN)}"}
    entry["command"] += " seed={seed}"
    (project.folder / "MLproject").write_text(json.dumps({"entry_points": {"main": entry}}))
    command = [BIN / "mlflow", "run", os.curdir, "--env-manager", "local", "--experiment-name", "nightly"]
    subprocess.run(command, cwd=project.folder, env=environment(MLFLOW_TRACKING_URI=project.uri), check=True)
    (run,) = project.runs()
    assert (run.info.status, run.data.tags["mlflow.source.type"]) == ("FINISHED", "PROJECT")
    assert run.info.run_name.startswith("heart: target") and run.data.params["seed"] == "3"
    assert "cv_log_loss" in run.data.metrics and project.artifact(run, "model/model.json").exists()
    assert run.info.run_id in project.run("runs", "tracking.experiment=nightly").stdout
