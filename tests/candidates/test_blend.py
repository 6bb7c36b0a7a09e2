"""Greedy blending, and its score on rows that did not choose the weights."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ttest_1samp
from sklearn.metrics import log_loss

from deltasweep.candidates import blend
from deltasweep.metrics.predictions import LOG_LOSS, SQUARED_ERROR, Predictions


def scored(outputs, truth, weights):
    return outputs, Predictions(truth, outputs[0], weights=weights), LOG_LOSS if outputs.shape[2] > 1 else SQUARED_ERROR


def greedy_weights(outputs, truth, weights):
    return blend.greedy_weights(*scored(outputs, truth, weights))


def cross_fitted(outputs, truth, weights, folds, ids):
    return blend.cross_fitted(*scored(outputs, truth, weights), folds, ids)


pytestmark = pytest.mark.filterwarnings("error")


def both_classes(positive):
    return np.stack([1 - positive, positive], axis=-1)


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_errors_that_cancel_get_the_weights_that_cancel_them(scale):
    truth, error = np.random.default_rng(0).normal(size=(2, 50)) * scale
    outputs = np.stack([truth + error, truth - 3 * error, truth * np.inf])[..., None]
    assert greedy_weights(outputs, truth, None).tolist() == [0.75, 0.25, 0]


def test_log_loss_is_lowest_at_the_weighted_share_of_positives():
    outputs = both_classes(np.array([[0.0, 0.0], [1.0, 1.0]]))
    assert greedy_weights(outputs, np.array([0, 1]), np.array([1.0, 4.0])).tolist() == [0.2, 0.8]


def test_no_appearance_of_a_row_helps_to_choose_its_weights():
    random = np.random.default_rng(0)
    outputs, truth = random.normal(size=(50, 60, 1)), random.normal(size=30)
    ids = np.tile(np.arange(30), 2)
    folds = np.concatenate([np.arange(30) % 3, 3 + np.arange(30) // 10])
    changed = np.where(folds[:30] == 0, outputs[7, :30, 0] * 100, truth)
    before, after = (cross_fitted(outputs, each[ids], None, folds, ids) for each in (truth, changed))
    assert np.array_equal(before[folds == 0], after[folds == 0])
    assert not np.allclose(before[folds == 1], after[folds == 1])
    others = ids % 3 != 0
    weights = greedy_weights(outputs[:, others], truth[ids][others], None)
    np.testing.assert_allclose(before[folds == 0, 0], weights @ outputs[:, folds == 0, 0])


def test_on_noise_only_the_flattered_score_beats_the_constant():
    flattered, honest = [], []
    folds = np.arange(150) % 5
    for seed in range(30):
        random = np.random.default_rng(seed)
        x, truth = random.normal(size=(150, 60)), random.integers(0, 2, 150)
        # Like the networks of a sweep, the configurations differ in their shrinkage and by chance.
        shrinkage = np.geomspace(0.02, 1, 12)[:, None] * random.uniform(0.5, 1.5, (12, 60))
        outputs = np.zeros((12, 150))
        for fold in range(5):
            slopes = 4 * (truth[folds != fold] - 0.5) @ x[folds != fold] / 120
            outputs[:, folds == fold] = expit((shrinkage * slopes) @ x[folds == fold].T)
        outputs = both_classes(outputs)
        flattered.append(log_loss(truth, np.tensordot(greedy_weights(outputs, truth, None), outputs, 1)))
        honest.append(log_loss(truth, cross_fitted(outputs, truth, None, folds, np.arange(150))))
    assert ttest_1samp(flattered, np.log(2), alternative="less").pvalue < 0.01
    assert ttest_1samp(honest, np.log(2), alternative="less").pvalue > 0.2
