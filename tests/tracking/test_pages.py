"""What MLflow's pages show of a run, a model and its versions."""

import json
import re
import shutil
from collections import Counter

import pandas as pd
import pytest
from support import Project, calling, patients

from deltasweep.tracking.background import Reader
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import bulk

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

TRAIN = ["train", "data.path=t.csv", "train.epochs=5", "split.folds=2", "tracking.curve_points=3"]


@pytest.fixture(autouse=True)
def table(project):
    patients().to_csv(project.folder / "t.csv", index=False)
    patients(seed=1).to_csv(project.folder / "new.csv", index=False)


@pytest.mark.parametrize("in_bulk", [True, False])
def test_a_run_logs_its_main_metrics_once_and_keeps_all_in_a_file(project, monkeypatch, in_bulk):
    monkeypatch.setattr(bulk, "knows_the_tables", lambda _: in_bulk)
    document = json.loads(project.run(*TRAIN, "tracking.register=ward", "evaluate.metric=cv_brier", "--json").stdout)
    (run,), metrics = project.runs(), document["metrics"]
    logged = {name: value for name, value in run.data.metrics.items() if not name.endswith("_cost")}
    assert logged.items() < metrics.items() and len(logged) < 25 and len(metrics) > 100
    assert logged.keys() > {"cv_brier", "cv_brier_std", "test_brier_low", "baseline_logistic_cv_brier", "test_roc_auc"}
    assert Counter(len(project.curve(run, name)) for name in logged) == {1: len(logged)}
    on_its_page = project.client.get_logged_model(run.data.tags["model_id"]).metrics
    assert {metric.key: metric.value for metric in on_its_page} == logged
    with calling(project) as call:
        assert call(Reader.model, "models:/ward/1").metrics == metrics


def test_a_version_keeps_its_report_when_its_sweep_is_resumed(project, monkeypatch):
    def report(result, **_):
        return {"report.html": result.winners[0].candidate.name.encode()}

    monkeypatch.setattr("deltasweep.report.page.make_report", report)
    project.run(*TRAIN, "-m", "train.lr=0.001,0.01", "tracking.register=ward")
    project.run(*TRAIN, "-m", "train.lr=0.001,0.01,0.5", "tracking.register=ward", "tracking.resume=last")
    for number, winner in (("1", "lr=0.01"), ("2", "lr=0.5")):
        version = project.client.get_model_version("ward", number)
        link = re.search(r"\[Report\]\(\S+/artifacts/(\S+)\?", version.description)[1]
        sweep = project.client.get_run(version.run_id)
        assert [project.artifact(sweep, name).read_text() for name in (link, "report.html")] == [winner] * 2


def test_the_lines_follow_a_store_that_was_moved(project, tmp_path):
    project.run(*TRAIN, "tracking.register=ward")
    moved = Project(shutil.copytree(project.folder, tmp_path / "new home"))
    moved.run("relocate")
    (run,), client = moved.runs(), moved.client
    texts = [
        each.tags["mlflow.note.content"] for each in (run.data, client.get_logged_model(run.data.tags["model_id"]))
    ]
    for text in [*texts, client.get_model_version("ward", "1").description]:
        assert text.count(moved.uri) == 2 and project.uri not in text


@pytest.mark.parametrize("refit", [[], pytest.param(["train.refit=all"], marks=pytest.mark.soak)])
def test_a_childs_evaluation_and_drift_are_on_its_models_page(project, refit):
    project.run(*TRAIN, "-m", "train.lr=0.01,0.5", *refit)
    (sweep,), rows = project.runs("sweep"), pd.read_csv(project.folder / "new.csv")
    for child in project.children(sweep):
        uri = f"runs:/{child.info.run_id}/model"
        for command in ("evaluate", "drift"):
            project.run(command, f"model={uri}", "input=new.csv")
        uses = [project.client.get_run(run.info.run_id) for run in project.runs()[:2]]
        (model_id,) = {each.model_id for run in uses for each in run.inputs.model_inputs}
        assert {"test_roc_auc", "drift_rows"} < {each.key for each in project.client.get_logged_model(model_id).metrics}
        assert (model_id == sweep.data.tags["model_id"]) == ("winner" in child.data.tags and not refit)
        assert project.pyfunc(f"models:/{model_id}").predict(rows).equals(project.pyfunc(uri).predict(rows))


@pytest.mark.parametrize(
    ("uri", "shown", "variable"),
    [
        ("postgresql+psycopg://ann:s3cr@t@db:5432/runs", "postgresql+psycopg://ann@db:5432/runs", "PGPASSWORD"),
        ("https://ann:s3cr@t@host/mlflow", "https://host/mlflow", "MLFLOW_TRACKING_PASSWORD"),
        ("mysql://ann:s3cr@t@db/runs", "mysql://ann:***@db/runs", None),
        ("http://host:5000", "http://host:5000", None),
    ],
)
def test_the_lines_name_the_store_and_the_registry_without_a_password(uri, shown, variable):
    text = Location(uri, 5000).how_to_use("models:/ward/1")
    assert f"set_tracking_uri('{shown}')" in text and text.count(shown) == 2 and "s3cr" not in text
    assert variable in text if variable else "log in" not in text
    text = Location("sqlite:////runs/mlflow.db", 5000, uri).how_to_use("models:/ward/1")
    assert f"set_registry_uri('{shown}')" in text and "MLFLOW_REGISTRY_URI=" in text and "s3cr" not in text
