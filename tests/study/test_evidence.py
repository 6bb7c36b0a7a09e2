"""Subgroups, groups left out in turn, a second file, the refit and the learning curve."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from sklearn import metrics as sk
from support import patients

import deltasweep
from deltasweep.errors import UserError
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.study.retraining import refit as train_on_all_rows

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
SITES = np.repeat(["Aden", "Bern", "Cork", "Doha"], [80, 60, 54, 6])
TABLE = patients(200).assign(site=SITES)


train = partial(support.train, train__epochs=25, train__lr=1, model__hidden=[3])


def auc(rows):
    return sk.roc_auc_score(rows.label, rows.probability_yes)


def test_each_group_is_left_out_in_turn_and_scored_with_an_interval():
    result = train(TABLE, {"split.leave_out": "site"})
    rows = result.predictions
    assert rows.groupby("fold").group.unique().map(list).tolist() == [["Aden"], ["Bern"], ["Cork"], ["Doha"]]
    found = result.tables["by_group"].query("metric == 'roc_auc'").set_index("level")
    assert found.rows.to_dict() == {"Aden": 80, "Bern": 60, "Cork": 54, "Doha": 6}
    for site in ("Aden", "Bern", "Cork"):
        assert found.value[site] == pytest.approx(auc(rows[site == SITES]))
        assert found.low[site] < found.value[site] < found.high[site]
    assert np.isnan(found.value["Doha"]) and found.note["Doha"].startswith("too small")
    assert "site: Bern" in result.verdict and "Chance could explain that" in result.verdict


def test_a_group_that_works_the_other_way_round_is_named():
    turned = TABLE.target.where(SITES != "Cork", TABLE.target.map({"yes": "no", "no": "yes"}))
    verdict = train(TABLE.assign(target=turned), {"split.leave_out": "site"}).verdict
    assert "(Cork) to" in verdict and "more than chance explains" in verdict


def test_a_row_that_two_groups_share_is_scored_in_neither():
    table = pd.concat([TABLE, TABLE[:1].assign(site="Bern")], ignore_index=True)
    folds = train(table, {"split.leave_out": "site"}).predictions.fold
    assert folds.index[folds.isna()].tolist() == [0, 200]
    assert folds.nunique() == 4


def test_a_held_out_group_gets_intervals_and_a_number_gets_its_band():
    result = train(TABLE, {"split.group": "site", "split.test_groups": ["Aden"]}, target="age")
    assert result.metrics["test_rmse_low"] < result.metrics["test_rmse"] < result.metrics["test_rmse_high"]
    assert 0.75 < result.metrics["test_coverage"] <= 1
    assert "about more rows from the same groups" in result.verdict


def test_subgroups_need_not_be_features_and_count_each_row_once():
    table = TABLE.assign(note=["Left", " left", "right", None] * 50, score=np.arange(200))
    settings = {"data.drop": ["note", "score"], "split.test_size": 0, "split.repeats": 2}
    result = train(table, settings | {"evaluate.by": ["NOTE", "score"]})
    found = result.tables["subgroups"].query("metric == 'roc_auc'").set_index("level")
    quartiles = dict.fromkeys(["0 to 49", "50 to 99", "100 to 149", "150 to 199"], 50)
    assert found.rows.to_dict() == {"Left": 100, "right": 50, "(missing)": 50, **quartiles}
    assert found.value["right"] == pytest.approx(auc(result.predictions.loc[table.note == "right"]))

    again = deltasweep.evaluate(result.model, table, settings={"evaluate.by": "ward"})
    north = again.tables["subgroups"].query("metric == 'roc_auc' and level == 'north'")
    assert north.value.item() == pytest.approx(auc(again.predictions[table.ward == "north"]))
    assert "ward: north" in again.verdict


def test_a_second_file_is_only_tested_on(tmp_path):
    other = patients(60, seed=1).assign(site="Essen", ward=["west", "north"] * 30, extra=1)
    other = pd.concat([other, TABLE[:1]], ignore_index=True).iloc[:, ::-1].rename(columns=str.upper)
    other.to_csv(tmp_path / "other.csv", index=False)
    frame = TABLE.set_axis(TABLE.index + 1000)
    result = train(frame, {"split.test_path": tmp_path / "other.csv", "evaluate.by": "ward"})

    alone = train(frame, {"split.test_size": 0})
    assert result.model.files() == alone.model.files()
    assert result.metrics["cv_log_loss"] == alone.metrics["cv_log_loss"]
    expected = alone.model.predict(other[:60]).probability_yes
    assert result.metrics["test_roc_auc"] == pytest.approx(sk.roc_auc_score(other.TARGET[:60], expected))
    assert result.predictions.index.equals(frame.index)
    assert result.test_file_predictions.split.tolist() == ["test"] * 60 + ["unused"]
    assert result.tables["subgroups"].level.unique().tolist() == ["(other)", "north"]  # training had no west
    assert "In other.csv: 'ward' has unseen categories" in result.verdict

    other[1:].to_csv(tmp_path / "other.csv", index=False)
    changed = train(frame, {"split.test_path": tmp_path / "other.csv"})
    assert changed.winners[0].data.dataset.digest != result.winners[0].data.dataset.digest


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"evaluate.by": "sight"}, "evaluate.by names 'sight'"),
        ({"split.leave_out": "site", "split.folds": 3}, "split.folds does not apply"),
        ({"split.leave_out": "site", "split.test_groups": ["Aden", "Bern", "Cork"]}, "needs from 2"),
        ({"evaluate.learning_curve": True, "split.folds": 0}, "scored on the folds"),
        ({"split.test_path": "nowhere.csv"}, "Set split.test_path"),
        ({"split.test_path": "short.csv"}, "short.csv.*lacks: 'age'"),
    ],
)
def test_what_cannot_work_is_refused(settings, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.drop(columns="age").to_csv("short.csv", index=False)
    with pytest.raises(UserError, match=message):
        train(TABLE, settings)


def test_the_refit_is_the_model_of_all_rows_with_the_chosen_epoch_and_the_same_rule():
    settings = {"train.patience": 3, "train.lr": 9, "evaluate.threshold": "f1", "evaluate.calibrate": True}
    scored, refit = train(TABLE, settings), train(TABLE, settings=settings | {"train.refit": "all"})
    assert refit.metrics == scored.metrics and refit.metrics["epoch"] < 25
    assert refit.model.rule == scored.model.rule
    everything = {"train.lr": 9, "train.epochs": scored.metrics["epoch"], "split.test_size": 0, "split.folds": 0}
    for ours, theirs in zip(
        refit.model.parts[0].networks.layers, train(TABLE, everything).model.parts[0].networks.layers, strict=True
    ):
        assert ours[0] == pytest.approx(theirs[0])
    assert deltasweep.evaluate(refit.model, TABLE).metrics["overlap_rows"] == 200
    assert "trained on 160 rows" in refit.verdict and "on all 200" in refit.verdict


def test_the_refit_of_a_blend_of_bags_keeps_the_weights():
    bag = {"train.bag": True, "split.folds": 3, "train.refit": "none"}
    result = train(TABLE, bag | {"evaluate.blend": True, "evaluate.blend_prior": 99}, sweep={"train.lr": [1, 2]})
    (winner,) = result.winners
    (blend,) = winner.ranking.blends
    winner.candidate = blend  # as if the blend had won
    assert train_on_all_rows(winner, ThreadExecutor()).code == "refitted"
    parts = winner.model.parts
    assert [part.weight for part in parts] == [part.weight for part in blend.outcome.model.parts]

    alone = train(TABLE, bag | {"split.test_size": 0, **blend.lead.swept})
    for ours, theirs in zip(parts[:3], alone.model.parts, strict=True):
        assert ours.networks.layers[0][0] == pytest.approx(theirs.networks.layers[0][0], abs=1e-5)


@pytest.mark.parametrize(("rows", "columns", "answer"), [(2500, 1, "unlikely to help"), (100, 25, "probably help")])
def test_the_learning_curve_says_whether_more_rows_would_help(rows, columns, answer):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    table["target"] = table.sum(axis=1) + random.normal(size=rows)
    (winner,) = train(table, {"evaluate.learning_curve": True, "model.hidden": [], "train.lr": 0.2}).winners
    curve = winner.learning_curve
    assert curve.rows.tolist() == pytest.approx([rows * 0.64 * share for share in (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)])
    assert curve.validation.iloc[-1] == winner.metrics["cv_rmse"]
    assert curve.train.iloc[-1] == pytest.approx(winner.metrics["train_rmse"])
    assert answer in " ".join(winner.sentences.all())
