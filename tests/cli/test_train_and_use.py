"""One run on a new store, and everything that can be done with its model."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import yaml
from exported import assert_same
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from support import BIN, ROOT, Project, background, environment, free_port, patients

from deltasweep.data.reading.table import HEART
from deltasweep.errors import UserError
from deltasweep.portable.model import Model

pytestmark = pytest.mark.slow

PATIENTS = pd.read_csv(HEART)
FORMAT_1 = ROOT / "tests/model_format_1"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ü 100% (new)"))
    project.uri = project.uri.replace("%", "%25")
    project.result = project.run("train", "tracking.register=heart@best", process=True)
    (project.first,) = project.runs()
    return project


def test_the_terminal_shows_a_table_the_verdict_and_the_link(trained):
    out = trained.result.stdout
    assert trained.result.stderr == ""
    assert f"http://127.0.0.1:5000/#/experiments/1/runs/{trained.first.info.run_id}" in out
    assert f"{trained.first.data.metrics['cv_accuracy']:.3f}" in out and "ahead of logistic regression" in out
    assert Path(out.partition("Report:")[2].splitlines()[0].strip()).exists()


def test_the_run_holds_everything(trained):
    run, client = trained.first, trained.client
    assert run.info.status == "FINISHED"
    assert (run.data.params["train.lr"], run.data.params["model.hidden"]) == ("0.3", "[16]")
    for part in ("cv", "test"):
        assert {f"{part}_{name}" for name in ("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1")} <= set(
            run.data.metrics
        )
    assert 0 < run.data.metrics["gradient_error"] < 1e-6
    assert run.data.tags["code_version"] and run.data.tags["data_hash"] == run.inputs.dataset_inputs[0].dataset.digest
    curves = pd.read_csv(trained.artifact(run, "curves.csv"))
    for name in ("train_cost", "val_cost"):
        points = {point.step: point.value for point in client.get_metric_history(run.info.run_id, name)}
        assert (len(points), min(points), max(points), len(curves)) == (100, 0, 300, 301)
        assert list(points.values()) == pytest.approx(curves[name][list(points)].tolist())
    assert yaml.safe_load(trained.artifact(run, "config.yaml").read_text())["train"]["epochs"] == 300
    assert json.loads(trained.artifact(run, "data.json").read_text())["classes"] == {"0": 164, "1": 139}
    assert {"cost_curves.png", "confusion_matrix.png", "roc.png"} <= {
        p.name for p in trained.artifact(run, "figures").iterdir()
    }
    kinds = {path.suffix for path in trained.artifact(run, "model").rglob("*.*") if "__pycache__" not in path.parts}
    assert kinds == {".json", ".npy", ".safetensors", ".py", ".txt", ".yaml"}


def test_the_pyfunc_gives_the_probabilities_that_the_run_was_scored_on(trained):
    train, test = train_test_split(PATIENTS, test_size=0.2, stratify=PATIENTS.target, random_state=0)
    logged = json.loads(trained.artifact(trained.first, "metrics.json").read_text())
    for uri in (trained.first, "models:/heart@best"):
        for part, rows in (("train", train), ("test", test)):
            predicted = trained.pyfunc(uri).predict(rows)
            assert list(predicted) == ["prediction", "probability_0", "probability_1", "warning"]
            assert log_loss(rows.target, predicted.probability_1) == pytest.approx(logged[f"{part}_log_loss"], rel=1e-5)
            assert accuracy_score(rows.target, predicted.prediction) == pytest.approx(logged[f"{part}_accuracy"])


def test_predict_keeps_rows_and_columns_and_warns_of_new_categories(trained):
    rows = PATIENTS.drop(columns="target").iloc[::-1, ::-1].assign(note="=1+1", code="007", change="-5")
    rows["restecg"] = rows.restecg.replace("st-t abnormality", "normal")  # a rare level is marked too
    rows.loc[[1, 2], "cp"] = "unheard of"
    rows.loc[3, "chol"] = 233_000
    rows.insert(len(rows.columns), "change", "twice", allow_duplicates=True)
    rows.rename(columns=str.upper).to_csv(trained.folder / "new.csv", index=False, sep=";")
    result = trained.run("predict", "input=new.csv", "output=out.csv")
    written = pd.read_csv(trained.folder / "out.csv", dtype={"CODE": str})
    served = trained.pyfunc(trained.first).predict(rows)
    assert served.pop("warning").tolist() == written.warning.fillna("").tolist()
    assert written.pop("warning").dropna().index.tolist() == [299, 300, 301]
    assert list(written)[:-4] == [name.upper() for name in rows][:-1] and written.AGE.tolist() == rows.age.tolist()
    assert (written.NOTE[0], written.CODE[0], written.CHANGE[0]) == ("'=1+1", "007", -5)
    np.testing.assert_allclose(written.iloc[:, -3:], served)
    assert "unseen categories in 2 rows" in result.stderr
    assert "'chol' is far from its training values" in result.stderr and result.stderr.count("Warning") == 2


def test_a_failed_predict_names_the_column_and_spares_the_output(trained):
    PATIENTS.drop(columns="chol").to_csv(trained.folder / "short.csv", index=False)
    (trained.folder / "kept.csv").write_text("precious")
    command = "predict", "input=short.csv", "output=kept.csv", "model=models:/heart@best", "overwrite=true"
    assert "'chol'" in trained.refuses(*command)
    assert (trained.folder / "kept.csv").read_text() == "precious"


def test_evaluate_logs_against_the_model(trained):
    rows = PATIENTS[:100]
    rows.assign(target=rows.target * (1 + rows.age % 4)).to_excel(trained.folder / "later.xlsx", index=False)
    trained.run("evaluate", "input=later.xlsx", "model=models:/heart@best", "data.positive=[1,2,3,4]")
    (run,) = trained.runs("evaluation")
    _, held_out = train_test_split(PATIENTS, test_size=0.2, stratify=PATIENTS.target, random_state=0)
    new = held_out[held_out.index < len(rows)]
    expected = roc_auc_score(new.target, trained.pyfunc(trained.first).predict(new).probability_1)
    assert run.data.metrics["test_roc_auc_low"] < run.data.metrics["test_roc_auc"] == pytest.approx(expected)
    assert run.data.tags["model_run_id"] == trained.first.info.run_id
    on_model = trained.client.get_logged_model(trained.first.data.tags["model_id"]).metrics
    assert any(metric.key == "test_roc_auc" and metric.dataset_name == "later.xlsx" for metric in on_model)


@pytest.mark.soak
def test_a_served_model_takes_whole_numbers_floats_and_gaps(trained):
    port, model = free_port(), trained.pyfunc(trained.first)
    serve = [
        BIN / "mlflow",
        "models",
        "serve",
        "-m",
        "models:/heart@best",
        "--env-manager=local",
        "-h",
        "127.0.0.1",
        "-p",
        port,
    ]
    row = PATIENTS.drop(columns="target").iloc[0].to_dict()
    rows = [row, row | {"age": 63.0}, row | {"age": None}, row | {"thal": None}, row | {"chol": -999}]
    expected = model.predict(pd.DataFrame(rows))
    assert expected.warning.tolist() == [""] * 4 + ["code read as missing: chol"]
    rows[0] = row | {"fbs": "Y", "exang": 0}  # for yes and no
    assert expected.probability_1[0] == expected.probability_1[1] != expected.probability_1[2]

    def ask(**request):
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", **request, timeout=30)
        assert answer.ok, answer.text
        return pd.DataFrame(answer.json()["predictions"])

    with background(serve, port, env={"MLFLOW_TRACKING_URI": trained.uri}, cwd=trained.folder):
        assert_same(ask(json={"dataframe_records": rows}), expected)
        assert_same(ask(json={"instances": rows}), expected)
        assert_same(pd.concat([ask(json={"dataframe_records": [one]}) for one in rows]), expected)
        assert_same(ask(data=pd.DataFrame(rows).to_csv(index=False), headers={"Content-Type": "text/csv"}), expected)


def test_the_model_loads_without_this_project(trained):
    folder = trained.artifact(trained.first, "model")
    code = (
        "import sys; sys.modules.update(deltasweep=None, torch=None, hydra=None); import mlflow, pandas;"
        "print(mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.argv[2])).probability_1.sum())"
    )
    total = subprocess.check_output([sys.executable, "-c", code, folder, HEART], cwd=trained.folder)
    assert float(total) == pytest.approx(Model.load(folder).predict(PATIENTS).probability_1.sum())
    listed = [line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()]
    assert listed == ["mlflow", "numpy", "pandas", "safetensors"]


def test_a_file_without_a_header_goes_through_train_and_predict(project):
    table = patients().assign(target=lambda table: np.where(table.target == "yes", table.age % 3 + 1, 0))
    table.to_csv(project.folder / "a (1).data", index=False, header=False, sep=" ")
    table.drop(columns="target").to_csv(project.folder / "new.data", index=False, header=False)
    settings = [
        "data.path='a (1).data'",
        "data.columns=[age,'Größe',ward,num]",
        "data.target=num",
        "data.positive=[1,2,3]",
    ]
    assert "positive class: 1 (num is 1, 2, 3; not 0)" in project.run("train", *settings, "hydra.job.chdir=true").stdout
    folder = project.artifact(project.runs()[0], "model")
    script = [sys.executable, ROOT / "pipelines/predict.py", "input=new.data", "output=out.parquet", f"model={folder}"]
    subprocess.run(script, cwd=project.folder, env=environment(), check=True)
    written = pd.read_parquet(project.folder / "out.parquet")
    assert list(written)[:4] == ["age", "Größe", "ward", "prediction"]
    assert accuracy_score(table.target > 0, written.prediction) > 0.7


def test_check_gradients_prints_each_layer(tmp_path):
    lines = Project(tmp_path).run("check-gradients", "experiment=deep").stdout.splitlines()
    errors = [float(cell) for line in lines[-6:-2] for cell in line.split()[-2:]]
    assert len(errors) == 8 and max(errors) < 1e-6 and lines[-1].startswith("Passed")
    assert not list(tmp_path.iterdir())


def test_a_model_of_format_1_still_predicts_what_it_did():
    expected = pd.read_csv(FORMAT_1 / "expected.csv")
    pd.testing.assert_frame_equal(Model.load(FORMAT_1).predict(expected), expected.iloc[:, -3:])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.safetensors", lambda content: content[:-8], "truncated"),
        ("model.json", lambda content: content[:200], "truncated"),
        (
            "model.json",
            lambda content: content.replace(b'"format_version": 1', b'"format_version": 9'),
            "format 9.*Upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_model_gets_a_message(tmp_path, name, change, message):
    folder = shutil.copytree(FORMAT_1, tmp_path / "model")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        Model.load(folder)
