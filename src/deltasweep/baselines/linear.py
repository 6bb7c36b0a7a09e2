"""The linear baselines: ridge and logistic regression, with the penalty chosen by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.linear_model import Ridge

from deltasweep.baselines.base import BaselineFold, FoldModel, Index, deal, linear_model, mean
from deltasweep.metrics.predictions import Array
from deltasweep.metrics.regression_intervals import ProportionalHazards
from deltasweep.support.process import filters_restored

_PENALTIES = 4.0 ** np.arange(7, -4, -1)  # from 16,384, which leaves little but the bias, down to 1/64
_BIAS_PENALTY = 1e-6  # keeps a bias finite when an inner fold lacks its class
_INNER_FOLDS = 4
_TUNING_ROWS = 4_000
_TUNING_WORK = 250_000  # rows x parameters x inner folds; a large table tunes on fewer of its inner folds
_ROUGH, _FINE = 0.03, 1e-4  # the tolerance of a fit that only ranks penalties, and of the last fit
_NEWTON_PARAMETERS = 160  # beyond this, a Hessian costs more than it saves
_EXACT_INPUTS = 500  # up to this many, ridge is solved exactly, for all penalties at once


def ridge(fold: BaselineFold) -> FoldModel:
    centre, spread = mean(fold), fold.y.std(dtype=np.float64) or 1
    x, y, weights = fold.x, (fold.y - centre) / spread, fold.weights
    is_exact = x.shape[1] <= _EXACT_INPUTS
    x, solver = (x, "cholesky") if is_exact else (_compact(x), "sparse_cg")
    inner = inner_folds(fold, np.zeros(len(y)), 1 if is_exact else x.shape[1] + 1)

    def held_out_losses(penalties: Any, training: Index, held_out: Index) -> Any:
        targets = np.tile(y[training, None], len(penalties))  # Ridge gives each target its own penalty
        model = Ridge(penalties, solver=solver).fit(x[training].astype(np.float64), targets, weights[training])
        errors = model.predict(x[held_out]).reshape(len(held_out), -1) - y[held_out, None]
        return weights[held_out] @ errors**2 / 2

    def losses() -> Iterator[float]:
        for penalties in [_PENALTIES] if is_exact else _PENALTIES[:, None]:
            yield from np.sum([held_out_losses(penalties, *rows) for rows in inner], axis=0)

    with filters_restored():  # scikit-learn sets warning filters, which two threads at once could leave behind
        model = Ridge(_PENALTIES[_lowest(losses())], solver=solver).fit(x.astype(np.float64), y, weights)
    return linear_model(spread * model.coef_[None], centre + spread * model.intercept_, "linear", fold)


def logistic(fold: BaselineFold) -> FoldModel:
    x, y, weights, classes = fold.x, fold.y, fold.weights, fold.y.max() + 1
    targets = np.eye(classes)[y] if classes > 2 else y[:, None].astype(np.float64)
    start = np.zeros((targets.shape[1], x.shape[1] + 1))
    model = Logistic(x.astype(np.float64) if start.size <= _NEWTON_PARAMETERS else _compact(x), targets, weights)
    penalty = best_penalty(model, inner_folds(fold, y, start.size), start)
    W = model.fit(penalty, start, _FINE)
    return linear_model(W[:, :-1], W[:, -1], "softmax", fold)


def inner_folds(fold: BaselineFold, strata: NDArray[Any], parameters: int) -> list[tuple[Index, Index]]:
    """The training rows and held-out rows of each."""
    random = np.random.default_rng(fold.seed)
    rows = _subsample(strata, _TUNING_ROWS, random)
    part_of_row = deal(fold.y[rows], fold.groups[rows], _INNER_FOLDS, random)
    affordable = max(1, _TUNING_WORK // (len(rows) * parameters))
    return [(rows[part_of_row != part], rows[part_of_row == part]) for part in np.unique(part_of_row)[:affordable]]


def _subsample(strata: NDArray[Any], most: int, random: np.random.Generator) -> Index:
    """At most this many rows. The commonest strata are thinned first, so that a rare one keeps its rows."""
    place_in_stratum = np.zeros(len(strata), dtype=np.int64)
    for stratum in np.unique(strata):
        rows = strata == stratum
        place_in_stratum[rows] = random.permutation(rows.sum())
    return np.sort(np.argsort(place_in_stratum, kind="stable")[:most])


def best_penalty(model: "Logistic | ProportionalHazards", inner: list[tuple[Index, Index]], start: Array) -> float:
    """The one with the lowest loss on the inner folds' held-out rows."""
    folds = [(model.at(training), model.at(held_out)) for training, held_out in inner]

    def losses() -> Iterator[float]:
        fits = [start] * len(folds)
        for penalty in _PENALTIES:  # with a warm start from the fit before, each needs only a few steps
            fits = [training.fit(penalty, W) for (training, _), W in zip(folds, fits, strict=True)]
            yield sum(held_out.loss(W)[0] for (_, held_out), W in zip(folds, fits, strict=True))

    return float(_PENALTIES[_lowest(losses())])


