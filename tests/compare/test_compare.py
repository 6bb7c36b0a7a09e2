"""Two models are paired on rows that neither was trained on, or not at all."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from old_stores import unpack_store_of_format_2
from scipy import stats
from sklearn import metrics as sk
from support import ROOT, Project, patients

import deltasweep
from deltasweep.compare.comparison import pair_on_rows
from deltasweep.compare.models import ComparedModel
from deltasweep.tracking.calls import Holder, StoredModel
from deltasweep.tracking.promotion import _decide, _on_the_test_rows

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
ROWS = patients(500).assign(weight=lambda table: table.weight + np.arange(500) / 1e5)  # no two rows are equal
TABLE, NEW = ROWS[:300], ROWS[300:]
QUICK = {"model.hidden": [], "train.epochs": 40, "train.lr": 1, "split.folds": 2}


train = partial(support.train, **QUICK)


@pytest.fixture(scope="module")
def good():
    return train(TABLE)


@pytest.fixture(scope="module")
def blind():
    return train(TABLE, data__drop=["age"], report__labels={"age": "Years", "target": "Relapse"}, **{"+note": "no age"})


def losses(rows):
    return -np.log(rows.probability_yes.where(rows.label == "yes", rows.probability_no).to_numpy(float))


def test_on_a_table_the_better_model_wins_and_what_differs_is_named(good, blind):
    found = deltasweep.compare(blind.model, good.model, NEW)
    ours, theirs = (each.model.predict(NEW).assign(label=NEW.target) for each in (blind, good))
    expected = stats.ttest_rel(losses(theirs), losses(ours)).confidence_interval()
    assert [found.metrics[f"difference_log_loss_{end}"] for end in ("low", "high")] == pytest.approx(
        list(expected), abs=5e-3
    )
    assert found.metrics["a_roc_auc"] == pytest.approx(sk.roc_auc_score(NEW.target, ours.probability_yes))
    assert (found.winner, found.rows) == ("b", 200) and "model b is better" in found.verdict
    assert "Relapse" in found.title and "column Years" in found.verdict and "trained on the DataFrame" in found.subtitle
    assert found.sentences[-1] == "Next, predict with model b."
    differences = found.tables["differences"].set_index("name")
    assert differences.loc[["data.drop", "note", "column age"], ["a", "b"]].to_numpy().tolist() == [
        ["[age]", "[]"],
        ["'no age'", "not set"],
        ["not used", "number"],
    ]


def test_no_row_that_either_was_trained_on_is_scored(good):
    other = train(TABLE, split__seed=1)
    held_out = (good.predictions.split == "test") & (other.predictions.split == "test")
    found = deltasweep.compare(good.model, other.model, pd.concat([TABLE, NEW[:30]]))
    assert found.rows == held_out.sum() + 30 and f"Left out {(~held_out).sum()} rows" in found.verdict

    none = deltasweep.compare(good.model, other.model, TABLE[~held_out])
    assert none.metrics == {"rows": 0} and "scores" not in none.tables
    assert "no fair rows" in none.verdict and "split.seed" in none.verdict
    assert [(each.code, each.values["cause"]) for each in none.findings] == [("no_paired_rows", "copies")]


def test_without_a_table_the_test_rows_are_paired_or_else_all_held_out_rows(good, blind):
    found = deltasweep.compare(good, blind)
    assert found.rows == 60 and found.metrics["b_log_loss"] == pytest.approx(blind.metrics["test_log_loss"])

    other = train(TABLE, split__seed=1, split__repeats=2)
    found = deltasweep.compare(good, other)
    assert found.rows == 300 and "out-of-fold ones are used" in found.verdict
    assert found.metrics["a_log_loss"] == pytest.approx(losses(good.predictions).mean())
    assert found.metrics["b_log_loss"] == pytest.approx(losses(other.predictions.drop_duplicates("row")).mean())


def test_other_rows_or_another_target_leave_only_the_differences(good):
    for other, table in [(train(NEW), None), (number := train(TABLE, target="weight"), None), (number, NEW)]:
        found = deltasweep.compare(good, other, table)
        assert found.rows == 0 and found.winner is None and len(found.tables["differences"])
    assert "they predict different things" in found.verdict


def test_a_model_whose_training_rows_are_unknown_is_not_scored_on_the_training_table(good):
    bare = replace(good.model, training_rows=None)
    assert deltasweep.compare(bare, good.model, TABLE).rows == 0
    assert "training rows of model a are not known" in deltasweep.compare(bare, good.model, NEW).verdict

    test = good.winners[0].test
    new = ComparedModel("new", good.model, good.model.training_rows)
    assert pair_on_rows(new, ComparedModel("old", bare), test.dataset, test.rows).rows == 0
    assert pair_on_rows(new, replace(new, name="old"), test.dataset, test.rows).rows == 60


@pytest.mark.parametrize(
    ("target", "ours", "theirs"), [("target", ["yes"], ["no"]), ("ward", ["north"], ["south", "east"])]
)
def test_models_with_opposite_positive_classes_are_scored_by_the_first_ones(target, ours, theirs):
    a = train(TABLE, target=target, data__positive=ours, train__epochs=150)
    b = train(TABLE, target=target, data__positive=theirs, train__epochs=150, evaluate__threshold=0.7)
    truth, risks = NEW[target].isin(ours), b.model.predict(NEW).iloc[:, 1]  # of its negative class
    for keys in ({}, {"data.positive": ours}):
        found = deltasweep.compare(a, b, NEW, settings=keys)
        assert found.rows == 200 and [each.code for each in found.findings] == ["opposite_positive"]
        assert found.metrics["b_log_loss"] == pytest.approx(sk.log_loss(truth, risks))
        assert found.metrics["b_recall"] == pytest.approx(sk.recall_score(truth, risks > 0.3))
    stored = deltasweep.compare(a, b)
    assert stored.rows and "compared_before_refit" not in [each.code for each in stored.findings]
    if target == "target":  # merged classes are named 0 and 1 either way, so their splits differ
        assert found.winner is stored.winner is None and stored.rows == 60
        assert stored.metrics["b_log_loss"] == pytest.approx(b.metrics["test_log_loss"])
    holder = Holder("models:/ward/1", StoredModel("models:/ward/1", b.model, b.model.training_rows))
    promotion = _decide(a.winners[0], holder, "ward@prod", "not_worse")
    assert promotion.finding.values["cause"] == ("not_worse" if target == "target" else "other_class")


@pytest.mark.parametrize(
    ("changed", "keeps_its_alias"),
    [
        ({"limit": "age - 10"}, True),
        ({"old": "limit > 45 and ward != 'east'"}, True),
        ({"old": "limit > 55 and ward != 'south'"}, True),
        ({"old": "(55.0 < limit) & (ward!='east')", "twice": "3 * age"}, False),
    ],
)
def test_an_alias_stays_where_the_target_is_derived_by_another_formula(changed, keeps_its_alias):
    formulas = {"limit": "age + 1", "old": "limit > 55 and ward != 'east'", "twice": "2 * age"}
    keys = {"target": "old", "data__keep": ["age", "ward"], "data__drop": ["limit", "twice"], "train__epochs": 50}
    first, second = (train(TABLE, {"data.derive": formulas | each}, **keys) for each in ({}, changed))
    holder = Holder("models:/ward/1", StoredModel("models:/ward/1", first.model, first.model.training_rows))
    promotion = _decide(second.winners[0], holder, "ward@prod", "not_worse")
    assert promotion.moved != keeps_its_alias
    assert ("derives by another formula" in promotion.reason) == keeps_its_alias


def test_numbers_and_times_to_an_event_are_compared_too():
    def timed(table):
        random = np.random.default_rng(0)
        days = random.exponential(np.exp(3 - table.age / 15))
        return table.assign(target=days, died=random.random(len(table)) < 0.8)

    table, new = timed(TABLE), timed(NEW)
    a, b = (train(table, data__drop=drop, train__lr=0.3) for drop in (["died"], ["died", "age"]))
    found = deltasweep.compare(a, b, new)
    assert found.metrics["a_rmse"] == pytest.approx(
        sk.root_mean_squared_error(new.target, a.model.predict(new).prediction)
    )

    a = train(table, data__event="died", evaluate__horizons=[0.5])
    b = train(table, data__event="died", evaluate__horizons=[0.3, 1], data__drop=["age"], split__seed=1)
    assert deltasweep.compare(a, b, new).winner == deltasweep.compare(a, b).winner == "a"


@pytest.mark.soak
def test_the_command_compares_old_and_new_runs_sweeps_and_folders(tmp_path, no_report):
    project = Project(tmp_path)
    unpack_store_of_format_2(tmp_path)
    project.run("relocate")
    project.run("train", "data.path=patients.csv", "train.epochs=30", "split.folds=2")
    new, sweep = project.runs("run")[0], project.runs("sweep")[0]
    loser = next(run for run in project.children(sweep) if run.info.run_name == "lr=0.1")

    def compared(a, *more):
        return json.loads(project.run("compare", f"a={a}", f"b={new.info.run_id}", *more, "--json").stdout)

    found = compared(sweep.info.run_id)
    assert found["metrics"]["a_log_loss"] == pytest.approx(sweep.data.metrics["test_log_loss"])
    assert found["metrics"]["b_log_loss"] == pytest.approx(new.data.metrics["test_log_loss"])
    assert {"encode.bins", "version"} <= {row["name"] for row in found["tables"]["differences"]}
    assert compared(loser.info.run_id)["metrics"]["rows"] == 96
    assert compared("models:/classes@best", "input=patients.csv")["metrics"]["rows"] == 24
    assert "no held-out predictions" in compared(ROOT / "tests/model_format_1")["verdict"][0]
    assert "no training run" in project.refuses("compare", f"a={'a' * 32}", f"b={new.info.run_id}")
    assert "a= and b=" in project.refuses("compare", f"a={new.info.run_id}")


def test_a_model_of_the_time_to_an_event_faces_the_holder_on_a_test_file(tmp_path):
    rows = ROWS.assign(days=np.random.default_rng(0).exponential(100, len(ROWS)))
    rows[300:].to_csv(tmp_path / "new.csv", index=False)
    result = train(rows[:300], target="days", data__event="target", split__test_path=str(tmp_path / "new.csv"))
    (winner,) = result.winners
    found = _on_the_test_rows(winner, winner.test, ComparedModel("holder", result.model, winner.training_rows))
    assert found.rows == 200
    assert found.metrics["a_log_loss"] == pytest.approx(result.metrics["test_log_loss"])
