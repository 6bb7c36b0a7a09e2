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


def subsample(strata: NDArray[Any], most: int, random: np.random.Generator) -> Index:
    """At most this many rows. The commonest strata are thinned first, so that a rare one keeps its rows."""
    place_in_stratum = np.zeros(len(strata), dtype=np.int64)
    for stratum in np.unique(strata):
        rows = strata == stratum
        place_in_stratum[rows] = random.permutation(rows.sum())
    return np.sort(np.argsort(place_in_stratum, kind="stable")[:most])


@dataclass(frozen=True)
class Baseline:
    label: str  # as it stands in a sentence
    learner: Learner
    heading: str = ""  # in a table, where that differs

    def predict(self, lesson: BaselineFold) -> Array:
        """The learner sees weights that are positive and average 1."""
        if not lesson.weights.all():
            lesson = lesson.at(lesson.weights > 0)
        return self.learner(replace(lesson, weights=lesson.weights / lesson.weights.mean()))


def on_present_classes(learner: Learner, classes: int, lesson: BaselineFold) -> Array:
    """A class that these rows lack counts as half a row, so that its log loss is finite."""
    present, labels = np.unique(lesson.y, return_inverse=True)
    probabilities = np.full((len(lesson.x_new), classes), 0.5 / len(labels))
    probabilities[:, present] = learner(replace(lesson, y=labels)) if len(present) > 1 else 1
    probabilities /= probabilities.sum(1, keepdims=True)
    return probabilities


def on_a_standard_scale(learner: Learner, lesson: BaselineFold) -> Array:
    y = lesson.y
    if not np.ptp(y):
        return np.full((len(lesson.x_new), 1), float(y[0]))
    centre, spread = y.mean(dtype=np.float64), y.std(dtype=np.float64)
    return np.asarray(centre + spread * learner(replace(lesson, y=(y - centre) / spread)))


def class_trees(lesson: BaselineFold) -> Array:
    from deltasweep.baselines.boosting import boosted_classes  # most runs do not need this slow import

    return boosted_classes(lesson)


def number_trees(lesson: BaselineFold, loss: str = "squared_error") -> Array:
    from deltasweep.baselines.boosting import boosted_numbers

    return boosted_numbers(lesson, loss)


def class_shares(lesson: BaselineFold) -> Array:
    return np.tile(np.bincount(lesson.y, lesson.weights) / lesson.weights.sum(), (len(lesson.x_new), 1))


def mean(lesson: BaselineFold) -> Array:
    return np.full((len(lesson.x_new), 1), np.average(lesson.y, weights=lesson.weights))
