"""When a new model takes an alias."""

import json

import pandas as pd
import pytest
from sklearn.metrics import log_loss
from support import patients

import deltasweep
from deltasweep import Notice, UserError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

TRAIN = ["train", "data.path=t.csv", "split.folds=2", "train.epochs=40", "tracking.curve_points=2", "model=neuron"]
WEAK = "data.drop=[age]"


@pytest.fixture
def train(project):
    patients(400).to_csv(project.folder / "t.csv", index=False)

    def train(*arguments):
        """The exit code, the document, and the version that has the alias afterwards."""
        finished = project.finish(*TRAIN, "tracking.register=ward@prod", "--json", *arguments)
        assert finished.returncode in (0, 3), finished.stderr
        document = json.loads(finished.stdout)
        assert document["promotion"]["reason"] in finished.stderr
        return finished.returncode, document, project.client.get_registered_model("ward").aliases["prod"]

    return train


def test_the_alias_moves_only_as_only_if_allows(project, train):
    assert train("tracking.only_if=better", WEAK)[::2] == (0, 1)  # there is no holder
    assert train("tracking.only_if=better")[::2] == (0, 2)
    assert train("tracking.only_if=better")[::2] == (3, 2)  # the same model again
    assert train("tracking.only_if=not_worse")[::2] == (0, 4)

    new = patients(300, seed=1)
    new.to_csv(project.folder / "new.csv", index=False)
    code, document, version = train("tracking.only_if=not_worse", WEAK, "split.test_path=new.csv")
    assert (code, version, document["model_uri"]) == (3, 4, "models:/ward/5")
    run = project.client.get_run(document["run_id"])
    tags, metrics = run.data.tags, run.data.metrics
    assert (run.info.status, tags["promotion"], tags["promotion_holder"]) == ("FINISHED", "stayed", "models:/ward/4")
    assert "is worse beyond noise" in tags["promotion_reason"] and "stays with" in tags["mlflow.note.content"]
    tested = pd.read_csv(project.artifact(run, "predictions.csv")).query("split == 'test'")
    new = new.iloc[tested.row - 1]
    for side, number in (("a", 5), ("b", 4)):
        risks = project.pyfunc(f"models:/ward/{number}").predict(new).probability_yes
        assert metrics[f"promotion_{side}_log_loss"] == pytest.approx(log_loss(new.target, risks))
    assert metrics["promotion_rows"] == len(new) > 250


def test_a_broken_model_takes_no_alias_and_without_fair_rows_it_stays(project, train):
    assert train("train.refit=all")[::2] == (0, 1)
    code, document, version = train("train.lr=10", "train.epochs=1", "model=mlp")
    assert (code, version) == (3, 1) and "worse than guessing" in document["verdict"][0]

    settings = {"tracking.register": "ward@prod", "tracking.only_if": "not_worse", "split.folds": 2, "train.epochs": 40}
    with project.entered(), pytest.warns(Notice, match="no rows that are fair to both"):
        result = deltasweep.train(patients(400), settings=settings)
    assert not result.promotion.moved and project.client.get_registered_model("ward").aliases == {"prod": 1}


def test_only_if_needs_an_alias():
    with pytest.raises(UserError, match="register=NAME@alias"):
        deltasweep.train(settings={"tracking.register": "ward", "tracking.only_if": "better"})
