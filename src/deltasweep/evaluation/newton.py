"""Small likelihood fits by Newton's method, for calibration."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from deltasweep.evaluation.predictions import Array, Predictions

# From the parameters to a convex cost, its gradient and its Hessian.
Objective = Callable[[Array], tuple[float, Array, Array]]


def minimise(objective: Objective, start: Array) -> Array:
    parameters = start
    cost, gradient, hessian = objective(parameters)
    for _ in range(100):
        step = np.linalg.lstsq(hessian, gradient)[0]
        if gradient @ step < 1e-12 * (1 + cost):
            return parameters - step
        step /= max(1, np.abs(step).max() / 10)  # where the cost is nearly straight, the full step is huge
        while (trial := objective(parameters - step))[0] > cost:
            step /= 2
        parameters = parameters - step
        cost, gradient, hessian = trial
    return parameters


def fit_logistic(predictions: Predictions, design: Array, offset: Array, ridge: float = 0) -> tuple[Array, Array]:
    """The coefficients of logit P(class 1) = offset + design @ coefficients, and two estimates of their covariance.

    The first takes the model at its word. The second, the sandwich, holds for groups, weights and a wrong model too.
    """
    truth = predictions.truth
    weights = predictions.row_weights() / predictions.row_weights().mean()
    width = design.shape[1]

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        logits = offset + design @ coefficients
        fitted = expit(logits)
        cost = weights @ (np.logaddexp(0, logits) - truth * logits) + ridge / 2 * coefficients @ coefficients
        gradient = design.T @ (weights * (fitted - truth)) + ridge * coefficients
        hessian = (design.T * weights * fitted * (1 - fitted)) @ design + ridge * np.eye(width)
        return float(cost), gradient, hessian

    coefficients = minimise(objective, np.zeros(width))
    by_model = np.linalg.pinv(objective(coefficients)[2])

    groups = predictions.group_numbers()
    misses = weights * (truth - expit(offset + design @ coefficients))
    by_group = np.array([np.bincount(groups, misses * column) for column in design.T])
    count = by_group.shape[1]
    sandwich = by_model @ by_group @ by_group.T @ by_model * count / max(count - 1, 1)
    return coefficients, np.array([by_model, sandwich])
