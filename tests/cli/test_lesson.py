"""The commands of docs/lesson.md and docs/own_functions.md, and what their runs keep."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from arrays import shapes_unchecked
from support import ROOT

from deltasweep.data.reading.table import HEART

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]


def page(name, project):
    """Its text and its commands. Its first piece of Python is saved as mine.py."""
    text = (ROOT / "docs" / name).read_text()
    (project.folder / "mine.py").write_text(re.search(r"(?s)```python\n(.*?)```", text)[1])
    code = "".join(text.split("```")[1::2])
    return text, [shlex.split(line) for line in re.findall(r"(?m)^deltasweep (.*)$", code)]


@shapes_unchecked()
def trained(project, *command):
    return json.loads(project.run(*command, "--json").stdout)


@pytest.mark.soak
def test_the_lesson(project):
    text, (*steps, own) = page("lesson.md", project)
    neuron, hidden, *poor = (trained(project, *command) for command in steps)
    assert [round(run["metrics"]["cv_log_loss"], 2) for run in (neuron, hidden)] == [0.40, 0.39]
    assert "is poor" not in " ".join(neuron["verdict"] + hidden["verdict"])
    for run, (cause, advice) in zip(poor, re.findall(r"(?m)^(This fit .*:) \.\.\. (.*)$", text), strict=True):
        assert any(sentence.startswith(cause) and sentence.endswith(advice) for sentence in run["verdict"])
    deltas = project.client.get_metric_history(poor[1]["run_id"], "delta/layer_1")
    assert deltas[-1].step == 300 and max(point.value for point in deltas) < 1e-5

    error = project.refuses(*own)
    for line in re.search(r"(?s)```text\n(The gradient check.*?)\n```", text)[1].splitlines():
        assert line.removesuffix(" ...") in error
    file = project.folder / "mine.py"
    file.write_text(re.sub("return .*", re.search("`(return .*?)`", text)[1], file.read_text()))
    assert "Passed" in project.run("check-gradients", *own[1:]).stdout


@pytest.mark.soak
def test_own_functions_are_kept_and_no_code_of_a_store_is_run(project):
    _, (single, sweep) = page("own_functions.md", project)
    file, quick = project.folder / "mine.py", ["train.epochs=20", "split.folds=2"]
    source, first = file.read_text(), trained(project, *single, *quick)
    run = project.client.get_run(first["run_id"])
    copy = project.artifact(run, "functions/model.cost/mine.py")
    assert copy.read_text() == source
    test = pd.read_csv(project.artifact(run, "predictions.csv")).query("split == 'test'")
    gains = np.where(test.label == 1, 70, -30)[test.probability_1 > 0.3]
    assert run.data.metrics["test_profit"] == pytest.approx(gains.sum() / len(test))
    (listed,) = trained(project, "runs")
    assert (listed["metric"], listed["score"]) == ("cv_profit", first["metrics"]["cv_profit"])

    rerun = ["rerun", f"run={first['run_id']}"]
    named = project.refuses(*rerun).partition(" add ")[2].split()
    assert trained(project, *rerun, *named)["metrics"] == first["metrics"]
    swept = trained(project, *sweep, *quick)
    assert "train.optimizer=adam,mine.py:rmsprop" in project.refuses("rerun", f"run={swept['run_id']}")
    file.write_text(f"{source}\n# edited\n")
    resumed = project.run(*sweep, *quick, "tracking.resume=last").stdout
    assert re.search(r"(model\.activation|train\.optimizer)_hash has changed", resumed), resumed
    assert "names has changed" in project.run(*rerun, *named).stdout

    file.unlink()
    assert "There is no file" in project.refuses(*rerun)
    rows = pd.read_csv(HEART).iloc[test.row - 1]
    np.testing.assert_allclose(project.pyfunc(run).predict(rows).probability_1, test.probability_1)


def test_a_run_links_to_where_it_started(project):
    first = trained(project, "train", "model.hidden=[3]", "train.epochs=5", "split.folds=0")
    project.run("export", "output=folder")
    for start in (first["model_uri"], "folder"):
        second = trained(project, "train", f"model.start={start}", "train.epochs=5")
        run = project.client.get_run(second["run_id"])
        assert run.data.tags["start_run_id"] == first["run_id"] and run.data.params["model.hidden"] == "[3]"
        assert re.search(rf"\[Started from\]\(\S+/runs/{first['run_id']}", run.data.tags["mlflow.note.content"])
        assert second["metrics"]["train_log_loss"] < first["metrics"]["train_log_loss"]
