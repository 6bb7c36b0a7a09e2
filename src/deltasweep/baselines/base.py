"""What a network has to beat. Each baseline is fitted on one fold's training rows, and tunes itself within them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.metrics.predictions import Array

Index = NDArray[np.int64]

Learner = Callable[["BaselineFold"], Array]  # gives the outputs for the held-out rows


@dataclass(frozen=True)
class BaselineFold:
    """What a baseline learns from in one fold."""

    x: NDArray[Any]
    y: NDArray[Any]
    weights: NDArray[np.float64]
    groups: Index
    x_new: NDArray[Any]  # the held-out rows
    seed: int

    def at(self, rows: NDArray[Any]) -> "BaselineFold":
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], groups=self.groups[rows])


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
class Baseline:
    label: str  # as it stands in a sentence
    learner: Learner
    heading: str = ""  # in a table, where that differs

    def predict(self, fold: BaselineFold) -> Array:
        """The learner sees weights that are positive and average 1."""
        if not fold.weights.all():
            fold = fold.at(fold.weights > 0)
        return self.learner(replace(fold, weights=fold.weights / fold.weights.mean()))


def on_present_classes(learner: Learner, classes: int, fold: BaselineFold) -> Array:
    """A class that these rows lack counts as half a row, so that its log loss is finite."""
    present, labels = np.unique(fold.y, return_inverse=True)
    probabilities = np.full((len(fold.x_new), classes), 0.5 / len(labels))
    probabilities[:, present] = learner(replace(fold, y=labels)) if len(present) > 1 else 1
    probabilities /= probabilities.sum(1, keepdims=True)
    return probabilities


def on_a_standard_scale(learner: Learner, fold: BaselineFold) -> Array:
    y = fold.y
    if not np.ptp(y):
        return np.full((len(fold.x_new), 1), float(y[0]))
    centre, spread = y.mean(dtype=np.float64), y.std(dtype=np.float64)
    return np.asarray(centre + spread * learner(replace(fold, y=(y - centre) / spread)))


def class_shares(fold: BaselineFold) -> Array:
    return np.tile(np.bincount(fold.y, fold.weights) / fold.weights.sum(), (len(fold.x_new), 1))


def mean(fold: BaselineFold) -> Array:
    return np.full((len(fold.x_new), 1), np.average(fold.y, weights=fold.weights))
