"""Boosted trees and the linear model as members of a blend."""

import numpy as np
import pandas as pd
import pytest
from arrays import shapes_unchecked
from exported import assert_same, onnx_predictions
from random_models import save
from sklearn.metrics import log_loss
from support import reviews, train

from deltasweep.baselines import boosting
from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.blend import prior_weights
from deltasweep.config.library import jobs_of
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.model import Model

pytestmark = [pytest.mark.studies, pytest.mark.filterwarnings("ignore::deltasweep.Notice")]

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"z": RANDOM.normal(size=240), "a": RANDOM.normal(size=240), "ward": list("nnnnsse") * 34 + ["n"] * 2}
)
ROWS["ward"] = ROWS.ward.map({"n": "north", "s": "south", "e": "eastern"})
SCORE = 3 * (ROWS.z.abs() > 0.7) + 2.5 * ROWS.a + RANDOM.normal(0, 0.5, 240)  # a step for trees, and a line
TABLE = ROWS.assign(target=(SCORE > 1.5).astype(int))
BLEND = {"evaluate.blend": True, "evaluate.blend_baselines": True, "evaluate.baselines": ["boosting"]}


@shapes_unchecked()
def blended(table=TABLE, **keys):
    settings = BLEND | {"evaluate.blend_prior": 100, "split.folds": 3, "train.epochs": 2}
    return train(table, settings | {key.replace("__", "."): keys[key] for key in keys}, sweep={"train.lr": [0.1, 0.3]})


@pytest.fixture(scope="module")
def result():
    return blended()


def test_the_delivered_model_is_the_one_that_was_scored_and_described(result, tmp_path):
    winner, model = result.winners[0], Model.load(save(result.model, tmp_path))
    rows = result.predictions.query("split == 'train'")
    predicted = model.predict(TABLE).probability_1[rows.index]
    assert result.metrics["train_log_loss"] == pytest.approx(log_loss(rows.label, predicted), rel=1e-5)
    share = sum(part.weight for part in model.parts if part.predictor in model.trees)
    assert 0.4 < share < 1 and f"boosted trees ({share:.0%})" in result.verdict
    assert result.metrics["test_log_loss"] < 0.7 * winner.trials[0].outcome.metrics["cv_log_loss"]
    assert set(result.tables["importance"].column[:2]) == {"a", "z"}
    explained = result.model.explain(ROWS[:2])
    total = explained.filter(regex="contribution|average").sum(axis=1)
    np.testing.assert_allclose(total, explained.probability_1)


def test_the_networks_alone_are_what_the_switch_delivers(result):
    alone = blended(evaluate__blend_baselines=False)
    assert not alone.model.trees and all(len(networks.layers) == 2 for networks in alone.model.networks)
    assert f"The networks alone, with cv_log_loss {alone.metrics['cv_log_loss']:.3f}, are" in result.verdict
    assert "networks alone" not in alone.verdict
    assert alone.metrics["baseline_boosting_cv_log_loss"] == result.metrics["baseline_boosting_cv_log_loss"]


def test_each_fold_is_fitted_once_and_neither_threads_nor_the_order_of_columns_matter(result, monkeypatch):
    fitted, fit = [], BaselineFits.fit
    monkeypatch.setattr(BaselineFits, "fit", lambda fits, fold, *rest: fit(fits, fold, *rest) or fitted.append(fold))
    other = blended(TABLE[["ward", "target", "a", "z"]], threads=1)
    assert sorted(fitted) == [1, 2, 3]
    pd.testing.assert_frame_equal(other.model.predict(ROWS), result.model.predict(ROWS), atol=1e-6)


def test_the_baselines_name_no_category_under_the_min_count():
    assert b"eastern" not in b"".join(blended(encode__min_count=40).model.files().values())


def test_the_time_limit_ends_the_trees_and_the_verdict_says_so():
    result = blended(train__time_limit=1e-9)
    assert "unfinished boosted trees" in result.verdict
    assert all(len(trees.inputs) == 1 for trees in result.model.trees)


