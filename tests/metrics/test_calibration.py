"""Calibration against statsmodels."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from patsy import cr
from scipy import stats
from scipy.special import expit, logit, softmax
from simulations import predictions as simulated

from deltasweep.metrics.calibration import calibration_curve, calibration_scores, fit_calibration
from deltasweep.metrics.predictions import Predictions


def overconfident(rows=300, seed=0):
    return simulated.two(0.3, 1.3, boldness=2)(np.random.default_rng(seed), rows)


def corrected(predictions):
    slope, intercepts = fit_calibration(predictions)
    return softmax(slope * np.log(predictions.outputs.clip(1e-300)) + intercepts, axis=1)


@pytest.mark.parametrize("group_size", [1, 3])
def test_slope_and_intercept_equal_statsmodels(group_size):
    groups = np.arange(300) // group_size
    predictions = replace(overconfident().take(groups), groups=groups)
    logits, count = logit(predictions.outputs[:, 1]), 300 // group_size
    family = sm.families.Binomial()
    models = {
        "calibration_slope": sm.GLM(predictions.truth, sm.add_constant(logits, prepend=False), family),
        "calibration_intercept": sm.GLM(predictions.truth, np.ones(300), family, offset=logits),
    }
    found = calibration_scores(predictions)
    for name, model in models.items():
        plain = model.fit()
        robust = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
        error = max(plain.bse[0], robust.bse[0] * np.sqrt(count / (count - 1)))
        low, high = stats.t.interval(0.95, count - 1, plain.params[0], error)
        value, interval = found[name]
        assert [value, *interval] == pytest.approx([plain.params[0], low, high], abs=1e-5)


def test_a_weight_counts_as_copies_do():
    predictions = overconfident()
    weights = np.random.default_rng(0).integers(0, 4, 300)
    copies = calibration_scores(predictions.take(np.repeat(np.arange(300), weights)))
    for name, (value, _) in calibration_scores(replace(predictions, weights=weights)).items():
        assert value == pytest.approx(copies[name][0])


@pytest.mark.parametrize(
    ("truth", "positive", "note"),
    [
        ([0, 0, 1, 1], [0, 0.2, 0.7, 1], "the probabilities separate the classes completely"),
        ([0, 1, 0, 1], [0.3] * 4, "all rows have the same probability"),
        ([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.4], "all rows are of one class"),
    ],
)
def test_a_slope_that_does_not_exist_has_a_reason_and_the_correction_stays_finite(truth, positive, note):
    positive = np.tile(positive, 10)
    predictions = Predictions(np.tile(truth, 10), np.column_stack([1 - positive, positive]))
    slope, reason = calibration_scores(predictions)["calibration_slope"]
    assert np.isnan(slope)
    assert reason == note
    assert np.isfinite(calibration_curve(predictions)).all(axis=None)
    assert 0 < fit_calibration(predictions)[0] < 5
    assert corrected(predictions)[:, 1].mean() == pytest.approx(np.mean(truth), abs=0.01)


def test_the_curve_is_statsmodels_regression_on_a_natural_spline():
    predictions = overconfident(rows=1000)
    curve = calibration_curve(predictions)
    logits = logit(predictions.outputs[:, 1])
    knots = np.quantile(logits, np.linspace(0.05, 0.95, 5), method="nearest")
    both = np.append(logits, logit(curve.predicted))
    design = np.asarray(cr(both, knots=knots[1:-1], lower_bound=knots[0], upper_bound=knots[-1]))
    fit = sm.GLM(predictions.truth, design[:1000], sm.families.Binomial()).fit()
    expected = fit.get_prediction(design[1000:]).summary_frame().to_numpy()[:, [0, 2, 3]]
    assert curve[["observed", "low", "high"]].to_numpy() == pytest.approx(expected, abs=0.015)
    assert curve.observed.to_numpy() == pytest.approx(expit(logit(curve.predicted.to_numpy()) / 2), abs=0.1)


def test_the_correction_of_two_classes_is_a_logistic_regression():
    predictions = overconfident(rows=2000)
    design = sm.add_constant(logit(predictions.outputs[:, 1]))
    expected = sm.GLM(predictions.truth, design, sm.families.Binomial()).fit().predict()
    assert corrected(predictions)[:, 1] == pytest.approx(expected, abs=1e-3)


def test_the_correction_undoes_boldness_and_class_weights_for_several_classes():
    true = simulated.classes(np.random.default_rng(0), 20_000, [0.6, 0.25, 0.1, 0.05], 1.5)
    distorted = softmax(2.5 * np.log(true.outputs) + [0, 1, 3, 5], axis=1)
    np.testing.assert_allclose(corrected(replace(true, outputs=distorted)), true.outputs, atol=0.04)


def test_the_correction_never_reverses_the_order_of_the_rows():
    predictions = overconfident()
    backwards = replace(predictions, truth=1 - predictions.truth)
    assert np.array_equal(corrected(backwards)[:, 1].argsort(), backwards.outputs[:, 1].argsort())
