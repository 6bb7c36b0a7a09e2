"""What the store's process does with the records that it is given, on a real store."""

import json
import re
import shlex
import shutil
import socket
import sqlite3
from contextlib import closing
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from mlflow.pyfunc import scoring_server
from mlflow.utils.validation import _validate_logged_model_name, _validate_param
from support import calling, free_port, patients

from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.tracking import location
from deltasweep.tracking.background import Reader, Writer
from deltasweep.tracking.calls import KEY, KIND, Outline, Record
from deltasweep.tracking.store import bulk, entities
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.ui import on_a_free_port

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

SHORT = ["train.epochs=5", "split.folds=2", "tracking.curve_points=5"]


def ask(project, method, *arguments):
    with calling(project) as call:
        return call(method, *arguments)


@pytest.fixture
def sweep(project):
    patients().to_csv(project.folder / "t.csv", index=False)
    return ["train", "-m", "data.path=t.csv", *SHORT, "train.lr=0.1,0.5"]


def test_every_form_of_uri_finds_the_training_rows_and_the_metrics(project, sweep):
    project.run(*sweep, "tracking.register=ward@best")
    (parent,), client = project.runs("sweep"), project.client
    top = parent.info.run_id
    first, second = (child for child in project.children(parent) if "deltasweep.blend" not in child.data.tags)
    folder = project.database.parent / "artifacts" / top / "artifacts"
    for file in project.database.parent.rglob("training_rows.npy"):  # earlier releases kept them with the top run
        file.unlink()
    for file in project.database.parent.rglob("metrics.json"):  # and logged all their metrics
        file.unlink()
    np.save(folder / "training_rows.npy", [1])
    uris = [None, f"runs:/{top}/model", f"models:/{parent.data.tags['model_id']}", f"{parent.info.artifact_uri}/model"]
    for uri in [*uris, "models:/ward@best", "models:/ward/1", "models:/ward/latest"]:
        found = ask(project, Reader.model, uri)
        assert (found.training_rows, found.metrics) == ([1], parent.data.metrics), uri

    client.set_tag(first.info.run_id, "deltasweep.cohort", "a")
    client.set_tag(second.info.run_id, "deltasweep.cohort", "b")
    (folder / "training_rows").mkdir()
    np.save(folder / "training_rows/b.npy", [2])
    for child, rows in ((first, [1]), (second, [2])):
        found = ask(project, Reader.model, f"runs:/{child.info.run_id}/model")
        assert (found.training_rows, found.metrics) == (rows, child.data.metrics)

    with closing(sqlite3.connect(project.database)) as database, database:
        database.execute("UPDATE params SET value = 'a_folder' WHERE key = 'model.start'")
    assert ask(project, Reader.model, None).training_rows is None  # they lack the folder's rows


def test_a_blend_is_no_configuration_and_resuming_deletes_it(project, sweep):
    project.run(*sweep)
    (parent,), client = project.runs("sweep"), project.client
    tags = {"deltasweep.kind": "configuration", "deltasweep.key": "new", "deltasweep.blend": "true"}
    blend = client.create_run(parent.info.experiment_id, tags=tags | {"mlflow.parentRunId": parent.info.run_id})
    client.set_terminated(blend.info.run_id)
    configs = ask(project, Reader.configs, blend.info.run_id)
    assert configs == ask(project, Reader.configs, parent.info.run_id) and len(configs.texts) == 2

    assert "2 of 2" in project.run(*sweep, "tracking.resume=last").stdout
    assert client.get_run(blend.info.run_id).info.lifecycle_stage == "deleted"


@pytest.mark.parametrize("can_forget", [True, False])
@pytest.mark.soak
def test_a_resumed_sweep_shows_its_new_winner_and_a_listed_model_keeps_its_own(project, sweep, monkeypatch, can_forget):
    monkeypatch.setattr(bulk, "knows_the_tables", lambda _: can_forget)
    sweep = [*sweep[:-1], "train.lr=0.001,0.5"]
    project.run(*sweep)
    (before,) = project.runs("sweep")
    first_curve = project.curve(before, "val_cost")
    project.run(*sweep, "tracking.resume=last")
    np.testing.assert_allclose(project.curve(before, "val_cost"), first_curve)

    project.run(*sweep[:-1], "train.lr=0.001,0.5,1", "tracking.resume=last")
    (after,) = project.runs("sweep")
    winner = project.client.get_run(after.data.tags["winner_run_id"])
    assert after.data.metrics == winner.data.metrics and after.data.tags["winner_name"] == "lr=1"
    steps = [step for step, _ in project.curve(after, "val_cost")]
    assert len(steps) == len(set(steps))
    if can_forget:
        assert project.curve(after, "val_cost") == project.curve(winner, "val_cost")
    uris = [f"models:/{run.data.tags['model_id']}" for run in (before, after)]
    found = [ask(project, Reader.model, uri).metrics["cv_log_loss"] for uri in uris]
    assert found == [before.data.metrics["cv_log_loss"], after.data.metrics["cv_log_loss"]] and found[0] > found[1]


