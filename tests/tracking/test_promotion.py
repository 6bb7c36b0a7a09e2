"""When a new model takes an alias."""

import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from scipy import stats
from sklearn.metrics import log_loss
from support import patients

from deltasweep import Notice, UserError
from deltasweep.metrics.comparison import StoredScore, unpaired_p_value
from deltasweep.tracking.calls import Holder, StoredModel
from deltasweep.tracking.promotion import _decide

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


@pytest.mark.soak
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
    (stayed,) = (each for each in document["findings"] if each["code"] == "alias_stayed")
    assert stayed["values"]["cause"] == "worse" and "alias_stayed" in tags["findings"].split()
    tested = pd.read_csv(project.artifact(run, "predictions.csv")).query("split == 'test'")
    new = new.iloc[tested.row - 1]
    for side, number in (("a", 5), ("b", 4)):
        risks = project.pyfunc(f"models:/ward/{number}").predict(new).probability_yes
        assert metrics[f"promotion_{side}_log_loss"] == pytest.approx(log_loss(new.target, risks))
    assert metrics["promotion_rows"] == len(new) > 250
    rise = metrics["promotion_a_log_loss"] - metrics["promotion_b_log_loss"]
    assert metrics["promotion_difference_log_loss"] == pytest.approx(rise) and rise > 0
    assert f"a difference of +{rise:.3f} (95% interval: +" in tags["promotion_reason"]
    assert json.loads(project.artifact(run, "promotion.json").read_text()) == document["promotion"]["metrics"]

    def news(number):
        description = project.client.get_model_version("ward", number).description
        return re.findall(r"\*\*(.+) on [\d-]+:\*\* .*?because (.+?)\.", description)

    better = "the new model is better beyond noise"
    assert news(1) == [("Lost the alias prod to version 2", better), ("Got the alias prod", "no version had it")]
    assert news(4) == [("Got the alias prod", "the new model is not worse beyond noise")]
    assert news(5) == [("Did not get the alias prod", "the new model is worse beyond noise")]


def test_by_default_a_weaker_model_or_another_target_takes_no_alias_unless_forced(project, train):
    table = patients(400)
    table.drop(columns="age").to_csv(project.folder / "weak.csv", index=False)  # which the holder cannot read
    assert train("split.folds=5")[::2] == (0, 1)
    code, document, version = train("data.path=weak.csv", "split.folds=5")
    assert (code, version) == (3, 1) and "their stored scores count too" in document["promotion"]["reason"]
    assert train("data.target=ward")[::2] == (3, 1)
    assert train("data.target=ward", "tracking.only_if=always")[::2] == (0, 4)


def test_from_python_an_alias_that_stays_gives_a_notice(project):
    settings = {"tracking.register": "ward@prod", "split.folds": 2, "train.epochs": 10, "tracking.only_if": None}
    with project.entered():
        assert support.train(patients(), settings, track=True).promotion.moved
        with pytest.warns(Notice, match="(?s)predicts 'target' .* set tracking.only_if=always"):
            result = support.train(patients(), target="ward", settings=settings, track=True)
    assert not result.promotion.moved and project.client.get_registered_model("ward").aliases == {"prod": 1}
    assert (result.findings[-1].code, result.findings[-1].fix) == ("alias_stayed", {"tracking.only_if": "always"})


trained = partial(support.train, train__epochs=40)


def decided(new, old, only_if="not_worse"):
    stored = StoredModel("old", old.model, old.model.training_rows, old.metrics, facts=old.model.facts)
    return _decide(new.winners[0], Holder("old", stored), "m@prod", only_if)


@pytest.fixture(scope="module")
def heart():
    """Two sound models of the heart table. The second has trained on every row."""
    return trained(), trained(train__refit="all")


USUAL = [{}, {"seed": 1}, {"split__seed": 1}, {"split__test_size": 0}, {"split__folds": 0, "split__seed": 2}]


@pytest.mark.parametrize("settings", [*USUAL, {"sweep": {"train.lr": [0.2, 0.3]}, "evaluate__blend": True}])
def test_an_equal_model_takes_the_alias(heart, settings):
    new = trained(**settings)
    assert [decided(new, old).moved for old in heart] == [True, True]
    assert not decided(new, heart[1], "better").moved


@pytest.mark.parametrize("settings", USUAL)
def test_a_dead_network_does_not_take_the_alias_from_a_sound_one(heart, settings):
    dead = trained(model__activation="relu", train__optimizer="adam", train__lr=3, **settings)
    assert "dead units" in dead.verdict or not dead.winners[0].out_of_fold  # a diagnosis needs the baselines
    assert [decided(dead, old).moved for old in heart] == [False, False]
    assert decided(heart[0], dead).moved and decided(dead, heart[0], "always").moved


def test_without_rows_or_scores_to_judge_by_the_alias_stays(heart):
    found = decided(trained(split__folds=0, split__test_size=0), heart[0])
    assert not found.moved and "no stored scores" in found.reason


def test_another_task_or_other_classes_never_move_an_alias():
    table, quick = patients().assign(days=range(1, 121), left=[0, 1, 1] * 40), {"train__epochs": 1, "split__folds": 0}
    table["came"] = table.index % 2 / 2
    pairs = {
        "(regression), and the new one 'days' (survival)": [("days", {}), ("days", {"data__event": "left"})],
        "predicts 'target'": [("days", {"data__event": each}) for each in ("target", "left")],
        "entering at came": [("days", {"data__event": "left", "data__entry": each}) for each in ("none", "came")],
        "the classes east, north, south": [("ward", {}), ("ward", {"data__positive": ["north"]})],
        "the label 'north'": [("ward", {"data__positive": [each]}) for each in ("north", "south")],
    }
    for reason, pair in pairs.items():
        old, new = (trained(table, target=target, **quick, **settings) for target, settings in pair)
        found = decided(new, old)
        assert not found.moved and reason in found.reason


def test_the_test_of_stored_scores_is_students():
    a, b = np.random.default_rng(0).normal(size=(2, 5))
    scores = [StoredScore("cv", each.mean(), stats.sem(each), 4) for each in (a, b)]
    assert unpaired_p_value(*scores) == pytest.approx(stats.ttest_ind(a, b).pvalue)


def test_only_if_needs_an_alias():
    with pytest.raises(UserError, match="register=NAME@alias"):
        support.train(settings={"tracking.register": "ward", "tracking.only_if": "better"}, track=True)
