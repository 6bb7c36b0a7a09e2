"""Prediction intervals against the conformal rule, and against simulation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from simulations import predictions as simulated

from deltasweep.metrics.bands import fit_band, observed_coverage
from deltasweep.metrics.predictions import Predictions
from deltasweep.metrics.smoothing import smooth_band


def with_residuals(residuals):
    predicted = np.arange(len(residuals), dtype=float)
    return Predictions(predicted + residuals, predicted[:, None])


@pytest.mark.parametrize(("rows", "wanted", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (24, 0.8, 20), (50, 0.5, 26)])
def test_few_rows_get_one_width_which_is_the_conformal_rank_of_the_residuals(rows, wanted, rank):
    residuals = np.random.default_rng(0).permutation(np.arange(1, rows + 1)) * (-1) ** np.arange(rows)
    assert fit_band(with_residuals(residuals), wanted)[1] == pytest.approx([rank])


def test_too_few_rows_get_no_band_however_often_they_are_copied():
    eight = with_residuals(np.arange(8))
    groups = np.repeat(np.arange(8), 10)
    assert fit_band(eight, 0.9) == ([], [])
    assert fit_band(replace(eight.take(groups), groups=groups), 0.9) == ([], [])
    assert fit_band(eight.take(slice(0)), 0.9) == ([], [])


@pytest.mark.parametrize("errors", ["normal", "growing", "log-normal", "outliers", "step"])
def test_a_band_covers_new_rows_at_both_ends_of_the_range(errors):
    overall, bottom, top = simulated.simulate_band(errors, size=400, repeats=25)
    assert 0.89 < overall < 0.93
    assert [bottom, top] == pytest.approx([0.9, 0.9], abs=0.03)


def test_a_few_outliers_do_not_make_neighbouring_widths_jump():
    def largest_jump(fit, seed):
        knots, half_widths = fit(simulated.numbers(np.random.default_rng(seed), 1000, "outliers", 1), 0.9)
        return np.exp(np.abs(np.diff(np.log(np.interp(np.linspace(-2, 2, 21), knots, half_widths)))).max())

    rough, smooth = (np.median([largest_jump(fit, seed) for seed in range(10)]) for fit in (fit_band, smooth_band))
    assert rough > 4 and smooth < 1.25


def test_a_band_stays_finite_where_many_rows_are_predicted_exactly():
    for exact in (0, 100, 300, 399, 400):
        predictions = with_residuals((np.arange(400) >= exact) * 2.0)
        knots, half_widths = smooth_band(predictions, 0.9)
        predicted = predictions.outputs[:, 0]
        assert np.isfinite(half_widths).all() and np.max(half_widths[:-1]) < 10
        assert np.mean(predictions.truth - predicted <= np.interp(predicted, knots, half_widths) + 1e-9) >= 0.9


def test_exact_or_constant_predictions_give_a_usable_band():
    assert not any(fit_band(with_residuals(np.zeros(200)), 0.9)[1])
    assert not any(fit_band(with_residuals(np.eye(1, 200, 100)[0]), 0.9)[1])
    assert fit_band(Predictions(np.arange(1.0, 200), np.zeros((199, 1))), 0.9) == ([0], [pytest.approx(180, abs=2)])


def test_heavier_rows_have_more_say_in_the_band():
    predictions = with_residuals(np.tile([1, 1, 1, 9], 10))
    assert fit_band(predictions, 0.8)[1] == pytest.approx([9])
    assert fit_band(replace(predictions, weights=np.tile([5, 5, 5, 1], 10)), 0.8)[1] == pytest.approx([1])


def test_an_observed_coverage_has_the_exact_interval():
    predictions = with_residuals(np.arange(40))
    predicted = predictions.outputs[:, 0]
    share, interval = observed_coverage(predictions, predicted - 35, predicted + 35)
    assert share == 0.9
    assert interval == pytest.approx(stats.binomtest(36, 40).proportion_ci())
