"""Targets that cannot be negative or are skewed, and the Poisson cost."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
import torch
from simulations.skew import LOG, POISSON, draw, simulate, strays_named
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deltasweep
from deltasweep import Network, NetworkRegressor, UserError
from deltasweep.candidates.outcome import summarise_folds
from deltasweep.data.columns.strays import stray_values

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice", "error::RuntimeWarning")


def table_of(kind, rows=200):
    return draw(kind, np.random.default_rng(0), rows)


train = partial(support.train, data__task="regression", train__epochs=60, split__folds=3)


@pytest.mark.parametrize(("kind", "l2_lambda"), [("counts", 40), ("log-normal", 20_000)])
def test_one_converged_poisson_neuron_is_poisson_regression(kind, l2_lambda):
    table = table_of(kind)
    X, y = table[["a", "b"]], table.target
    theirs = PoissonRegressor(alpha=l2_lambda / len(y), solver="newton-cholesky", tol=1e-10)
    expected = make_pipeline(StandardScaler(), theirs).fit(X, y).predict(X)

    keys = POISSON | {"train.l2_lambda": l2_lambda, "train.epochs": 200, "split.test_size": 0}
    result = train(table, keys, preset="single_neuron")
    np.testing.assert_allclose(result.model.predict(X).prediction, expected, rtol=1e-3)
    assert result.metrics["gradient_error"] < 1e-7
    ratios = result.tables["effects"].set_index("column").value
    np.testing.assert_allclose(ratios, np.exp(theirs.coef_ / X.std(ddof=0)), rtol=1e-3)

    estimator = NetworkRegressor((), cost="poisson", l2_lambda=l2_lambda, lr=0.1, optimizer="momentum", epochs=200)
    np.testing.assert_allclose(make_pipeline(StandardScaler(), estimator).fit(X, y).predict(X), expected, rtol=1e-3)


def test_the_modules_poisson_cost_is_pytorchs_and_never_overflows():
    network = Network(2, [3], output="exp", seed=0).double()
    x, y = torch.randn(9, 2, dtype=torch.float64), torch.arange(9.0)
    expected = torch.nn.functional.poisson_nll_loss(network(x)[:, 0], y.double())
    assert network.cost(x, y).item() == pytest.approx(expected.item())
    assert Network(1, [], output="exp", seed=0).cost(torch.tensor([[1e6], [-1e6]]), torch.ones(2)).isfinite()


def test_nothing_is_negative_unless_some_target_is():
    table = table_of("mostly zero")
    result = train(table, {"evaluate.blend": True}, sweep={"model.cost": ["squared_error", "poisson"]})
    assert result.leaderboard.cv_r2.min() > 0  # each cost has its own coding of the target
    far = pd.DataFrame({"a": [-50.0, -3], "b": [-50.0, -3]})
    for predicted in (result.predictions, train(table, {"model.hidden": []}).model.predict(far)):
        assert predicted[["prediction", "prediction_low"]].min(axis=None) == 0
    shifted = train(table.assign(target=table.target - 1), {"model.hidden": []})
    assert (shifted.model.predict(far).prediction < -1).all()


@pytest.mark.slow
def test_the_highest_predictions_of_a_skewed_target_are_covered_too():
    overall, highest_5, highest_1 = simulate("log-normal", LOG | {"split.folds": 3}, rows=600, repeats=3)
    assert 0.88 < overall < 0.94 and highest_5 > 0.85 and highest_1 > 0.75


@pytest.mark.parametrize("settings", [LOG, POISSON])
def test_a_stray_value_is_named_and_every_fold_counts(settings):
    table = table_of("log-normal")
    table.loc[17, "a"] = 9999
    real = {"data.not_missing": ["a=9999"]}
    settings = settings | {"model.hidden": [], "split.test_size": 0}
    with pytest.warns(deltasweep.Notice, match=r"'a' is 9999 in 1 row.*data.missing=\['a=9999'\]"):
        result = train(table, settings | real)
    rows = result.predictions
    by_fold = ((rows.prediction - rows.label) ** 2).groupby(rows.fold).mean() ** 0.5
    assert len(by_fold) == 3 and result.metrics["cv_rmse"] == pytest.approx(by_fold.mean())
    assert rows.prediction.max() <= 10 * table.target.max() and np.isfinite(rows.prediction_high).all()
    assert "The stray value that a notice names" in result.verdict
    for advised in ({}, real | {"encode.scaling": "robust", "encode.clip": 3}):
        assert train(table, settings | advised).metrics["cv_mae"] < result.metrics["baseline_mean_cv_mae"] / 1.5


def test_stray_values_are_found_at_both_ends_and_seldom_in_a_long_tail():
    ages = np.arange(20.0, 90)
    assert stray_values(np.r_[ages, 9999, 9998, -999, np.nan])[0].tolist() == [-999, 9998, 9999]
    assert not len(stray_values(np.r_[ages, 0, 300])[0]) and not len(stray_values(np.array([0.0, 1, 500]))[0])
    assert strays_named(spread=1, rows=100, planted=None, repeats=200) < 0.01


def test_a_mean_of_fewer_folds_says_how_many():
    summary = summarise_folds({"rmse": [1, np.inf, 3], "precision": [np.nan, 1, 1], "mae": [1, 2, 3]})
    assert {name: count for name, count in summary.items() if "folds" in name} == {
        "cv_rmse_folds": 2,
        "cv_precision_folds": 2,
    }


def test_the_verdict_says_when_another_configuration_is_scored_on_fewer_folds():
    table = table_of("counts").assign(target=lambda rows: rows.target > 4)
    sweep = {"evaluate.threshold": [0.01, *np.arange(3, 16) / 20]}
    result = train(
        table, {"data.task": "auto", "train.epochs": 120, "split.folds": 5, "evaluate.metric": "cv_recall"}, sweep=sweep
    )
    outcomes = [trial.outcome for trial in result.winners[0].trials]
    short = [each for each in outcomes if 0 < np.isnan(each.fold_scores["precision"]).sum() < 5]
    assert short and all(each.metrics["cv_precision_folds"] < 5 for each in short)
    assert re.search(rf"{len(short)} other configurations?, the folds without a score are left out", result.verdict)


def test_what_does_not_fit_the_poisson_cost_is_refused_with_the_way_out():
    table = table_of("counts")
    with pytest.raises(UserError, match="needs targets of 0 or more, but one is -1"):
        train(table.assign(target=table.target - 1), POISSON)
    with pytest.raises(UserError, match=r"Use model\.cost=poisson in its place"):
        train(table, LOG)
    with pytest.raises(UserError, match=r"either it or data\.transform"):
        train(table.assign(target=table.target + 1), POISSON | LOG)
    with pytest.raises(UserError, match=r"add data\.task=regression"):
        train(table.assign(target=table.target.clip(upper=3)), POISSON | {"data.task": "auto"})


def test_a_skewed_target_gets_advice_until_it_is_followed():
    table = table_of("log-normal")
    assert "Try model.cost=poisson, or data.transform=log" in train(table).verdict
    assert "very skewed" not in train(table, POISSON).verdict


def test_advice_on_the_cost_names_tuned_so_that_following_it_keeps_tuned():
    random = np.random.default_rng(0)
    x = random.normal(size=150)
    table = pd.DataFrame({"x": x, "target": np.exp(x + 1.5 * random.normal(size=150))})
    quick = {"train.epochs": 3, "split.folds": 2, "evaluate.baselines": []}
    assert "Try experiment=tuned model.cost=poisson" in train(table, quick, preset="tuned").verdict