def rows_of(project, run_id):
    """All that the database holds of a run, without its id and the clock's readings."""
    found = {}
    with closing(sqlite3.connect(project.database)) as database:
        query = "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.name = 'run_uuid'"
        for (table,) in database.execute(query).fetchall():
            rows = pd.read_sql(f"SELECT * FROM {table} WHERE run_uuid = ?", database, params=[run_id])
            rows = rows.drop(columns=["timestamp", "end_time"], errors="ignore")
            found[table] = sorted(repr(row).replace(run_id, "ID") for row in rows.to_dict("records"))
    return found


def test_children_written_in_bulk_have_the_rows_that_mlflows_client_writes(project, monkeypatch):
    child = Record(
        "lr=ж",
        {KEY: "a", "failure": "It diverged."},
        {"train.lr": "0.1", "a b": ""},
        {"z": 0.5, "a": -1e300, "undefined": float("nan")},
        {"cost": {9: 0.25, 0: 1.0, 4: 2.0}},
        {"config.yaml": b"a: 1", "inner/file": b"2"},
        started=1_700_000_000_000,
        status="FAILED",
    )
    stored = []
    for revisions in (bulk.TESTED_REVISIONS, {"another"}):
        monkeypatch.setattr(bulk, "TESTED_REVISIONS", revisions)
        assert bulk.knows_the_tables(project.database) == (not stored)
        with calling(project) as call:
            top = call(Writer.begin, Record(), [], Outline({}, None, 1)).run_id
            for curve in ({0: 1.0}, {4: 2.0}):  # while it trains
                call(Writer.write_children, [replace(child, metrics={}, curves={"cost": curve}, status="RUNNING")])
                assert len(project.ids("RUNNING")) == 2
            call(Writer.write_children, [replace(child, replaces_metrics=True)])
            run_id = call(Writer.children)["a"]
        rows = rows_of(project, run_id)
        stored.append(rows | {"tags": [row.replace(top, "TOP") for row in rows["tags"]]})
        run = project.client.get_run(run_id)
        assert (run.info.start_time, run.info.status) == (child.started, "FAILED")
        assert run.data.metrics == {"z": 0.5, "a": -1e300, "cost": 0.25}
        assert project.artifact(run, "inner/file").read_bytes() == b"2"
    assert stored[0] == stored[1] and len(stored[0]["metrics"]) == 5


def test_children_that_began_together_keep_their_order_over_many_pages(project, monkeypatch):
    monkeypatch.setattr(entities, "PAGE_SIZE", 2)
    child = Record("child", started=1_700_000_000_000)
    texts = [str(n) for n in range(7)]
    children = [replace(child, tags={KEY: n, "data_hash": "h"}, files={"config.yaml": n.encode()}) for n in texts]
    with calling(project) as call:
        top = call(Writer.begin, Record(tags={KIND: "sweep"}), [], Outline({}, None, 1)).run_id
        call(Writer.write_children, children)
        call(Writer.end, "FINISHED")
        assert call(Reader.configs, top).texts == texts


def test_a_moved_store_is_noticed_on_any_page_of_its_experiments(project, monkeypatch):
    monkeypatch.setattr(entities, "PAGE_SIZE", 2)
    project.client.create_experiment("oldest", tags={"deltasweep.home": "/elsewhere"})
    for n in range(4):
        project.client.create_experiment(f"newer {n}")
    with project.entered(), pytest.raises(UserError, match="moved or copied from /elsewhere"):
        Store(location.Location.of(TrackingSettings()))
    assert "Relocated" in project.run("relocate").stdout


