"""A correction that makes probabilities mean what they say: softmax(slope * log p + intercepts)."""

import numpy as np
from scipy.special import log_softmax

from deltasweep.evaluation.newton import minimise
from deltasweep.evaluation.predictions import EPSILON, Array, Predictions

# Weak pulls towards no correction. They keep it finite when the classes are separated or one has no rows.
_SLOPE_RIDGE = 1.0
_INTERCEPT_RIDGE = 0.01
_LOWEST_SLOPE = 0.01  # a slope of 0 or less would erase or reverse the order of the rows


def fit_calibration(predictions: Predictions) -> tuple[float, list[float]]:
    """The slope, and an intercept for each class, that minimise the log loss. Give it out-of-fold predictions."""
    parameters = _fit(predictions, 1, _SLOPE_RIDGE)
    if parameters[0] < _LOWEST_SLOPE:
        parameters = _fit(predictions, _LOWEST_SLOPE, 1e9)  # so strong a pull that only the intercepts move
    return float(parameters[0]), parameters[1:].tolist()


def _fit(predictions: Predictions, start_slope: float, slope_ridge: float) -> Array:
    """The slope, then the intercepts."""
    logs = np.log(np.maximum(predictions.outputs.astype(np.float64), EPSILON))
    classes = logs.shape[1]
    is_class = predictions.truth[:, None] == np.arange(classes)
    weights = predictions.row_weights()[:, None] / predictions.row_weights().mean()
    start = np.array([start_slope] + [0.0] * classes)
    ridge = np.array([slope_ridge] + [_INTERCEPT_RIDGE] * classes)

    def objective(parameters: Array) -> tuple[float, Array, Array]:
        corrected_logs = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
        corrected = np.exp(corrected_logs)
        moved = parameters - start
        cost = -(weights * is_class * corrected_logs).sum() + ridge @ moved**2 / 2

        deltas = weights * (corrected - is_class)
        gradient = np.append((deltas * logs).sum(), deltas.sum(0)) + ridge * moved

        # The Hessian is the covariance, under the corrected probabilities, of log p and the class indicators.
        masses = weights * corrected
        centered = logs - (corrected * logs).sum(1, keepdims=True)
        hessian = np.diag(ridge)
        hessian[0, 0] += (masses * centered**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (masses * centered).sum(0)
        hessian[1:, 1:] += np.diag(masses.sum(0)) - masses.T @ corrected
        return float(cost), gradient, hessian

    return minimise(objective, start)
