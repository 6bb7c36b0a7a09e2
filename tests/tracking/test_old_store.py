"""The runs and models that an earlier release stored open whole, and give what they gave then."""

import json

import pandas as pd
import pytest
from old_stores import unpack_store_of_format_2, unpack_store_of_format_3
from support import Project

import deltasweep

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[unpack_store_of_format_2, unpack_store_of_format_3], ids=["2", "3"])
def old(tmp_path_factory, request):
    project = Project(tmp_path_factory.mktemp("old"))
    request.param(project.folder)
    project.run("relocate")
    project.metrics = json.loads((project.folder / "metrics.json").read_text())
    return project


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Drawing it takes most of a run's time."""
    monkeypatch.setattr("deltasweep.report.page.make_report", lambda *_, **__: {})


def test_its_runs_are_listed_with_their_scores(old):
    listed = old.run("runs").stdout
    assert f"{old.metrics['classes']['cv_log_loss']:.4f}" in listed
    assert f"{old.metrics['number']['cv_rmse']:.2f}" in listed


def test_its_models_predict_what_they_did(old):
    for name in old.metrics.keys() & {"classes", "number", "risk"}:
        uri, expected = f"models:/{name}@best", pd.read_csv(old.folder / f"{name}.csv")
        old.run("predict", "input=new.csv", f"model={uri}", f"output={name}_again.csv")
        again = pd.read_csv(old.folder / f"{name}_again.csv")
        pd.testing.assert_frame_equal(again[expected.columns], expected, rtol=1e-9)

        old.run("export", f"model={uri}", f"output={name}/")
        rows, answers = pd.read_csv(old.folder / "new.csv"), expected.filter(regex="^(prediction|probability|risk)")
        for model in (old.pyfunc(uri), deltasweep.load(old.folder / name)):
            pd.testing.assert_frame_equal(model.predict(rows), answers, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::deltasweep.Notice")
def test_its_model_scores_as_it_did_and_knows_its_training_rows(old):
    def evaluated(file):
        return json.loads(old.run("evaluate", f"input={file}", "model=models:/classes@best", "--json").stdout)[
            "metrics"
        ]

    assert evaluated("new.csv")["test_log_loss"] == pytest.approx(old.metrics["evaluation"]["test_log_loss"])
    assert evaluated("patients.csv")["overlap_rows"] == 96  # of 120, with a fifth held out

    old.run("export", "model=models:/classes@best", "output=sent/")
    assert deltasweep.evaluate(old.folder / "sent", old.folder / "patients.csv").metrics["overlap_rows"] == 96


def test_its_model_holds_an_alias_against_another_target_and_yields_it_to_an_equal(old):
    old.client.set_registered_model_alias("classes", "prod", "1")
    train = ["train", "data.path=patients.csv", "split.test_size=0", "tracking.register=classes@prod"]
    assert old.finish(*train, "data.target=age", "data.task=regression").returncode == 3
    assert "their stored scores count too" in old.run(*train, "train.epochs=30").stdout


def test_its_sweep_trains_again_from_the_stored_configs(old):
    sweep = old.runs("sweep")[-1]
    confirm = [] if "drift" in old.metrics else ["confirm=true"]  # format 2 hashed its data in another way
    again = json.loads(old.run("rerun", f"run={sweep.info.run_id}", *confirm, "--json").stdout)
    assert {row["name"] for row in again["leaderboard"]} == {"lr=0.1", "lr=0.5", "blend"}
    score = "baseline_majority_cv_log_loss"  # the folds are the same, though the start weights are not
    assert again["metrics"][score] == pytest.approx(old.metrics["classes"][score])
    params = old.client.get_run(again["run_id"]).data.params
    shaping = {key for key in sweep.data.params if key.startswith(("encode.", "model.", "train.", "split."))}
    assert len(shaping) > 20 and {key for key in shaping if params[key] != sweep.data.params[key]} == set()


def test_its_model_finds_the_drift_that_it_did(old):
    found = json.loads(old.run("drift", "input=new.csv", "model=models:/classes@best", "--json").stdout)["metrics"]
    before = old.metrics.get("drift", {"drift_columns": 0})
    assert {name: found[name] for name in before} == pytest.approx(before)
