"""Metrics against scikit-learn; intervals and the paired test against simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk

from deltasweep.evaluation.comparison import paired_p_value
from deltasweep.evaluation.intervals import intervals
from deltasweep.evaluation.metrics import choose_threshold, scores, weighted_scores


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_metrics_equal_scikit_learns(seed, classes):
    random = np.random.default_rng(seed)
    labels, weights = np.arange(30) % classes, random.integers(1, 4, 30).astype(float)
    p = random.integers(1, 6, (30, classes)).astype(float)  # coarse, so that there are ties
    p /= p.sum(1, keepdims=True)
    said = p[:, 1] > 0.4 if classes == 2 else p.argmax(1)
    options = {"average": "binary" if classes == 2 else "macro", "zero_division": 0, "sample_weight": weights}
    expected = {
        "accuracy": sk.accuracy_score(labels, said, sample_weight=weights),
        "log_loss": sk.log_loss(labels, p, sample_weight=weights),
        "roc_auc": sk.roc_auc_score(labels, p[:, 1] if classes == 2 else p, multi_class="ovr", sample_weight=weights),
        "precision": sk.precision_score(labels, said, **options),
        "recall": sk.recall_score(labels, said, **options),
        "f1": sk.f1_score(labels, said, **options),
    }
    ours = {name: values[0] for name, values in weighted_scores(labels, p, 0.4, weights[None]).items()}
    assert ours == pytest.approx(expected)


@given(st.integers(0, 10**6), st.sampled_from([0.5, 0.9, 1]))
def test_thresholds_are_the_best_of_all_cuts(seed, recall):
    random = np.random.default_rng(seed)
    labels = np.arange(40) % 2
    p = expit(labels + random.normal(size=40).round(1))
    precisions, recalls, _ = sk.precision_recall_curve(labels, p)
    best = np.max(2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12))
    assert sk.f1_score(labels, p > choose_threshold("f1", labels, p)) == pytest.approx(best)
    cut = choose_threshold(f"recall:{recall}", labels, p)
    assert sk.recall_score(labels, p > cut) >= recall > sk.recall_score(labels, p > p[p > cut].min())


def cases(random, count, copies):
    p = expit(random.normal(0, 2.5, count))
    labels, groups = (
        (random.random(count) < p).astype(int),
        np.repeat(np.arange(count), random.integers(1, copies + 1, count)),
    )
    return labels[groups], np.column_stack([1 - p, p])[groups], groups


@pytest.mark.parametrize("copies", [1, 6])
def test_intervals_cover_the_true_value_95_times_in_100(copies):
    random = np.random.default_rng(0)
    truth = scores(*cases(random, 400_000, 1)[:2], 0.5)
    covered = []
    for _ in range(2000):
        labels, p, groups = cases(random, 61, copies)
        found = intervals(labels, p, 0.5, groups)
        covered.append([found[name][0] <= value <= found[name][1] for name, value in truth.items()])
    coverage = dict(zip(truth, np.mean(covered, 0).round(3).tolist(), strict=True))
    print(coverage)
    assert all(0.915 < share < 0.985 for share in coverage.values()), coverage


def test_a_perfect_score_still_has_an_interval_and_copies_do_not_narrow_it():
    labels = np.arange(20) % 2
    p = np.eye(2)[labels] * 0.8 + 0.1
    once = intervals(labels, p, 0.5, np.arange(20))
    assert once["accuracy"] == pytest.approx(stats.binomtest(20, 20).proportion_ci(), abs=0.02)
    groups = np.repeat(np.arange(20), 5)
    assert intervals(labels[groups], p[groups], 0.5, groups)["accuracy"] == pytest.approx(once["accuracy"])


def test_the_paired_test_widens_the_t_test_for_overlapping_folds():
    ours, theirs = [0.80, 0.85, 0.83, 0.90, 0.78], [0.78, 0.80, 0.84, 0.85, 0.75]
    plain = stats.ttest_rel(ours, theirs)
    assert paired_p_value(ours, theirs, 0) == pytest.approx(plain.pvalue)
    # With five folds the variance grows by (1/5 + 1/4) / (1/5), so t shrinks by 1.5.
    assert paired_p_value(ours, theirs, 0.2) == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))
    assert paired_p_value(ours, ours, 0.2) == 1
