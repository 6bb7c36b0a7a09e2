"""What a network has to beat. Each baseline is fitted on one fold's training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from deltasweep.metrics.predictions import Array
from deltasweep.portable.networks import Networks
from deltasweep.portable.parts import Predictor

Index = NDArray[np.int64]
Result = TypeVar("Result")  # `FoldModel`, or for a guess the outputs that it gives every row


@dataclass(frozen=True)
class BaselineFold:
    """What a baseline learns from in one fold."""

    x: NDArray[Any]
    y: NDArray[Any]
    weights: NDArray[np.float64]
    groups: Index
    x_new: NDArray[Any]  # the held-out rows
    y_new: NDArray[Any]  # only for early stopping
    weights_new: NDArray[np.float64]
    seed: int = 0
    should_stop: Callable[[], bool] = bool  # asked after each round

    def at(self, rows: NDArray[Any]) -> "BaselineFold":
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], groups=self.groups[rows])

    def fit(self, learner: Callable[["BaselineFold"], Result]) -> Result:
        """The learner sees weights that are positive and average 1."""
        fold = self if self.weights.all() else self.at(self.weights > 0)
        return learner(replace(fold, weights=fold.weights / fold.weights.mean()))


def deal(y: NDArray[Any], groups: Index, parts: int, random: np.random.Generator) -> Index:
    """Each row's part. Groups are dealt out whole in the order of their targets, so that the parts are alike."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    if not group_of_row.any():  # a single group can only be parted by rows
        group_of_row = np.arange(len(y))
    means = np.bincount(group_of_row, y) / np.bincount(group_of_row)
    places = np.lexsort((random.random(len(means)), means)).argsort()
    part_of_row: Index = places[group_of_row] % parts
    return part_of_row


@dataclass(frozen=True)
class FoldModel:
    """One fold's model. Trees grow in rounds, and a linear model has only one."""

    predictor: Predictor  # after its best round
    losses: Array  # on the held-out rows, after each round
    held_out: Callable[[int], Array]  # its outputs for those rows, after so many rounds

    @classmethod
    def of(cls, predictor: Predictor, fold: BaselineFold) -> "FoldModel":
        outputs = predictor.outputs(fold.x_new)
        return cls(predictor, np.zeros(1), lambda rounds: outputs)


def linear_model(W: Array, b: Array, output: str, fold: BaselineFold) -> FoldModel:
    """As a network with no hidden layer, whose activation thus plays no part."""
    return FoldModel.of(Networks([(W[None].astype(np.float32), b[None].astype(np.float32))], "sigmoid", output), fold)


def with_every_class(learner: Callable[[BaselineFold], Result], classes: int, fold: BaselineFold) -> Result:
    """A class that these rows lack gets half of an average row, so that its log loss is finite."""
    absent = np.setdiff1d(np.arange(classes), fold.y)
    if len(absent):
        fold = replace(
            fold,
            x=np.vstack([fold.x, np.tile(fold.x.mean(0), (len(absent), 1))]),
            y=np.append(fold.y, absent),
            weights=np.append(fold.weights, np.full(len(absent), 0.5)),
            groups=np.append(fold.groups, fold.groups.max() + 1 + absent),
        )
    return learner(fold)


def class_shares(fold: BaselineFold) -> Array:
    return np.asarray(np.bincount(fold.y, fold.weights) / fold.weights.sum())


def mean(fold: BaselineFold) -> Array:
    return np.full(1, np.average(fold.y, weights=fold.weights) if np.ptp(fold.y) else fold.y[0], np.float64)
