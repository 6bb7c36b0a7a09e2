"""Intervals against exact methods, and against simulation. benchmarks/claims.py is the long form."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulations import claims, designs
from simulations import predictions as simulated

from deltasweep.metrics.definitions import CLASS_METRICS, METRICS, NUMBER_METRICS, scores
from deltasweep.metrics.intervals import intervals
from deltasweep.metrics.predictions import Predictions


def sample(rows=61, share=0.45, signal=1.8, seed=0):
    return simulated.two(share, signal)(np.random.default_rng(seed), rows)


@pytest.mark.parametrize("signal", [0.5, 2, 9])
def test_shares_of_independent_rows_get_clopper_and_pearsons_interval(signal):
    predictions = sample(signal=signal)
    truth, said = predictions.truth == 1, predictions.outputs[:, 1] > 0.5
    shares = {
        "accuracy": truth == said,
        "recall": said[truth],
        "specificity": ~said[~truth],
        "precision": truth[said],
        "npv": ~truth[~said],
    }
    for name, interval in intervals(predictions, shares).items():
        assert interval == pytest.approx(stats.binomtest(shares[name].sum(), len(shares[name])).proportion_ci())


@pytest.mark.parametrize("name", CLASS_METRICS + NUMBER_METRICS)
def test_on_many_rows_an_interval_is_as_wide_as_finite_differences_say(name):
    random = np.random.default_rng(0)
    if name in CLASS_METRICS:
        predictions = simulated.classes(random, 60, [0.4, 0.3, 0.3], 1.5)
    else:
        predictions = simulated.numbers(random, 60, "normal", 1)
    # The same 60 rows 500 times over have the same influences, which a small change of weight measures.
    value = scores(predictions, [name])[name]
    nudged = [replace(predictions, weights=1 + 1e-6 * row) for row in np.eye(60)]
    influences = [(scores(each, [name])[name] - value) / 1e-6 for each in nudged]
    error = np.linalg.norm(influences) / np.sqrt(500)
    low, high = intervals(predictions.take(np.tile(np.arange(60), 500)), [name])[name]
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.03)


def test_intervals_hold_the_true_score_95_times_in_100_and_not_always(monkeypatch):
    monkeypatch.setattr(designs, "POPULATION", 30_000)
    names = ["60 rows", "rare, skewed", "repeats", "weights"]
    found = pd.DataFrame({name: designs.simulate(claims.score_intervals, designs.DESIGNS[name], 30) for name in names})
    assert found.notna().all(axis=None)
    assert found.mean().between(0.95, 0.995).all(), found.mean()
    assert found.mean(axis=1).min() >= 0.9, found.mean(axis=1)  # of 120 tables: 2.5 standard errors below 0.95


def test_a_cluster_of_large_errors_gives_about_the_bootstraps_interval():
    random = np.random.default_rng(0)
    said = random.gamma(2, 6500, 268)
    truth = said + random.normal(0, 1200, 268) + (np.arange(268) < 16) * random.uniform(10_000, 22_000, 268)
    drawn = random.integers(268, size=(2000, 268))
    squares = ((truth - said)[drawn] ** 2).mean(1)
    for name, resampled in {"rmse": np.sqrt(squares), "r2": 1 - squares / truth[drawn].var(1)}.items():
        width = np.ptp(intervals(Predictions(truth, said[:, None]), [name])[name])
        assert 1 < width / np.ptp(np.quantile(resampled, [0.025, 0.975])) < 1.6


def test_an_ordinary_test_set_gets_every_interval_and_none_is_useless():
    predictions = sample()
    found = intervals(predictions, CLASS_METRICS)
    for name, value in scores(predictions, CLASS_METRICS).items():
        low, high = found[name]
        assert low < value < high < low + 0.4, name


def test_the_interval_of_the_rmse_is_little_wider_than_the_exact_one_for_normal_errors():
    random = np.random.default_rng(0)
    widths = [np.ptp(intervals(simulated.numbers(random, 200, "normal", 1), ["rmse"])["rmse"]) for _ in range(30)]
    exact = np.ptp(np.sqrt(200 / stats.chi2.ppf([0.025, 0.975], 200)))
    assert exact < np.median(widths) < 1.4 * exact


def test_a_perfect_auc_is_about_as_certain_as_a_perfect_accuracy():
    truth = np.repeat([0, 1, 2], [30, 14, 25])
    found = intervals(Predictions(truth, np.eye(3)[truth] * 0.97 + 0.01), ["accuracy", "roc_auc"])
    assert found["accuracy"] == pytest.approx(stats.binomtest(69, 69).proportion_ci())
    assert found["roc_auc"] == pytest.approx(found["accuracy"], abs=0.01)


def test_neither_copies_nor_the_unit_of_the_weights_nor_weightless_rows_change_an_interval():
    once = sample()
    groups = np.repeat(np.arange(61), 5)
    weights = np.tile([1e6, 1e6, 0, 1e6, 1e6], 61)
    copies = replace(once.take(groups), groups=groups * 7, weights=weights)
    expected = intervals(once, CLASS_METRICS)
    for name, interval in intervals(copies, CLASS_METRICS).items():
        assert interval == pytest.approx(expected[name])


def test_a_missing_interval_has_a_reason():
    predictions = sample()
    one_positive = replace(predictions, truth=np.eye(1, 61, dtype=int)[0])
    cases = [
        (replace(predictions, groups=np.zeros(61)), "accuracy", "all rows are of one group"),
        (replace(predictions, groups=np.arange(61) % 3), "brier", "it takes 5 independent groups of rows, not 3"),
        (one_positive, "roc_auc", "it takes 2 independent rows of each class"),
        (replace(predictions, threshold=1), "precision", "no row is predicted positive"),
        (Predictions(np.arange(9.0), np.ones((9, 1))), "rmse", "it takes 50 rows, not 9"),
    ]
    for case, name, reason in cases:
        assert intervals(case, [name]) == {name: reason}


@pytest.mark.parametrize("seed", range(40))
def test_any_interval_holds_its_score_and_stays_in_range(seed):
    random = np.random.default_rng(seed)
    rows, classes = random.choice([1, 6, 12, 70]), random.integers(1, 4)
    counts = random.integers(0, 3, (rows, classes)) + 1e-300
    if classes == 1:
        truth = counts[:, 0] + random.choice([0, 1]) * random.integers(0, 2, rows)
        predictions, names = Predictions(truth, counts), NUMBER_METRICS
    else:
        truth = random.choice([counts.argmax(1), counts.argmin(1), random.integers(0, classes, rows)])
        predictions, names = Predictions(truth, counts / counts.sum(1, keepdims=True)), CLASS_METRICS
    values = scores(predictions, names)
    for name, interval in intervals(predictions, names).items():
        if not isinstance(interval, str):
            assert interval[0] <= values[name] <= interval[1] < np.inf, name
            assert interval[0] >= 0 or name == "r2"
            assert interval[1] <= 1 + 1e-12 or not METRICS[name].higher_is_better
