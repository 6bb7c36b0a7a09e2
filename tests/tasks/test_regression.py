"""Predicting a number, through the whole product."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
import torch
from example_tables import stays
from sklearn import metrics as sk
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import patients

from deltasweep import Network, TableRegressor, UserError

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


train = partial(support.train, train__epochs=100)


def test_the_defaults_work_at_any_scale_and_scores_are_in_the_targets_units():
    table = stays()
    results = [train(table.assign(target=table.target * scale)) for scale in (1, 1e-9, 1e6)]
    assert [result.metrics["cv_r2"] for result in results] == pytest.approx([results[0].metrics["cv_r2"]] * 3, abs=1e-4)
    assert results[0].metrics["cv_r2"] > 0.7
    for result in results:
        test = result.predictions.query("split == 'test'")
        theirs = [
            score(test.label, test.prediction)
            for score in (sk.root_mean_squared_error, sk.mean_absolute_error, sk.r2_score)
        ]
        assert [result.metrics[f"test_{name}"] for name in ("rmse", "mae", "r2")] == pytest.approx(theirs, rel=1e-9)
        assert result.metrics["test_coverage"] == pytest.approx(
            test.label.between(test.prediction_low, test.prediction_high).mean()
        )
        assert result.metrics["cv_rmse"] < result.metrics["baseline_mean_cv_rmse"]


def test_one_converged_neuron_is_ridge_regression():
    table = stays().drop(columns="ward")
    result = support.train(table, {"train.l2_lambda": 30, "split.test_size": 0}, preset="single_neuron")
    X = table.drop(columns="target")
    ridge = make_pipeline(StandardScaler(), Ridge(alpha=30)).fit(X, table.target)
    np.testing.assert_allclose(result.model.predict(X).prediction, ridge.predict(X), atol=1e-3 * table.target.std())


def test_intervals_cover_new_rows_also_where_the_noise_is_large():
    result = train(stays(1500), {"data.transform": "log", "evaluate.coverage": 0.8})
    new = stays(6000, seed=1)
    predicted = result.model.predict(new)
    inside = new.target.between(predicted.prediction_low, predicted.prediction_high)
    by_third = inside.groupby(pd.qcut(predicted.prediction, 3), observed=True).mean()
    assert inside.mean() == pytest.approx(0.8, abs=0.03) and by_third.between(0.74, 0.86).all()
    assert "estimates the median" in result.verdict


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("train.class_weight", "balanced"),
        ("evaluate.threshold", "f1"),
        ("evaluate.calibrate", True),
        ("evaluate.metric", "cv_accuracy"),
        ("model.cost", "cross_entropy"),
    ],
)
def test_a_key_for_classes_is_refused(key, value):
    with pytest.raises(UserError, match=f"{key}.* a number"):
        train(stays(), {key: value})


def test_a_key_for_numbers_is_refused():
    with pytest.raises(UserError, match=r"evaluate\.coverage does not apply"):
        train(patients(), {"evaluate.coverage": 0.8})


def test_the_table_regressor_in_scikit_learn():
    table = stays()
    model = TableRegressor(None, {"train.epochs": 100, "split.folds": 2})
    X, y = table.drop(columns="target"), table.target
    assert cross_val_score(model, X, y, cv=2).min() > 0.6
    low, high = model.fit(X, y, sample_weight=1 + table.age % 2).predict_interval(X).T
    assert ((low <= model.predict(X)) & (model.predict(X) < high)).all()


def test_a_stored_network_comes_back_as_the_module():
    for table in (patients(), stays()):
        model = train(table).model
        x = torch.tensor(model.encoder.encode(model.schema.features(table)))
        network, predicted = Network.from_model(model), model.predict(table)
        if model.target.classes:
            np.testing.assert_allclose(network.probabilities(x).detach(), predicted.iloc[:, 1:], atol=1e-6)
        else:
            values = model.parts[0].target_coding.decode(network(x).detach().numpy())
            np.testing.assert_allclose(values[:, 0], predicted.prediction, rtol=1e-4)


def test_without_a_test_set_coverage_is_checked_on_rows_that_did_not_set_the_band():
    """One site is far noisier than the others, whose band is therefore too narrow for it."""
    table = stays(400).assign(site=[*"ABCD"] * 100)
    table.loc[table.site == "D", "target"] += np.random.default_rng(0).normal(0, 20_000, 100)
    by_site = train(table, {"split.leave_out": "site", "train.epochs": 30}).tables["by_group"]
    assert by_site.query("level == 'D' and metric == 'coverage'").value.item() < 0.4


def test_a_gap_is_as_clear_in_tiny_units():
    table = stays()
    p_values = [
        train(table.assign(target=table.target * scale)).metrics["baseline_mean_p_value"] for scale in (1, 1e-14)
    ]
    assert p_values[1] == pytest.approx(p_values[0], rel=0.01) and p_values[0] < 0.01


def test_a_very_skewed_target_gets_the_setting_that_helps_and_an_absurd_one_a_message():
    table = stays()
    assert "data.transform=log" in train(table.assign(target=table.target**4), {"model.hidden": []}).verdict
    with pytest.raises(UserError, match="another unit"):
        train(table.assign(target=table.target * 1e200))
