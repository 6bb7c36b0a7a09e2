"""`inspect` shows what training would read, and loads nothing that training needs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import Project, environment, patients, train

import deltasweep

TABLE = patients().assign(
    age=lambda rows: rows.age.mask(rows.index < 3),
    fee=lambda rows: "$" + rows.weight.astype(str),
    seen=pd.date_range("2023-01-01", periods=120).strftime("%Y-%m-%d"),
    note=[f"bed {n} is free" for n in range(120)],
    patient_id=np.arange(120) * 7,
    site=np.arange(120) // 4,
)
KEYS = {"data.dates": ["seen"], "data.text": ["note"], "data.drop": ["weight"], "split.group": "site"}


@pytest.mark.filterwarnings("ignore::deltasweep.Notice")
def test_it_shows_each_column_and_the_split_that_training_uses():
    found = deltasweep.inspect(TABLE, target="target", settings=KEYS)
    wards = ", ".join(f"{ward!r} ({rows})" for ward, rows in TABLE.ward.value_counts().items())
    assert found.columns.to_numpy().tolist() == [
        ["age", "number", 3, f"{TABLE.age.min():g} to {TABLE.age.max():g}, median {TABLE.age.median():g}"],
        ["ward", "category", 0, f"3 levels: {wards}"],
        ["fee", "number", 0, f"{TABLE.weight.min()} to {TABLE.weight.max()}, median {TABLE.weight.median():g}, in $"],
        ["seen", "date", 0, "2023-01-01 to 2023-04-30"],
        ["note", "text", 0, "120 different texts, a median of 4 words"],
    ]
    assert list(found.left_out) == ["weight", "patient_id", "site"]
    assert found.left_out["site"] == "split.group names it" and "it is an identifier" in found.left_out["patient_id"]
    assert found.target["classes"] == TABLE.target.value_counts().to_dict()
    assert repr(found).count("it is an identifier") == 1

    rows = train(TABLE, KEYS | {"train.epochs": 1}).predictions
    assert found.split["test"]["classes"] == rows[rows.split == "test"].label.value_counts().to_dict()
    assert [fold["held_out"] for fold in found.split["folds"]] == rows[rows.split == "train"].groupby(
        "fold"
    ).size().tolist()


@pytest.mark.parametrize(
    ("settings", "task", "begins"),
    [({}, "regression", "Regression: 'weight'"), ({"data.event": "target"}, "survival", "Time to an event: 'weight'")],
)
def test_each_task_describes_its_target(settings, task, begins):
    found = deltasweep.inspect(patients(), "weight", settings=settings | {"split.test_size": 0, "split.folds": 0})
    document = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (document["task"], document["range"]["maximum"], found.left_out) == (task, TABLE.weight.max(), {})
    assert document["split"]["test"] == {"rows": 0} and repr(found).split("\n")[1].startswith(begins)


@pytest.mark.slow
def test_the_command_shows_the_columns_of_a_table_that_cannot_be_split(tmp_path):
    TABLE.assign(target=["rare", *TABLE.target[1:]]).to_csv(tmp_path / "t.csv", index=False)
    finished = Project(tmp_path).finish("inspect", "data.path=t.csv")
    assert finished.returncode == 1 and "3 levels" in finished.stdout and "'rare' has 1 row" in finished.stderr


@pytest.mark.slow
def test_a_sweep_gives_a_document_for_each_different_split(tmp_path):
    shown = Project(tmp_path).run("inspect", "-m", "split.folds=2,3", "train.lr=0.1,0.3", "--json").stdout
    assert [len(document["split"]["folds"]) for document in json.loads(shown)] == [2, 3]


SCRIPT = """
import sys, deltasweep, deltasweep.cli
assert deltasweep.inspect("t.csv", preset="tuned").columns.kind.tolist()[4] == "date"
assert deltasweep.cli.run(["inspect", "experiment=tuned", "data.path=t.csv", "split.test_path=t2.csv", "--json"]) == 0
assert not {"torch", "mlflow", "sqlalchemy", "matplotlib"} & set(sys.modules), set(sys.modules)
"""


@pytest.mark.slow
def test_it_needs_neither_pytorch_nor_mlflow_and_writes_nothing(tmp_path):
    TABLE[:100].to_csv(tmp_path / "t.csv", index=False)
    TABLE[100:].to_csv(tmp_path / "t2.csv", index=False)
    document = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment()))
    assert (document["split"]["train"]["rows"], document["split"]["test"]["rows"]) == (100, 20)
    assert document["columns"][2]["levels"] == TABLE.ward[:100].value_counts().to_dict()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.csv", "t2.csv"]
