"""`split.time=auto`, and the rows that the model of a split by time learns from."""

import re

import numpy as np
import pandas as pd
import pytest
from simulations.time_order import ORDERED, UNORDERED, share_forward, table
from support import train

import deltasweep
from deltasweep.report.sections import how_to_reproduce

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
WALKS = table("random walks", 200, 1)
QUICK = {"train.epochs": 10, "split.folds": 2}


def findings(frame, settings=()):
    keys = {"split.group": "patient"} if "patient" in frame else {}
    return {each.code: each for each in deltasweep.inspect(frame, "target", settings=keys | dict(settings)).findings}


@pytest.mark.parametrize("kind", ORDERED + UNORDERED)
def test_it_goes_forward_only_where_later_rows_are_harder(kind):
    assert share_forward(kind, 400, 2) == (kind in ORDERED)


@pytest.mark.parametrize("dates", ["auto", [], ["day"]])
@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "%Y%m%d"])
def test_the_date_need_not_be_a_feature(dates, spelling):
    found = findings(WALKS.assign(day=WALKS.day.dt.strftime(spelling)), {"data.dates": dates})
    assert found["split_by_time"].fix == {"split.time": "day"} and found["test_period"].values["rows"] == 40


def test_it_leaves_a_date_of_birth_a_dropped_date_and_a_chosen_split_alone():
    assert "split_by_time" not in findings(WALKS.rename(columns={"day": "Geburtsdatum"}))
    for settings in ({"data.drop": ["day"]}, {"split.time": "none"}, {"split.repeats": 2}):
        assert "test_period" not in findings(WALKS, settings)


def test_a_steady_series_over_decades_is_no_date_of_birth():
    months = pd.date_range("1960-01-01", periods=400, freq="MS")
    assert "split_by_time" in findings(table("random walks", 400, 0).sort_values("day").assign(day=months))


def test_the_latest_rows_are_tested_and_undated_ones_only_teach_the_delivered_model():
    frame = WALKS.assign(day=WALKS.day.mask(WALKS.index < 10))
    result = train(frame, QUICK)
    part = result.predictions.split
    assert list(part.index[part == "unused"]) == list(range(10))
    assert frame.day[part == "test"].min() > frame.day[part == "train"].max()
    assert deltasweep.evaluate(result.model, frame).metrics["overlap_rows"] == 200


def test_where_no_split_by_time_is_possible_it_says_so_and_the_table_still_trains():
    walks = table("wandering level", 600, 0)
    panel = walks.assign(patient=np.arange(600) % 30)
    fix = findings(panel)["no_split_by_time"].fix
    assert findings(panel, fix)["test_period"].values["rows"] == pytest.approx(120, abs=3)
    assert "test_period" not in findings(walks.assign(day=walks.day.dt.to_period("Y").dt.start_time))
    ended = walks.assign(target=(walks.day.rank() < 450) & (walks.x0 > -1))
    assert findings(ended)["no_split_by_time"].values["cause"] == "periods"
    assert "test_roc_auc" in train(ended, QUICK).metrics


@pytest.mark.parametrize("settings", [{}, {"train.bag": True, "split.test_size": 0}])
def test_the_delivered_model_learns_from_the_latest_rows_and_keeps_its_scores(settings):
    refitted, scored = train(WALKS, QUICK | settings), train(WALKS, QUICK | settings | {"train.refit": "none"})
    assert refitted.metrics == scored.metrics
    assert "add train.refit=none" in refitted.verdict and "train.refit" not in scored.verdict
    latest = WALKS.nlargest(40, "day")
    after, before = (
        (each.model.predict(latest).prediction - latest.target).abs().mean() for each in (refitted, scored)
    )
    assert after < before


def test_nothing_is_refitted_without_a_split_by_time_or_with_several_winners():
    shuffled = train(WALKS, QUICK | {"split.time": "none"})
    several = train(WALKS, QUICK, sweep={"seed": [0, 1]})
    assert [each.refit for each in [*shuffled.winners, *several.winners]] == [None] * 3
    (winner,) = shuffled.winners
    assert re.search("split.time=(none|null)", str(how_to_reproduce(winner, winner.jobs, None)[0]))


def test_a_bag_in_time_is_tested_by_its_last_fold_and_delivered_with_every_fold():
    result = train(WALKS, {"train.epochs": 10, "split.folds": 3, "train.bag": True})
    (winner,) = result.winners
    (tested,) = winner.test.model.parts
    assert len(result.model.parts) == 3
    last_training_rows = winner.data.split.train[winner.data.split.training[3]]
    assert tested.target_coding.center == pytest.approx(winner.data.dataset.labels[last_training_rows].mean())


@pytest.mark.parametrize("seed", range(3))
def test_trends_that_run_together_within_a_period_are_no_signal_for_a_model_that_is_behind_guessing(seed):
    result = train(table("random walks", 300, seed), {"train.epochs": 30, "train.refit": "none", "split.time": "day"})
    best = min(value for name, value in result.metrics.items() if name.endswith("cv_rmse") and "mean" not in name)
    if best > result.metrics["baseline_mean_cv_rmse"]:
        assert "no_signal" in {finding.code for finding in result.findings}
    assert result.metrics["test_r2"] < 0.3
