"""Whether probabilities mean what they say, and the correction that makes them do so.

Of more than two classes, each is checked against the rest.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, stdtrit

from deltasweep.metrics.confidence import HIGH, Interval
from deltasweep.metrics.intervals import effective_count
from deltasweep.metrics.predictions import EPSILON, Array, Predictions

Score = tuple[float, Interval | str]  # with its interval, or the reason for none

_FEWEST_OF_A_CLASS = 5
_LARGEST_SLOPE_ERROR = 2  # with a larger standard error, a slope would say nothing
_CURVE_RIDGE = 0.01  # keeps the curve finite where the classes do not overlap
_CURVE_COLUMNS = ["predicted", "observed", "low", "high"]
_TOO_FEW = f"it takes {_FEWEST_OF_A_CLASS} independent positive rows and as many negative ones"
# Weak pulls towards no correction. They keep it finite when the classes are separated or one has no rows.
_SLOPE_RIDGE, _INTERCEPT_RIDGE = 1.0, 0.01
_LOWEST_SLOPE = 0.01  # a slope of 0 or less would erase or reverse the order of the rows


def fit_calibration(predictions: Predictions) -> tuple[float, list[float]]:
    """The slope and intercepts for which softmax(slope * log p + intercepts) has the lowest log loss."""
    logs = np.log(np.maximum(predictions.outputs.astype(np.float64), EPSILON))
    classes = logs.shape[1]
    is_class = predictions.truth[:, None] == np.arange(classes)
    weights = predictions.row_weights()[:, None] / predictions.row_weights().mean()
    start = np.array([1.0] + [0.0] * classes)
    ridge = np.array([_SLOPE_RIDGE] + [_INTERCEPT_RIDGE] * classes)

    def cost_and_gradient(parameters: Array) -> tuple[float, Array]:
        corrected_logs = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
        moved = parameters - start
        cost = -(weights * is_class * corrected_logs).sum() + ridge @ moved**2 / 2
        deltas = weights * (np.exp(corrected_logs) - is_class)
        return cost, np.append((deltas * logs).sum(), deltas.sum(0)) + ridge * moved

    bounds = [(_LOWEST_SLOPE, None)] + [(None, None)] * classes
    slope, *intercepts = minimize(cost_and_gradient, start, jac=True, bounds=bounds, tol=1e-12).x.tolist()
    return slope, intercepts


def calibration_scores(predictions: Predictions, if_alike: str = "all rows are of one class") -> dict[str, Score]:
    """`calibration_slope` (ideal: 1) and `calibration_intercept` (ideal: 0), of the second of two classes."""
    predictions = _against_the_rest(predictions, 1)
    if len(np.unique(predictions.truth)) < 2:
        return dict.fromkeys(["calibration_slope", "calibration_intercept"], (np.nan, if_alike))
    return {"calibration_slope": _slope(predictions), "calibration_intercept": _intercept(predictions)}


def calibration_curve(predictions: Predictions, positive: int = 1, points: int = 60) -> pd.DataFrame:
    """The observed share at each predicted probability, with a pointwise 95% band. Empty with too few rows.

    It is a logistic regression on a natural cubic spline of the predicted logit.
    """
    predictions = _against_the_rest(predictions, positive)
    rarer = _rarer_count(predictions)
    if rarer < _FEWEST_OF_A_CLASS:
        return pd.DataFrame(columns=_CURVE_COLUMNS, dtype=float)
    logits = _logits(predictions)
    knot_count = 3 if rarer < 50 else 5
    knots = np.unique(np.quantile(logits, np.linspace(0.05, 0.95, knot_count), method="nearest"))
    coefficients, covariances = _fit_logistic(predictions, _spline(logits, knots), logits, _CURVE_RIDGE)

    ends = expit(np.quantile(logits, [0.01, 0.99]))
    predicted = np.unique(np.linspace(ends[0], ends[1], points))
    design = _spline(logit(predicted), knots)
    fitted = logit(predicted) + design @ coefficients
    margins = _margins(predictions, design, covariances)
    columns = [predicted, expit(fitted), expit(fitted - margins), expit(fitted + margins)]
    return pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True)))


def _slope(predictions: Predictions) -> Score:
    """Below 1, the probabilities are too extreme."""
    logits = _logits(predictions)
    positives = logits[predictions.truth == 1]
    negatives = logits[predictions.truth == 0]
    if np.ptp(logits) < 1e-6:
        return np.nan, "all rows have the same probability"
    count = effective_count(predictions.row_weights(), predictions.group_numbers())
    if count * predictions.truth.var() * logits.var() < _LARGEST_SLOPE_ERROR**-2:
        return np.nan, "the probabilities vary too little for so few rows"
    if positives.min() >= negatives.max() or negatives.min() >= positives.max():
        return np.nan, "the probabilities separate the classes completely"
    design = np.column_stack([logits - logits.mean(), np.ones(len(logits))])
    return _first_coefficient(predictions, design, np.zeros(len(logits)))


def _intercept(predictions: Predictions) -> Score:
    """With the slope fixed at 1. Below 0, the probabilities are too high on the whole."""
    return _first_coefficient(predictions, np.ones((len(predictions), 1)), _logits(predictions))


def _first_coefficient(predictions: Predictions, design: Array, offset: Array) -> Score:
    coefficients, covariances = _fit_logistic(predictions, design, offset)
    value = float(coefficients[0])
    if _rarer_count(predictions) < _FEWEST_OF_A_CLASS:
        return value, _TOO_FEW
    margin = float(_margins(predictions, np.eye(1, len(coefficients)), covariances)[0])
    return value, (value - margin, value + margin)


def _fit_logistic(predictions: Predictions, design: Array, offset: Array, ridge: float = 0) -> tuple[Array, Array]:
    """The coefficients of logit P(class 1) = offset + design @ coefficients, and two estimates of their covariance.

    The first takes the model at its word. The second, the sandwich, holds for groups, weights and a wrong model too.
    """
    truth = predictions.truth
    weights = predictions.row_weights() / predictions.row_weights().mean()

    def cost_and_gradient(coefficients: Array) -> tuple[float, Array]:
        logits = offset + design @ coefficients
        cost = weights @ (np.logaddexp(0, logits) - truth * logits) + ridge / 2 * coefficients @ coefficients
        return cost, design.T @ (weights * (expit(logits) - truth)) + ridge * coefficients

    def hessian(coefficients: Array) -> Any:
        fitted = expit(offset + design @ coefficients)
        return (design.T * weights * fitted * (1 - fitted)) @ design + ridge * np.eye(design.shape[1])

    start = np.zeros(design.shape[1])
    coefficients = minimize(cost_and_gradient, start, jac=True, hess=hessian, method="trust-exact", tol=1e-7).x
    by_model = np.linalg.pinv(hessian(coefficients))

    groups = predictions.group_numbers()
    misses = weights * (truth - expit(offset + design @ coefficients))
    by_group = np.array([np.bincount(groups, misses * column) for column in design.T])
    count = by_group.shape[1]
    sandwich = by_model @ by_group @ by_group.T @ by_model * count / max(count - 1, 1)
    return coefficients, np.array([by_model, sandwich])


def _margins(predictions: Predictions, design: Array, covariances: Array) -> Array:
    """Half the 95% interval of design @ coefficients, by whichever covariance makes it wider."""
    variances = ((design @ covariances) * design).sum(-1).max(0)
    count = effective_count(predictions.row_weights(), predictions.group_numbers())
    margins: Array = stdtrit(max(count - 1, 1), HIGH) * np.sqrt(variances)
    return margins


def _spline(logits: Array, knots: Array) -> Array:
    """A basis of the curves that are cubic between the knots and straight outside them."""
    if len(knots) == 1:
        return np.ones((len(logits), 1))
    width = knots[-1] - knots[0]
    x = (logits - knots[0]) / width
    starts = (knots[:-1] - knots[0]) / width
    cubes = np.maximum(x[:, None] - starts, 0) ** 3
    bends = (cubes - np.maximum(x[:, None] - 1, 0) ** 3) / (1 - starts)
    scale = max(width, 1)  # in logits, so that the ridge does not pull harder on a bold model
    return np.column_stack([np.ones(len(x)), scale * (x - 0.5), scale * (bends[:, :-1] - bends[:, -1:])])


def _against_the_rest(predictions: Predictions, positive: int) -> Predictions:
    predictions = predictions.with_weight()
    probability = predictions.outputs[:, positive].astype(np.float64)
    outputs = np.column_stack([1 - probability, probability])
    return replace(predictions, truth=(predictions.truth == positive).astype(np.intp), outputs=outputs)


def _logits(predictions: Predictions) -> Array:
    logits: Array = logit(predictions.outputs[:, 1].clip(EPSILON, 1 - EPSILON))
    return logits


def _rarer_count(predictions: Predictions) -> int:
    """In how many groups the rarer class occurs."""
    groups = predictions.group_numbers()
    return min(len(np.unique(groups[predictions.truth == label])) for label in (0, 1))
