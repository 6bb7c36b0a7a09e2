"""`deltasweep runs`: searching, and deleting."""

import json
from unittest.mock import patch

import pytest
from mlflow.entities import ViewType
from support import BIN, Project, background, free_port

import deltasweep
from deltasweep.data.reading.table import HEART

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

TRAIN = ["train", "train.epochs=20", "split.folds=2"]


def run_id(project, *words):
    return json.loads(project.run(*words, "--json").stdout)["run_id"]


def everything(project):
    """The ids of all runs and models, whether they are marked as deleted or not, and all files."""
    client = project.client
    ids = [each.experiment_id for each in client.search_experiments()]
    runs = {run.info.run_id for run in client.search_runs(ids, run_view_type=ViewType.ALL)}
    files = {path for path in (project.database.parent / "artifacts").rglob("*") if path.name != "models"}
    return runs, {model.model_id for model in client.search_logged_models(ids)}, files


@pytest.fixture(scope="module")
def used(new_project):
    project = new_project()
    with patch("deltasweep.report.page.make_report", return_value={}):
        project.poor = run_id(project, *TRAIN, "train.lr=0.0001", "tracking.tags={team:'risk, EU'}")
        project.sweep = run_id(project, *TRAIN, "-m", "train.lr=0.5,1", "tracking.register=heart")
    return project


def test_a_filter_and_an_order_are_taken_as_typed(used):
    def listed(*words):
        return [run["run_id"] for run in json.loads(used.run("runs", *words, "--json").stdout)]

    assert listed("where=metrics.cv_roc_auc > 0.8") == listed("where='metrics.cv_roc_auc > 0.8'") == [used.sweep]
    assert listed("where=tags.team = 'risk, EU' and params.train.lr LIKE '0.0%'") == [used.poor]
    assert listed("where=tags.team != '${oc.env:HOME}\\' and tags.failure IS NULL") == [used.poor]
    assert listed("sort=metrics.cv_log_loss DESC") == [used.poor, used.sweep]
    assert listed("sort=params.split.folds, metrics.`cv_log_loss`", "limit=1") == [used.sweep]
    assert "has no runs that match" in used.run("runs", "where=metrics.cv_roc_auc > 1").stdout
    with used.entered():
        assert deltasweep.runs("metrics.cv_roc_auc < 0.8", ["start_time"]).run_id.tolist() == [used.poor]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("where=metrics.cv_rocauc > 0.8", "has metrics.cv_rocauc. Did you mean metrics.cv_roc_auc? Only the main"),
        ("sort=params.nothing DESC", "No run of this experiment has params.nothing."),
        ("where=cv_roc_auc > 0.8", "MLflow cannot read"),
        ("where=tags.team = 'a' or tags.team = 'b'", "MLflow cannot read"),
        ("where=params.train.lr > '1'", "MLflow cannot read"),
        ("sort=metrics.cv_roc_auc downwards", "MLflow cannot read"),
        ("confirm=true", "Name the runs"),
        ("delete=1234e567", "has no run 1234e567"),
    ],
)
def test_what_cannot_be_answered_is_refused(used, word, message):
    assert message in used.refuses("runs", word)


def test_what_is_pointed_to_stays_and_so_do_the_runs_named_with_it(used):
    def refusal(*ids):
        return used.refuses("runs", f"delete={','.join(ids)}", "confirm=true")

    client, before = used.client, everything(used)
    child, poor = used.runs("configuration")[0], client.get_run(used.poor)
    assert f"models:/heart/1 points to {used.sweep}" in refusal(used.poor, used.sweep)
    assert "is part of the sweep" in refusal(child.info.run_id)
    client.delete_model_version("heart", "1")
    model = client.get_logged_model(poor.data.tags["model_id"])
    for source in (f"{child.info.artifact_uri}/model", model.artifact_location, f"models:/{model.model_id}"):
        version = client.create_model_version("heart", source).version
        assert f"models:/heart/{version} points to" in refusal(used.poor, used.sweep)
        client.delete_model_version("heart", version)
    client.update_run(used.poor, "RUNNING")
    assert "is still running" in refusal(used.poor)
    client.set_terminated(used.poor)
    client.set_logged_model_tags(model.model_id, {"deltasweep.registry": "elsewhere.db"})
    assert "was registered in elsewhere.db" in refusal(used.poor)
    client.delete_logged_model_tag(model.model_id, "deltasweep.registry")
    assert everything(used) == before


@pytest.mark.soak
def test_deleting_lists_first_and_then_leaves_nothing(project):
    kept = run_id(project, *TRAIN)
    before = everything(project)
    sweep = run_id(project, *TRAIN, "-m", "train.lr=0.5,1")
    later = run_id(project, *TRAIN, f"model.start=runs:/{sweep}/model")
    scored = run_id(project, "evaluate", f"input='{HEART}'", f"model=runs:/{kept}/model", "tracking.run_name=weekly")
    assert project.client.get_run(scored).info.run_name == "weekly"
    whole = everything(project)

    assert f"{later} started from the model of {sweep}" in project.refuses("runs", f"delete={sweep}", "confirm=true")
    shown = project.run("runs", f"delete=[{sweep},{later}]").stdout
    assert sweep in shown and "2 runs, 2 configurations, 2 logged models and their files for good" in shown
    with project.entered(), pytest.warns(deltasweep.Notice, match="add confirm=True"):
        assert deltasweep.runs(delete=[later, scored]).kind.tolist() == ["run", "evaluation"]
    assert everything(project) == whole

    gone = json.loads(project.run("runs", f"delete={sweep},{later},{scored}", "confirm=true", "--json").stdout)
    assert (gone["deleted"], gone["left"]) == (True, []) and everything(project) == before
    assert not any(sweep in name for name in project.client.get_experiment("1").tags)
    assert kept in project.run("predict", f"input='{HEART}'", "output=out.csv").stdout


@pytest.mark.soak
def test_a_server_removes_the_files_and_says_what_it_keeps(project):
    port, files = free_port(), project.folder / "served"
    server = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    server += ["--backend-store-uri", project.uri, "--artifacts-destination", files]
    served = Project(project.folder, f"http://127.0.0.1:{port}")
    uri = f"tracking.uri={served.uri}"
    with background(server, port, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=project.folder):
        first = run_id(served, *TRAIN, uri, "-m", "train.lr=0.5,1", "tracking.register=heart")
        assert "1 of 2" in served.run(*TRAIN, uri, "-m", "train.lr=1,2", "tracking.resume=last").stdout
        second = json.loads(served.run("runs", uri, "where=metrics.cv_roc_auc > 0.5", "--json").stdout)[0]["run_id"]
        assert "MLflow cannot read" in served.refuses("runs", uri, "where=params.seed > '1'")
        assert "models:/heart/1 points to" in served.refuses("runs", uri, f"delete={first}", "confirm=true")
        served.client.delete_registered_model("heart")
        shown = served.run("runs", uri, f"delete={first},{second}", "confirm=true").stdout
        assert "The server keeps their params, metrics and tags, until" in shown
        assert not served.runs() and not served.client.search_logged_models(["1"])
    assert not [path for path in files.rglob("*") if path.is_file()]