def _lowest(losses: Iterator[float]) -> int:
    """The place of the lowest loss. It stops once they clearly rise again, since weak penalties are slow to fit."""
    seen = []
    for loss in losses:
        seen.append(loss)
        if loss > min(seen) + 2 or loss > 1.02 * min(seen):
            break
    return int(np.argmin(seen))


@dataclass(frozen=True)
class Logistic:
    """The model of scikit-learn's LogisticRegression(C=1/penalty). W is (output, input + 1), with the bias last.

    A study makes some 150 of these fits. SciPy's L-BFGS solves the large ones, and Newton's method is written out for
    the small ones. On 200 rows they take 0.04 CPU seconds in all, against 0.5 by scikit-learn, which would double the
    study's time. L-BFGS takes 0.11, but it wakes BLAS's threads: on a busy machine, a study then took 14 s, not 1.
    """

    x: Any  # (row, input), dense or sparse
    y: Array  # (row, output): 0 or 1, or a one-hot row
    weights: Array

    def at(self, rows: Index) -> "Logistic":
        return Logistic(self.x[rows], self.y[rows], self.weights[rows])

    def loss(self, W: Array) -> tuple[float, Array]:
        """The summed log loss, and the probabilities h."""
        z = _logits(self.x, W)
        if len(W) == 1:
            return float(self.weights @ (np.logaddexp(0, z) - self.y * z)[:, 0]), expit(z)
        log_h = log_softmax(z, axis=1)
        return -float((self.weights @ (self.y * log_h)).sum()), np.exp(log_h)

    def fit(self, penalty: float, start: Array, tolerance: float = _ROUGH) -> Array:
        """The weights, once a step gains about `tolerance` in the summed cost."""
        penalties = np.append(np.full(self.x.shape[1], penalty), _BIAS_PENALTY)
        solve = self._newton if start.size <= _NEWTON_PARAMETERS else self._lbfgs
        return solve(penalties, start, tolerance)

    def _cost(self, W: Array, penalties: Array) -> tuple[float, Array, Array]:
        """The loss with its penalty, the gradient of that, and the probabilities."""
        loss, h = self.loss(W)
        d = self.weights[:, None] * (h - self.y)
        gradient = np.vstack([_times(self.x.T, d), d.sum(0)]).T + penalties * W
        return loss + float((penalties * W**2).sum() / 2), gradient, h

    def _newton(self, penalties: Array, W: Array, tolerance: float) -> Array:
        on_diagonal = np.diag(np.tile(penalties, len(W)))
        cost, gradient, h = self._cost(W, penalties)
        for _ in range(50):
            step = np.linalg.solve(self._hessian(h) + on_diagonal, gradient.ravel()).reshape(W.shape)
            if (gradient * step).sum() < 50 * tolerance:  # the last step gains nearly all
                return W - step
            before = cost
            for _ in range(30):
                cost, gradient, h = self._cost(W - step, penalties)
                if cost <= before:
                    break
                step /= 2
            W = W - step
        return W

    @cached_property
    def _weighted_x(self) -> Array:
        """x and the bias's column of ones, times the root of each row's weight."""
        return np.sqrt(self.weights)[:, None] * np.hstack([self.x, np.ones((len(self.y), 1))])

    def _hessian(self, h: Array) -> Any:
        """Block (j, k) is the sum of weight (h_j [j = k] - h_j h_k) x x^T."""
        x = self._weighted_x
        if h.shape[1] == 1:
            scaled = np.sqrt(h * (1 - h)) * x
            return scaled.T @ scaled
        by_class = (h[:, :, None] * x[:, None, :]).reshape(len(x), -1)
        hessian = -(by_class.T @ by_class)
        for first in range(0, len(hessian), x.shape[1]):
            block = slice(first, first + x.shape[1])
            hessian[block, block] += by_class[:, block].T @ x
        return hessian

    def _lbfgs(self, penalties: Array, start: Array, tolerance: float) -> Array:
        # A rare category curves the cost far less than a number does. Scaling each weight evens that out.
        x, weights = self.x, self.weights.astype(self.x.dtype)
        squares = x.power(2).T @ weights if sparse.issparse(x) else np.einsum("ri,ri,r->i", x, x, weights)
        scale = 1 / np.sqrt(0.1 * np.append(squares, self.weights.sum()) + penalties)

        def cost_and_gradient(flat: Array) -> tuple[float, Array]:
            cost, gradient, _ = self._cost(scale * flat.reshape(start.shape), penalties)
            return cost, (scale * gradient).ravel()

        options = {"maxiter": 200, "maxfun": 300, "ftol": tolerance / len(weights), "gtol": tolerance}
        found = minimize(cost_and_gradient, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
        W: Array = scale * found.x.reshape(start.shape)
        return W


def _compact(x: Any) -> Any:
    """Sparse, if it is mostly zeros."""
    return sparse.csr_array(x).astype(np.float64) if np.count_nonzero(x) < x.size / 8 else x


def _logits(x: Any, W: Array) -> Array:
    z: Array = _times(x, W[:, :-1].T) + W[:, -1]
    return z


def _times(x: Any, W: Array) -> Array:
    """x W in the precision of x, since NumPy would otherwise copy all of x as float64."""
    return np.asarray(x @ W.astype(x.dtype, copy=False), dtype=np.float64)
