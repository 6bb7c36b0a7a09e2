"""The cost of a linear model:  sum_i weight_i loss_i + (penalty / 2) sum W^2.

That is the cost of scikit-learn's Ridge(alpha=penalty) and LogisticRegression(C=1/penalty).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from deltasweep.evaluation.sampling import Index

Array = NDArray[np.float64]

_NEWTON_PARAMETERS = 160  # beyond this, a Hessian costs more than it saves
_RIDGE_INPUTS, _RIDGE_CELLS = 500, 5_000_000  # ridge has one Hessian for all penalties, so it can afford more


@dataclass(frozen=True)
class Problem:
    x: Any  # (row, input), dense or sparse
    y: Array  # (row, output): a number, 0 or 1, or a one-hot row
    weights: Array
    regression: bool

    def at(self, rows: Index) -> "Problem":
        return Problem(self.x[rows], self.y[rows], self.weights[rows], self.regression)

    @property
    def zeros(self) -> Array:
        """W of shape (input + 1, output). Its last line is the bias."""
        return np.zeros((self.x.shape[1] + 1, self.y.shape[1]))

    @property
    def suits_newton(self) -> bool:
        if sparse.issparse(self.x):
            return False
        small_ridge = self.regression and self.x.shape[1] <= _RIDGE_INPUTS and self.x.size <= _RIDGE_CELLS
        return bool(small_ridge or self.zeros.size <= _NEWTON_PARAMETERS)

    @cached_property
    def weighted_x(self) -> Array:
        """x and the bias's column of ones, times the root of each row's weight."""
        return np.sqrt(self.weights)[:, None] * np.hstack([self.x, np.ones((len(self.y), 1))])

    @cached_property
    def gram(self) -> Array:
        return self.weighted_x.T @ self.weighted_x

    def loss(self, W: Array) -> tuple[float, Array]:
        """The summed loss, and the outputs h."""
        z = logits(self.x, W)
        if self.regression:
            return float(self.weights @ (z - self.y)[:, 0] ** 2 / 2), z
        if z.shape[1] == 1:
            return float(self.weights @ (np.logaddexp(0, z) - self.y * z)[:, 0]), expit(z)
        log_h = log_softmax(z)
        return -float((self.weights @ (self.y * log_h)).sum()), np.exp(log_h)

    def cost(self, W: Array, penalties: Array) -> tuple[float, Array, Array]:
        """The loss with its penalty, the gradient of that, and the outputs h."""
        loss, h = self.loss(W)
        d = self.weights[:, None] * (h - self.y)
        gradient = np.vstack([_times(self.x.T, d), d.sum(0)]) + penalties * W
        return loss + float((penalties * W**2).sum() / 2), gradient, h


def logits(x: Any, W: Array) -> Array:
    z: Array = _times(x, W[:-1]) + W[-1]
    return z


def _times(x: Any, W: Array) -> Array:
    """x W in the precision of x, since NumPy would otherwise copy all of x as float64."""
    return np.asarray(x @ W.astype(x.dtype, copy=False), dtype=np.float64)


def log_softmax(z: Array) -> Array:
    z = z - z.max(1, keepdims=True)
    log_h: Array = z - np.log(np.exp(z).sum(1, keepdims=True))
    return log_h