def test_a_value_that_is_cut_is_marked_and_resuming_still_sees_a_change_after_the_cut(project):
    def begin(value):
        with calling(project, resume="last") as call:
            record = Record(tags={KIND: "sweep", "long": value}, params={"data.drop": value})
            begun = call(Writer.begin, record, [], Outline({"data.drop": {value}}, None, 1))
            call(Writer.end, "FINISHED")
        return begun

    first, same, changed = (begin("x" * 7000 + last) for last in "aab")
    assert same.run_id == first.run_id != changed.run_id and changed.obstacle.values["key"] == "data.drop"
    data = project.client.get_run(first.run_id).data
    for stored in (data.params["data.drop"], data.tags["long"]):
        assert len(stored) == 6000 and "xxx... cut from 7001 characters" in stored


@given(st.text(min_size=1) | st.text("./a", min_size=1), st.sampled_from([1, 700]))
def test_any_text_gives_names_that_mlflow_takes(text, times):
    text *= times
    _validate_param(entities.key_name(text), entities.fitted(text))
    _validate_logged_model_name(entities.model_name(text))
    assert entities.key_name(text + "=") != entities.key_name(text + "+")
    assert len(entities.model_name(text)) <= 500


def test_a_listed_model_says_what_it_is_and_where_it_came_from(project, sweep):
    project.run(*sweep, "tracking.register=ward")
    (parent,) = project.runs("sweep")
    listed = project.client.get_logged_model(parent.data.tags["model_id"])
    winner = project.client.get_run(parent.data.tags["winner_run_id"])
    assert listed.name.startswith("t - target") and listed.params == parent.data.params | winner.data.params
    assert {metric.dataset_name for metric in listed.metrics} == {"t.csv"}
    assert json.loads(listed.tags["mlflow.modelVersions"]) == [{"name": "ward", "version": 1}]

    descriptions = {
        f"runs:/{parent.info.run_id}/model": parent.data.tags["mlflow.note.content"],
        f"runs:/{winner.info.run_id}/model": winner.data.tags["mlflow.note.content"],
        f"models:/{listed.model_id}": listed.tags["mlflow.note.content"],
        "models:/ward/1": project.client.get_model_version("ward", "1").description,
    }
    for uri, text in descriptions.items():
        folder = f"by_model/{listed.model_id}/" if uri.startswith("models:") else ""
        assert f"[Report](#/experiments/1/runs/{parent.info.run_id}/artifacts/{folder}report.html?workflowType" in text
        assert "target from 3 columns&#58; age, weight, ward" in text
        assert f"{parent.data.metrics['test_accuracy']:.3f}" in text and f"predict model={uri} input=" in text
    assert descriptions["models:/ward/1"].startswith(f"Test AUC {parent.data.metrics['test_roc_auc']:.3f}\n")
    shutil.copy(project.folder / "t.csv", project.folder / "new.csv")
    project.run(*shlex.split(re.search("deltasweep (predict [^`]*)", listed.tags["mlflow.note.content"])[1]))

    assert project.pyfunc(winner).metadata.run_id == winner.info.run_id
    for uri in (parent, "models:/ward/1"):
        model = project.pyfunc(uri)
        assert (model.metadata.run_id, model.model_id) == (parent.info.run_id, listed.model_id)
        returned = model.predict(model.input_example)
        assert model.metadata.get_output_schema().input_names() == list(returned)
    conda = yaml.safe_load(project.artifact(parent, "model/conda.yaml").read_text())
    assert f"mlflow=={mlflow.__version__}" in conda["dependencies"][-1]["pip"]

    def served(body):
        answer = scoring_server.invocations(body, "application/json", model, model.metadata.get_input_schema())
        return json.loads(answer.response)["predictions"][0]["probability_yes"]

    assert served(project.artifact(parent, "model/serving_input_example.json").read_text()) == pytest.approx(
        returned.probability_yes[0]
    )
    rows = [{"age": age, "weight": 70, "ward": None} for age in (63, 63.0, "63", None)]
    *same, gap = (served(json.dumps({"dataframe_records": [row]})) for row in rows)
    assert len(set(same)) == 1 and 0 < gap < 1


