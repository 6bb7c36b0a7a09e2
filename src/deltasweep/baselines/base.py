"""What a network has to beat. Each baseline is fitted on one fold's training rows, and tunes itself within them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from deltasweep.baselines.sampling import BaselineFold
from deltasweep.metrics.predictions import Array

Learner = Callable[[BaselineFold], Array]  # gives the outputs for the held-out rows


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
