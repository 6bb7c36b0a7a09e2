"""The baselines, against scikit-learn and on awkward folds."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score

from deltasweep.baselines.base import BaselineFold
from deltasweep.baselines.linear import Logistic
from deltasweep.portable.classification import ClassTarget
from deltasweep.portable.regression import NumberTarget
from deltasweep.tasks import task_of

pytestmark = pytest.mark.filterwarnings("error", "ignore:'C' was deprecated")  # which only the oracle uses


def predict(name, x, y, x_new, classes=2, weights=None, groups=None, y_new=None):
    groups = np.arange(len(y)) if groups is None else groups
    weights = np.ones(len(y)) if weights is None else weights
    y_new = np.resize(y, len(x_new)) if y_new is None else y_new
    target = (ClassTarget if classes else NumberTarget)("y", list("abcd"[:classes]), {}, [])
    x, x_new = x.astype(np.float32), x_new.astype(np.float32)
    found = BaselineFold(x, y, weights, groups, x_new, y_new, np.ones(len(x_new))).fit(
        task_of(target).all_baselines[name]
    )
    return np.tile(found, (len(x_new), 1)) if name in ("majority", "mean") else found.predictor.outputs(x_new)


@pytest.mark.parametrize(("form", "inputs"), [(np.asarray, 5), (np.asarray, 160), (sparse.csr_array, 160)])
@pytest.mark.parametrize("classes", [2, 3])
def test_both_solvers_find_scikit_learns_weights(classes, form, inputs):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(200, inputs)), random.uniform(0.5, 2, 200)
    y = np.digitize(x[:, 0] + random.normal(size=200), [0, 1][: classes - 1])
    targets = np.eye(3)[y] if classes == 3 else y[:, None]
    ours = Logistic(form(x), targets, weights).fit(4.0, np.zeros((targets.shape[1], inputs + 1)), 1e-4)
    theirs = LogisticRegression(C=1 / 4, tol=1e-8, max_iter=500).fit(x, y, weights)
    np.testing.assert_allclose(ours[:, :-1], theirs.coef_, atol=5e-3)


def test_ridge_learns_more_categories_than_it_solves_exactly():
    categories = np.arange(2400) % 600
    assert (
        r2_score(np.arange(600) % 7, predict("ridge", np.eye(600)[categories], categories % 7.0, np.eye(600), 0)) > 0.9
    )


def test_the_constants_follow_the_weights():
    x, weights = np.zeros((3, 1)), np.array([1, 1, 6])
    np.testing.assert_allclose(predict("majority", x, np.array([0, 0, 1]), x[:1], 2, weights), [[0.25, 0.75]])
    np.testing.assert_allclose(predict("mean", x, np.array([0.0, 4, 10]), x[:1], 0, weights), [[8]])


@pytest.mark.parametrize("name", ["logistic", "boosting"])
def test_on_copies_of_noise_a_baseline_is_about_as_good_as_the_majority(name):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(1200, 50)), random.integers(0, 2, 1200)
    groups = np.arange(200).repeat(3)
    assert (
        log_loss(y[200:], predict(name, x[groups], y[groups], x[200:], groups=groups, y_new=y[200:])) < np.log(2) + 0.03
    )


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_ridge_finds_a_line_in_any_units_and_trees_a_curve(scale):
    x = np.random.default_rng(0).uniform(-2, 2, (600, 2))
    line, curve = scale * (5 + x[:, 0]), x[:, 0] ** 2
    assert r2_score(line[300:], predict("ridge", x[:300], line[:300], x[300:], 0)) > 0.999
    assert r2_score(curve[300:], predict("boosting", x[:300], curve[:300], x[300:], 0, y_new=curve[300:])) > 0.95


def test_logistic_learns_many_categories_from_more_rows_than_it_tunes_on():
    categories = np.random.default_rng(0).integers(0, 200, 5000)
    probabilities = predict("logistic", np.eye(200)[categories], categories % 2, np.eye(200))
    assert probabilities[np.arange(200), np.arange(200) % 2].min() > 0.9


@pytest.mark.parametrize("name", ["majority", "logistic", "boosting"])
@pytest.mark.parametrize("labels", [[0] * 20 + [2] * 19 + [3], [1] * 9 + [0], [0, 1], [2] * 5])
def test_absent_and_rare_classes_get_a_probability(name, labels):
    y = np.array(labels)
    x = np.random.default_rng(0).normal(size=(len(y), 3))
    for groups, weights in [(np.arange(len(y)), None), (y, np.linspace(0, 2, len(y)))]:
        probabilities = predict(name, x, y, x, 4, weights, groups)
        assert probabilities.shape == (len(y), 4) and probabilities.min() > 0
        np.testing.assert_allclose(probabilities.sum(1), 1)
