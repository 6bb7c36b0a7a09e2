"""Metrics and thresholds against scikit-learn, and the paired test against SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk

from deltasweep.metrics.comparison import paired_p_value
from deltasweep.metrics.decisions import choose_threshold
from deltasweep.metrics.definitions import CLASS_METRICS, METRICS, NUMBER_METRICS, fold_scores, scores, why_undefined
from deltasweep.metrics.predictions import LOG_LOSS, Predictions


def binary(truth, positive, **options):
    positive = np.array(positive, float)
    return Predictions(np.array(truth, int), np.column_stack([1 - positive, positive]), **options)


def with_ties(random, rows, classes):
    p = random.integers(1, 6, (rows, classes)).astype(float)
    p /= p.sum(1, keepdims=True)
    weights = random.integers(0, 4, rows) * 0.7
    return Predictions(np.arange(rows) % classes, p, 0.4, weights=weights)


@pytest.mark.parametrize("seed", range(9))
def test_scores_of_classes_equal_scikit_learns(seed):
    classes = 2 + seed % 3
    predictions = with_ties(np.random.default_rng(seed), 40, classes)
    truth, p = predictions.truth, predictions.outputs
    said = (p[:, 1] > 0.4).astype(int) if classes == 2 else p.argmax(1)
    ranked = p[:, 1] if classes == 2 else p
    weighted = {"sample_weight": predictions.weights}
    averaged = weighted | {"average": "binary" if classes == 2 else "macro"}
    scored = [1] if classes == 2 else range(classes)
    expected = {
        "accuracy": sk.accuracy_score(truth, said, **weighted),
        "log_loss": sk.log_loss(truth, p, **weighted),
        "roc_auc": sk.roc_auc_score(truth, ranked, multi_class="ovr", **weighted),
        "precision": sk.precision_score(truth, said, zero_division=0, **averaged),
        "recall": sk.recall_score(truth, said, **averaged),
        "f1": sk.f1_score(truth, said, **averaged),
        "specificity": np.mean([sk.recall_score(truth != k, said != k, **weighted) for k in scored]),
        "npv": np.mean([sk.precision_score(truth != k, said != k, **weighted) for k in scored]),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, said, **weighted),
        "average_precision": sk.average_precision_score(truth, ranked, **weighted),
        "brier": sk.brier_score_loss(truth, ranked, **weighted),
    }
    assert scores(predictions, CLASS_METRICS) == pytest.approx(expected)
    assert np.average(LOG_LOSS.by_row(predictions), weights=predictions.weights) == pytest.approx(expected["log_loss"])


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_scores_of_numbers_equal_scikit_learns(scale):
    random = np.random.default_rng(0)
    truth = scale * random.normal(100, 1, 30)
    said = truth + scale * random.normal(size=30)
    weights = random.random(30)
    expected = {
        "rmse": sk.root_mean_squared_error(truth, said, sample_weight=weights),
        "mae": sk.mean_absolute_error(truth, said, sample_weight=weights),
        "r2": sk.r2_score(truth, said, sample_weight=weights),
    }
    assert scores(Predictions(truth, said[:, None], weights=weights), NUMBER_METRICS) == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [(40, 3, 0, 1, 55), (9000, 40, 7000)])
@pytest.mark.parametrize("classes", [2, 3])
def test_folds_scored_together_score_as_they_do_alone(sizes, classes):
    random = np.random.default_rng(0)
    folds = [with_ties(random, size, classes) for size in sizes]
    together = fold_scores(folds, CLASS_METRICS)
    for number, fold in enumerate(folds):
        found = {name: values[number] for name, values in together.items()}
        assert found == pytest.approx(scores(fold, CLASS_METRICS), nan_ok=True)


@pytest.mark.parametrize(
    ("predictions", "reasons"),
    [
        (
            binary([0, 0], [0.1, 0.2]),
            {
                "roc_auc": "all rows are of one class",
                "precision": "no row is predicted positive",
                "recall": "no row is positive",
                "f1": "no row is positive or predicted positive",
                "balanced_accuracy": "all rows are of one class",
                "average_precision": "no row is positive",
            },
        ),
        (
            binary([1, 1, 0], [0.8, 0.9, 0.1], weights=np.array([1, 1, 0])),
            {
                "roc_auc": "all rows are of one class",
                "specificity": "no row is negative",
                "npv": "no row is predicted negative",
                "balanced_accuracy": "all rows are of one class",
            },
        ),
        (binary([], []), dict.fromkeys(CLASS_METRICS, "there are no rows")),
        (binary([0, 1], [0.1, np.nan]), dict.fromkeys(CLASS_METRICS, "some predictions are not finite numbers")),
        (Predictions(np.full(3, 0.1), np.zeros((3, 1))), {"r2": "all rows have the same target"}),
    ],
)
def test_an_undefined_score_is_nan_and_has_a_reason(predictions, reasons):
    found = scores(predictions, CLASS_METRICS if predictions.outputs.shape[1] > 1 else NUMBER_METRICS)
    assert {name: why_undefined(name, predictions) for name in found if np.isnan(found[name])} == reasons


def test_a_class_with_no_rows_has_no_recall_but_one_never_predicted_has_no_precision_to_its_credit():
    truth, said = np.array([0, 0, 1, 1]), np.array([0, 2, 0, 0])
    found = scores(Predictions(truth, np.eye(4)[said]), ["recall", "precision"])
    assert found["recall"] == sk.recall_score(truth, said, average="macro", zero_division=np.nan)
    assert found["precision"] == pytest.approx(sk.precision_score(truth, said, average="macro", zero_division=0))


def test_a_better_model_has_the_lower_loss_by_every_metric():
    truth = np.array([0, 1, 0, 1])
    better = scores(binary(truth, [0.1, 0.9, 0.2, 0.8]), CLASS_METRICS)
    better |= scores(Predictions(truth, truth[:, None] + 0.1), NUMBER_METRICS)
    worse = scores(binary(truth, [0.9, 0.4, 0.2, 0.8]), CLASS_METRICS)
    worse |= scores(Predictions(truth, truth[:, None] + 0.3), NUMBER_METRICS)
    for name in (*CLASS_METRICS, *NUMBER_METRICS):
        assert METRICS[name].loss(better[name]) < METRICS[name].loss(worse[name]), name


@pytest.mark.parametrize("recall", [0.5, 0.9, 1])
@pytest.mark.parametrize("seed", range(6))
def test_thresholds_are_the_best_of_all_cuts(seed, recall):
    random = np.random.default_rng(seed)
    truth = np.arange(40) % 2
    p = expit(truth + random.normal(size=40).round(1))
    weights = random.random(40) if seed % 2 else None
    predictions = binary(truth, p, weights=weights)

    precisions, recalls, _ = sk.precision_recall_curve(truth, p, sample_weight=weights)
    best = np.max(2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12))
    assert sk.f1_score(truth, p > choose_threshold("f1", predictions), sample_weight=weights) == pytest.approx(best)

    cut = choose_threshold(f"recall:{recall}", predictions)
    assert sk.recall_score(truth, p > cut, sample_weight=weights) >= recall
    assert sk.recall_score(truth, p > p[p > cut].min(), sample_weight=weights) < recall


def test_the_paired_test_widens_the_t_test_for_overlapping_folds():
    ours, theirs = [0.80, 0.85, 0.83, 0.90, 0.78], [0.78, 0.80, 0.84, 0.85, 0.75]
    plain = stats.ttest_rel(ours, theirs)
    assert paired_p_value(ours, theirs, 0) == pytest.approx(plain.pvalue)
    # With five folds the variance grows by (1/5 + 1/4) / (1/5), so t shrinks by 1.5.
    assert paired_p_value(ours, theirs, 0.2) == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))
    assert paired_p_value(ours, ours, 0.2) == 1
