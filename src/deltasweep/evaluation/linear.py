"""Ridge and logistic regression, with the penalty chosen by cross-validation.

Each fit starts from that of the penalty before, so that it needs only a step or two.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from deltasweep.evaluation.linear_problem import Array, Problem, log_softmax, logits
from deltasweep.evaluation.linear_solvers import fit
from deltasweep.evaluation.sampling import Index, deal, subsample

_PENALTIES = 4.0 ** np.arange(7, -4, -1)  # from 16,384, which leaves little but the bias, down to 1/64
_INNER_FOLDS = 4
_TUNING_ROWS = 4_000
_TUNING_WORK = 250_000  # rows x parameters x inner folds; a large table tunes on fewer of its inner folds
_ROUGH = 0.03  # the tolerance of a fit that only ranks penalties


def linear(
    x: NDArray[Any], y: NDArray[Any], weights: Array, x_new: NDArray[Any], classes: int, groups: Index, seed: int
) -> Array:
    """Probabilities of the classes or, with no classes, values."""
    random = np.random.default_rng(seed)
    problem = Problem(x, _targets(y, classes), weights, regression=not classes)
    if problem.suits_newton:
        problem = replace(problem, x=x.astype(np.float64))
    elif np.count_nonzero(x) < x.size / 8:
        problem = replace(problem, x=sparse.csr_array(x).astype(np.float64))
    rows = subsample(y, classes, _TUNING_ROWS, random)
    part_of_row = deal(y[rows], groups[rows], _INNER_FOLDS, random)
    penalty, start = _best_penalty(problem.at(rows), part_of_row)
    W = fit(problem, penalty, start if len(rows) == len(y) else problem.zeros)
    z = logits(x_new, W)
    if not classes:
        return z
    return expit(np.hstack([-z, z])) if classes == 2 else np.exp(log_softmax(z))


def _best_penalty(problem: Problem, part_of_row: Index) -> tuple[float, Array]:
    """The penalty with the lowest held-out loss, and weights near its solution."""
    affordable = max(1, _TUNING_WORK // (len(part_of_row) * problem.zeros.size))
    if problem.regression and problem.suits_newton:
        affordable = _INNER_FOLDS
    parts = [part_of_row == part for part in np.unique(part_of_row)[:affordable]]
    folds = [(problem.at(np.flatnonzero(~part)), problem.at(np.flatnonzero(part))) for part in parts]
    fits = [problem.zeros for _ in folds]
    best_loss, best_penalty, best_fit = np.inf, _PENALTIES[0], problem.zeros
    for penalty in _PENALTIES:
        fits = [fit(training, penalty, W, _ROUGH) for (training, _), W in zip(folds, fits, strict=True)]
        loss = sum(held_out.loss(W)[0] for (_, held_out), W in zip(folds, fits, strict=True))
        if loss < best_loss:
            best_loss, best_penalty, best_fit = loss, penalty, np.mean(fits, axis=0)
        elif loss > best_loss + 2 or loss > 1.02 * best_loss:  # clearly past the best, and weaker penalties are slow
            break
    return float(best_penalty), best_fit


def _targets(y: NDArray[Any], classes: int) -> Array:
    return np.eye(classes)[y] if classes > 2 else y[:, None].astype(np.float64)
