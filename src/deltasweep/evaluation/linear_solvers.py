"""Minimises a linear model's cost from a given start: by Newton's method if it is small, else by L-BFGS."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from deltasweep.evaluation.linear_problem import Array, Problem

_BIAS_PENALTY = 1e-6  # keeps a bias finite when an inner fold lacks its class


def fit(problem: Problem, penalty: float, start: Array, tolerance: float = 1e-3) -> Array:
    """The weights, once a step gains about `tolerance` in the summed cost."""
    penalties = np.full((len(start), 1), penalty)
    penalties[-1] = _BIAS_PENALTY
    solve = _newton if problem.suits_newton else _lbfgs
    return solve(problem, penalties, start, tolerance)


def _newton(problem: Problem, penalties: Array, W: Array, tolerance: float) -> Array:
    on_diagonal = np.diag(np.tile(penalties[:, 0], W.shape[1]))
    cost, gradient, h = problem.cost(W, penalties)
    for _ in range(50):
        hessian = _hessian(problem, h) + on_diagonal
        step = np.linalg.solve(hessian, gradient.T.ravel()).reshape(W.T.shape).T
        if problem.regression or (gradient * step).sum() < 50 * tolerance:  # the last step gains nearly all
            return W - step
        before = cost
        for _ in range(30):
            cost, gradient, h = problem.cost(W - step, penalties)
            if cost <= before:
                break
            step /= 2
        W = W - step
    return W


def _hessian(problem: Problem, h: Array) -> Array:
    """Of the loss, with the parameters in the order of W's columns."""
    if problem.regression:
        return problem.gram
    x = problem.weighted_x
    if h.shape[1] == 1:
        scaled = np.sqrt(h * (1 - h)) * x
        return scaled.T @ scaled
    # For a softmax, block (j, k) is the sum of weight (h_j [j = k] - h_j h_k) x x^T.
    by_class = (h[:, :, None] * x[:, None, :]).reshape(len(x), -1)
    hessian = -(by_class.T @ by_class)
    for first in range(0, len(hessian), x.shape[1]):
        block = slice(first, first + x.shape[1])
        hessian[block, block] += by_class[:, block].T @ x
    return hessian


def _lbfgs(problem: Problem, penalties: Array, start: Array, tolerance: float) -> Array:
    # A rare category curves the cost far less than a number does. Scaling each weight evens that out.
    x, weights = problem.x, problem.weights
    squares = x.power(2).T @ weights if sparse.issparse(x) else np.einsum("ri,ri,r->i", x, x, weights.astype(x.dtype))
    curvature = np.append(squares, weights.sum())[:, None] * (1 if problem.regression else 0.1)
    scale = 1 / np.sqrt(curvature + penalties)

    def cost_and_gradient(flat: Array) -> tuple[float, Array]:
        cost, gradient, _ = problem.cost(scale * flat.reshape(start.shape), penalties)
        return cost, (scale * gradient).ravel()

    options = {"maxiter": 200, "maxfun": 300, "ftol": tolerance / len(weights), "gtol": tolerance}
    found = minimize(cost_and_gradient, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
    W: Array = scale * found.x.reshape(start.shape)
    return W
