"""The tests behind the verdict, against SciPy and exact values. benchmarks/claims.py simulates them at length."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from simulations import claims, designs
from simulations import predictions as simulated

from deltasweep.metrics.calibration import calibration_scores
from deltasweep.metrics.comparison import paired_differences
from deltasweep.metrics.predictions import Predictions
from deltasweep.metrics.regression_intervals import BINOMIAL
from deltasweep.metrics.subgroups import disparities, p_of_equal_scores


def two(truth, p):
    return Predictions(np.asarray(truth, int), np.column_stack([1 - p, p]))


def errors(values):
    return Predictions(values, np.zeros((len(values), 1)))


def test_accuracies_are_compared_by_pearsons_test():
    levels = [simulated.two(0.4, signal)(np.random.default_rng(n), n) for signal, n in [(1, 12), (2, 80), (1, 200)]]
    right = [(level.outputs.argmax(1) == level.truth).sum() for level in levels]
    counts = [[hits, len(level) - hits] for hits, level in zip(right, levels, strict=True)]
    assert p_of_equal_scores(levels, "accuracy") == pytest.approx(stats.chi2_contingency(counts).pvalue)


def test_errors_are_compared_by_fligners_test_and_a_small_level_is_tested_too():
    random = np.random.default_rng(0)
    samples = [scale * random.normal(size=rows) for scale, rows in [(1, 150), (1.2, 100), (1.4, 50)]]
    samples = [each - each.mean() for each in samples]
    expected = stats.fligner(*samples, center="mean").statistic * 300 / 299
    assert p_of_equal_scores(list(map(errors, samples)), "rmse") == pytest.approx(stats.chi2.sf(expected, 2))
    assert p_of_equal_scores([errors(samples[0]), errors(10 * samples[0][:10])], "rmse") < 1e-6


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_copies_add_no_certainty_to_a_difference_between_levels(metric):
    levels = [simulated.two(0.4, signal)(np.random.default_rng(1), 60) for signal in (1, 2)]
    rows = np.arange(60).repeat(3)
    copies = [replace(level.take(rows), groups=rows + 100 * n) for n, level in enumerate(levels)]
    assert p_of_equal_scores(copies, metric) == pytest.approx(p_of_equal_scores(levels, metric))


def test_of_twenty_calibrated_sites_none_is_named_and_one_without_events_is():
    random, named = np.random.default_rng(0), 0
    for _ in range(30):
        p = expit(random.normal(-1, 1, (20, 40)))
        sites = {str(n): two(random.random(40) < each, each) for n, each in enumerate(p)}
        (found,) = disparities([sites], "roc_auc", True)
        named += bool(found.too_low or found.too_high)
    assert named <= 3
    (found,) = disparities([sites | {"quiet": two(np.zeros(40), np.full(40, 0.3))}], "roc_auc", True)
    assert "quiet" in found.too_high and "quiet" not in found.scores


def test_a_level_without_events_gets_the_interval_of_a_table_with_halves_added():
    """For one level against another, that is what Firth's fit comes to."""
    x = np.repeat([0.0, 1], [200, 15])[:, None]
    y = np.arange(215) < 20
    ((low, high),) = BINOMIAL.intervals(x, y * 1, np.ones(215), np.arange(215), np.ones((1, 1)))
    assert (low + high) / 2 == pytest.approx(np.log(0.5 / 15.5) - np.log(20.5 / 180.5), abs=1e-3)
    assert low < 0 < high
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(sum(1 / n for n in (0.5, 15.5, 20.5, 180.5))), rel=0.05)


def test_columns_that_say_the_same_get_no_interval():
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 2))[:, [0, 0, 1]]
    found = BINOMIAL.intervals(x, random.integers(2, size=80), np.ones(80), np.arange(80), np.eye(3))
    assert [isinstance(each, str) for each in found] == [True, True, False]


def test_a_nearly_constant_model_has_no_calibration_slope():
    random = np.random.default_rng(0)
    z = random.normal(size=200)
    slope, reason = calibration_scores(two(random.random(200) < expit(z), expit(z / 1000)))["calibration_slope"]
    assert np.isnan(slope) and "vary too little" in reason


def test_a_paired_interval_is_the_paired_t_tests_or_the_bootstraps():
    random = np.random.default_rng(0)
    z = random.normal(size=1500)
    truth = random.random(1500) < expit(2 * z)
    a, b = two(truth, expit(2 * z)), two(truth, expit(z + random.normal(size=1500)))
    found = paired_differences(a, b, ["log_loss", "roc_auc"])
    losses = [-np.log(each.outputs[np.arange(1500), each.truth]) for each in (b, a)]
    assert found["log_loss"][1:3] == pytest.approx(tuple(stats.ttest_rel(*losses).confidence_interval()), abs=1e-3)

    def auc(each, rows):
        positive = truth[rows]
        return (stats.rankdata(each.outputs[rows, 1])[positive].mean() - (positive.sum() + 1) / 2) / (~positive).sum()

    resampled = [auc(b, rows) - auc(a, rows) for rows in random.integers(1500, size=(300, 1500))]
    assert found["roc_auc"][1:3] == pytest.approx(tuple(np.quantile(resampled, [0.025, 0.975])), abs=0.006)
    assert paired_differences(a, a, ["accuracy"])["accuracy"][:4] == (0, 0, 0, 1)
    assert paired_differences(a.take(slice(9)), b.take(slice(9)), ["log_loss"])["log_loss"].note == "it takes 20 rows"


@pytest.mark.parametrize("check", claims.CHECKS[1:], ids=lambda check: check.__name__)
@pytest.mark.soak
def test_among_dependent_rows_a_claim_is_wrong_at_most_one_time_in_twenty(check, monkeypatch):
    monkeypatch.setattr(designs, "POPULATION", 30_000)
    tables = 30 if check in (claims.subgroups, claims.time_to_event) else 80
    most_misses = stats.binom.ppf(0.999, tables, 0.05)
    found = designs.simulate(check, designs.Design(rows=400, group_size=10), tables)
    assert list(found) == [
        statement for statement, _ in check(designs.Table(designs.Design(), np.random.default_rng(0)))
    ]
    for statement, shares in found.items():
        if np.ndim(shares):
            false_alarms, finds = shares
            assert round(tables * false_alarms) <= most_misses and finds > 0.5, statement
        elif statement.startswith(("Prediction interval", "The same")):  # the share of new rows in a 90% band
            assert 0.88 < shares < 0.95, statement
        else:
            assert round(tables * (1 - shares)) <= most_misses, statement
