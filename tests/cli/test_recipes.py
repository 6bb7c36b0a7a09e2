"""Every command of docs/recipes.md, on small tables that look like the ones it names."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support import ROOT, patients, train

pytestmark = pytest.mark.soak

SECTIONS = dict(re.findall(r"(?ms)^## ([^\n]+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/recipes.md").read_text()))
HOSPITALS = ["Cleveland", "Hungary", "Switzerland", "VA Long Beach"]
FOLLOWED = ["From a raw table to a served model"]  # test_docs.py follows it, from a wheel
ONLY_PRINTED = {
    "Rare positives": "was chosen for recall:0.8",
    "A number, and whether more rows would help": "More rows",
    "Odds ratios": "odds ratio",
}


def follows(*titles):
    """Gives the test each recipe's title."""
    FOLLOWED.extend(titles)
    return pytest.mark.parametrize("title", titles)


def commands(title):
    lines = re.findall(r"(?m)^deltasweep (.*)$", SECTIONS[title].replace("\\\n", ""))
    return [shlex.split(line) for line in lines]


def run(project, title):
    """What the last command gives as JSON, and all that they print."""
    printed = ""
    for command in commands(title):
        finished = project.run(*command, *([] if command[0] == "predict" else ["--json"]))
        printed += finished.stderr
    assert "could not be made" not in printed
    return json.loads(finished.stdout), printed


@pytest.fixture(autouse=True)
def tables(project):
    random, table = np.random.default_rng(0), patients(200)
    heart = table.drop(columns="target").assign(
        dataset=np.repeat(HOSPITALS, 50),
        sex=random.choice(["Male", "Female"], 200),
        chol=random.integers(150, 350, 200) * (random.random(200) > 0.2),
        num=(table.target == "yes") * random.integers(1, 5, 200),
    )
    files = {
        "heart_disease_uci_920": heart,
        "patients": table,
        "other_hospital": patients(80, seed=1),
        "screening": table.assign(target=(table.target == "yes") & (table.age > 72)),
        "costs": table.assign(cost=np.exp(table.age / 20 + random.normal(size=200) / 3)),
        "survey": table.assign(sampling_weight=random.integers(1, 9, 200)),
    }
    for name, content in files.items():
        content.to_csv(project.folder / f"{name}.csv", index=False)


def test_every_recipe_has_a_test():
    assert sorted(FOLLOWED) == sorted(SECTIONS)


@follows(*ONLY_PRINTED)
def test_a_recipe_prints_what_it_promises(project, title):
    assert ONLY_PRINTED[title] in run(project, title)[1]


@follows("External validation by hospital")
def test_one_command_validates_by_hospital(project, title):
    document, printed = run(project, title)
    by_group = pd.DataFrame(document["tables"]["by_group"]).query("metric == 'calibration_slope'")
    assert by_group.level.tolist() == HOSPITALS and (by_group.low < by_group.high).all()
    assert {row["column"] for row in document["tables"]["subgroups"]} == {"sex", "age"}
    assert "dataset: Hungary" in printed and "sex: Female" in printed


@follows("A second file as the test set")
def test_the_stored_model_of_a_refit_knows_both_files(project, title):
    document, _ = run(project, title)
    assert document["data"]["test"]["rows"] == 80
    again = json.loads(project.run("evaluate", "input=other_hospital.csv", "--json").stdout)["metrics"]
    assert again["overlap_rows"] == 80
    assert "test_log_loss" not in again and again["train_log_loss"] < document["metrics"]["test_log_loss"]


@follows("Weighted rows")
def test_weights_count_in_the_scores(project, no_report, title):
    document, _ = run(project, title)
    rows = pd.read_csv(project.artifact(project.runs()[0], "predictions.csv")).query("split == 'test'")
    expected = np.average(rows.label == rows.prediction, weights=rows.weight)
    assert document["metrics"]["test_accuracy"] == pytest.approx(expected)


@follows("Explaining and checking a model on new rows")
def test_new_rows_are_explained_and_checked(project, no_report, title):
    document, _ = run(project, title)
    assert {row["level"] for row in document["tables"]["subgroups"]} == {"north", "south", "east"}
    rows = pd.read_csv(project.folder / "explained.csv")
    total = rows.average_prediction + rows.filter(like="contribution").sum(axis=1)
    assert total.tolist() == pytest.approx(rows.probability_yes.tolist())
    assert rows.reason_1.mode()[0] == "age"


@follows("Why the start must be random")
def test_a_start_of_zeros_learns_nothing(project, no_report, title):
    document, _ = run(project, title)
    scores = {row["model.init"]: row["cv_accuracy"] for row in document["leaderboard"]}
    assert scores["zeros"] == pytest.approx(document["metrics"]["baseline_majority_cv_accuracy"])
    assert scores["random"] > 0.75


def test_a_launcher_and_a_resumed_sweep_refit_alike(project, no_report):
    sweep = ["train", "-m", "data.path=patients.csv", "train.lr=0.1,1", "train.epochs=20", "train.patience=5"]
    sweep += ["train.refit=all", "evaluate.learning_curve=true", "--json"]
    first = json.loads(project.run(*sweep, "hydra/launcher=basic").stdout)
    second = project.run(*sweep, "tracking.resume=last")
    assert "2 of 2 configurations are already trained" in second.stderr
    assert json.loads(second.stdout)["verdict"] == first["verdict"]
    settings = {"train.lr": 1, "train.epochs": int(first["metrics"]["epoch"]), "split.test_size": 0}
    expected = train(patients(200), settings).model.predict(patients(9))
    served = project.pyfunc(first["model_uri"]).predict(patients(9))
    pd.testing.assert_frame_equal(served[list(expected)], expected, atol=1e-5)
