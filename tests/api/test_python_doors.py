"""The API in a plain script and in a Jupyter kernel, and the scripts in pipelines/."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT, environment, patients

pytestmark = pytest.mark.slow

SCRIPT = """
import os, sys
import matplotlib, torch
import deltasweep
train = deltasweep.train

def state():
    return dict(os.environ), os.getcwd(), torch.get_num_threads(), matplotlib.get_backend(auto_select=False)

before = state()
untracked = train(settings={"train.epochs": 10}, track=False)
assert "mlflow" not in sys.modules and os.listdir() == ["mlruns"] and state() == before

import mlflow, sqlalchemy
mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
listeners = lambda: list(sqlalchemy.create_engine("sqlite://").pool.dispatch.connect.parent_listeners)
with mlflow.start_run() as mine:
    before = state(), mlflow.get_tracking_uri(), listeners()
    tracked = train(settings={"train.epochs": 10})
    assert before == (state(), mlflow.get_tracking_uri(), listeners())
    assert mlflow.active_run() is mine and not mlflow.get_run(mine.info.run_id).data.metrics
assert mlflow.get_run(tracked.run_id).data.metrics["cv_log_loss"] == tracked.metrics["cv_log_loss"]
assert tracked.metrics == untracked.metrics
"""


@pytest.mark.soak
def test_a_script_without_a_main_guard_keeps_its_process_and_its_own_run(project, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    finished = subprocess.run(command, cwd=project.folder, env=environment(), capture_output=True, text=True)
    assert (finished.returncode, finished.stdout) == (0, ""), finished.stderr


@pytest.mark.soak
def test_a_notebook_trains_shows_the_report_and_loads_the_model(project):
    from jupyter_client.manager import KernelManager

    patients().to_csv(project.folder / "t.csv", index=False)
    manager = KernelManager(ip="127.0.0.1")
    manager.start_kernel(cwd=str(project.folder), env=environment())
    client = manager.client()

    def cell(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=200)
        assert reply["content"]["status"] == "ok", reply["content"]
        return next(message["content"]["data"] for message in messages if message["msg_type"] == "execute_result")

    try:
        client.start_channels()
        client.wait_for_ready(100)
        code = "import deltasweep, pandas\nframe = pandas.read_csv('t.csv')\n"
        shown = cell(code + "r = deltasweep.train(frame, preset='plain')\nr")
        assert shown["text/html"].startswith("<iframe") and "&lt;svg" in shown["text/html"]
        assert "cross-validation" in shown["text/plain"]
        assert cell("deltasweep.load().predict(frame).equals(r.model.predict(frame))")["text/plain"] == "True"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.soak
def test_the_pipeline_scripts_and_a_report_that_fails(project):
    table = patients()
    table.to_csv(project.folder / "t.csv", index=False)

    def script(name, *arguments, **env):
        command = [sys.executable, ROOT / f"pipelines/{name}.py", *arguments]
        return subprocess.Popen(
            command,
            cwd=project.folder,
            env=environment(**env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    training = script("train", "data.path=t.csv", MPLBACKEND="nosuch")
    training.stdout.readline()
    training.stdout.close()  # as head -1 does
    assert "The report could not be made" in training.stderr.read() and training.wait() == 0
    (run,) = project.runs()
    assert run.info.status == "FINISHED" and "test_accuracy" in run.data.metrics

    assert script("predict", "input=t.csv", "output=out.csv").wait() == 0
    accuracy = (pd.read_csv(project.folder / "out.csv").prediction == table.target).mean()
    document = json.loads(script("evaluate", "input=t.csv", "--json").communicate()[0])
    assert document["metrics"]["test_accuracy"] == run.data.metrics["test_accuracy"]  # the other rows trained it
    assert accuracy > 0.7