def test_trees_that_fail_are_left_out_with_the_cause(monkeypatch):
    monkeypatch.setattr(boosting, "parameters", lambda *_: {"no_such_key": 1})
    result = blended()
    assert "Boosted trees failed, and are left out" in result.verdict and "no_such_key" in result.verdict
    assert not result.model.trees and "baseline_boosting_cv_log_loss" not in result.metrics


def test_the_prior_leaves_out_only_what_is_far_behind_beyond_chance():
    best = np.random.default_rng(0).exponential(size=300)
    by_chance = best + 300 * (np.arange(300) == 0)
    shares = prior_weights(np.array([best, 1.1 * best, 2 * best, by_chance]), np.ones(300))
    assert shares * 3 == pytest.approx([1, 1, 0, 1])


@pytest.mark.parametrize(
    ("typed", "joins"),
    [
        ("experiment=tuned", True),
        ("experiment=tuned model.cost=poisson", True),
        ("experiment=plain", False),
        ("experiment=tuned model=tuned/smooth,tuned/deep", False),
        ("experiment=tuned model.hidden=[8]", False),
        ("experiment=tuned model.hidden=[8] evaluate.blend_baselines=true", True),
    ],
)
def test_a_network_that_the_user_chose_is_not_blended_with_them(typed, joins):
    assert {job.settings.evaluate.blend_baselines for job in jobs_of(typed.split()).listed} == {joins}


@pytest.mark.soak
def test_a_split_by_time_refits_the_trees_on_the_latest_rows():
    table = ROWS.assign(day=np.arange(240), target=SCORE + 20 * (np.arange(240) >= 210))
    refitted, scored = (blended(table, split__time="day", train__refit=refit).model for refit in ("auto", "none"))
    assert len(scored.trees) == 1 and len(refitted.trees) == 3
    assert sum(part.weight for part in refitted.parts) == pytest.approx(1)
    latest = table[210:]
    assert refitted.predict(latest).prediction.mean() > scored.predict(latest).prediction.mean() + 1


@pytest.mark.soak
def test_row_and_class_weights_shift_the_trees_and_calibration_undoes_the_latter():
    def mean(result):
        assert result.model.trees
        return result.model.predict(ROWS).probability_1.mean()

    heavy = {"train__class_weight": {0: 1, 1: 8}}
    by_row, by_class = (
        mean(blended(TABLE.assign(w=1 + 7 * TABLE.target), data__weight="w", data__keep=["w"])),
        mean(blended(**heavy)),
    )
    calibrated = mean(blended(**heavy, evaluate__calibrate=True))
    assert min(by_row, by_class) > TABLE.target.mean() + 0.04 and calibrated == pytest.approx(
        TABLE.target.mean(), abs=0.03
    )


@pytest.mark.soak
@pytest.mark.parametrize("task", ["classes", "log", "follow-up"])
def test_every_kind_of_column_and_task_goes_to_onnx(task):
    random = np.random.default_rng(1)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, 240), "D")
    answers = [";".join(random.choice(["bus", "car", "bike", "foot"], 2, replace=False)) for _ in range(240)]
    rows = ROWS.assign(review=reviews(240).review, seen=days.strftime("%Y-%m-%d"), goes_by=answers)
    rows = rows.assign(a=rows.a.mask(rows.index % 20 == 0))
    targets, keys = {
        "classes": ({"target": pd.qcut(SCORE, 3, labels=list("pqr"))}, {}),
        "log": ({"target": np.exp(SCORE / 2)}, {"data__transform": "log"}),
        "follow-up": (
            {"target": 99 * random.exponential(np.exp(-SCORE)), "died": random.random(240) < 0.8},
            {"data__event": "died"},
        ),
    }[task]
    model = blended(rows.assign(**targets), split__time="none", evaluate__blend_prior=1000, **keys).model
    assert model.trees and {column.kind for column in model.schema.columns} == {
        "number",
        "category",
        "date",
        "text",
        "answers",
    }
    typed = rows.assign(seen=(days - pd.Timestamp(0)).total_seconds(), review=rows.review.str.lower().str.strip("."))
    assert_same(onnx_predictions(to_onnx(model), typed), model.predict(rows))