@pytest.mark.parametrize("kind", ["classifier", "regressor"])
def test_mlflows_own_evaluation_scores_the_predictions(project, kind):
    table = patients().rename(columns={"target": "ill"})
    target = "ill" if kind == "classifier" else "weight"
    table.to_csv(project.folder / "t.csv", index=False)
    project.run("train", "data.path=t.csv", f"data.target={target}", *SHORT)
    model = project.pyfunc(project.runs()[0])
    predicted = model.predict(table).prediction
    wrappers = [lambda rows: model.predict(rows), lambda rows: model.predict(rows)["prediction"]]
    for scored in [model, *wrappers] if kind == "classifier" else [model]:
        with project.entered():
            options = {"targets": target, "model_type": kind, "predictions": "prediction"}
            no_shap = {"log_model_explainability": False}  # it fails on pandas' text columns, whatever the model
            metrics = mlflow.models.evaluate(scored, table, evaluator_config=no_shap, **options).metrics
        if kind == "classifier":
            assert metrics["accuracy_score"] == pytest.approx((predicted == table.ill).mean())
        else:
            assert metrics["mean_absolute_error"] == pytest.approx((predicted - table.weight).abs().mean())


def test_the_children_have_a_saved_view_with_the_swept_keys(project):
    with calling(project) as call:
        begun = call(Writer.begin, Record(), [], Outline({}, None, 1))
        call(Writer.write_children, [Record("a child", {KEY: "a"}), Record("diverged", {KEY: "b"}, status="FAILED")])
        call(Writer.save_comparison, "cv_auc", False, ["train.lr"])
    key = begun.run_id
    view = json.loads(project.client.get_experiment(begun.experiment_id).tags[f"mlflow.sharedViewState.{key}"])
    assert view["selectedColumns"] == ["metrics.`cv_auc`", "params.`train.lr`", "tags.`winner`", "tags.`diverged`"]
    assert view["orderByAsc"] is False
    shown = project.client.search_runs([begun.experiment_id], view["searchFilter"])
    assert {run.info.run_name for run in shown} == {"a child", "diverged"} and view["orderByKey"] == "metrics.`cv_auc`"


def test_later_links_follow_the_port_that_the_ui_took_or_was_given(project, monkeypatch):
    def later_link(port):
        return location.Location(project.uri, port).link(location.page_of_runs("1"))

    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        with pytest.raises(UserError, match=f"Port {port} is in use"):
            on_a_free_port(location.Location(project.uri, port))
        monkeypatch.setattr(location, "DEFAULT_PORT", port)
        taken = on_a_free_port(location.Location(project.uri, port)).port
    assert taken > port and later_link(port).startswith(f"http://127.0.0.1:{taken}/")
    assert later_link(80).startswith("http://127.0.0.1:80/")
    chosen = on_a_free_port(location.Location(project.uri, free_port())).port
    assert later_link(port).startswith(f"http://127.0.0.1:{chosen}/")
    assert on_a_free_port(location.Location(project.uri, port)).port == port
    assert f":{port}/" in later_link(port) and "&searchFilter=&orderByKey=attributes.start_time" in later_link(port)


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile", "databricks-uc"])
def test_databricks_is_refused_by_name_before_anything_connects(uri):
    with pytest.raises(UserError, match=f"{uri} is a Databricks workspace"):
        location.Location.of(TrackingSettings(uri=uri))


def test_models_are_registered_where_mlflow_registry_uri_says(project, sweep):
    registry = {"MLFLOW_REGISTRY_URI": f"sqlite:///{project.folder}/registry/models.db"}
    project.run(*sweep, "tracking.register=ward@best", env=registry)
    (parent,) = project.runs("sweep")
    assert not project.client.search_registered_models()
    version = mlflow.MlflowClient(project.uri, *registry.values()).get_model_version_by_alias("ward", "best")
    assert version.run_id == parent.info.run_id

    evaluate = ["evaluate", "input=t.csv", "model=models:/ward/latest"]
    assert "There is no model at" in project.refuses(*evaluate)
    assert "Databricks workspace" in project.refuses(*evaluate, env={"MLFLOW_REGISTRY_URI": "databricks-uc"})
    project.run(*evaluate, env=registry)
    (evaluation,) = project.runs("evaluation")
    assert evaluation.data.tags["model_run_id"] == parent.info.run_id
    inputs = project.client.get_run(evaluation.info.run_id).inputs
    assert [model.model_id for model in inputs.model_inputs] == [parent.data.tags["model_id"]]
