"""What a network has to beat: the majority class and logistic regression, on the same folds."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.evaluation.metrics import choose_threshold
from deltasweep.executors.blocks import encode_rows, score_folds
from deltasweep.settings import EncodeSettings, Settings
from deltasweep.training.arrays import row_weights

NAMES = {"logistic": "logistic regression", "majority": "the majority class"}


def baselines(data: SplitDataset, settings: Settings) -> dict[str, dict[str, list[float]]]:
    """Each baseline's fold scores. Logistic regression gets the network's class weights and threshold rule."""
    rows = encode_rows(data, EncodeSettings())
    weights = row_weights(rows, settings.train)[0]
    logistic, majority = np.zeros((2, *rows.held_out.shape, len(rows.classes)))
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):  # an unconverged fit still counts
        for fold in range(1, len(rows.x)):
            x, training = rows.x[fold].astype(np.float64), ~rows.held_out[fold]
            fitted = LogisticRegression(max_iter=1000).fit(x[training], rows.labels[training], weights[fold, training])
            logistic[fold][:, fitted.classes_] = fitted.predict_proba(x)
            majority[fold] = np.bincount(rows.labels[training], minlength=len(rows.classes)) / training.sum()
    folds, held = np.nonzero(rows.held_out)
    threshold = choose_threshold(settings.evaluate.threshold, rows.labels[held], logistic[folds, held, -1])
    return {
        "logistic": score_folds(rows.labels, rows.held_out, logistic, threshold),
        "majority": score_folds(rows.labels, rows.held_out, majority, 0.5),
    }
