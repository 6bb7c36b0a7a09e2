"""The simpler models that a network has to beat."""

from deltasweep.baselines.base import BaselineFold
from deltasweep.metrics.predictions import Array


def class_trees(fold: BaselineFold) -> Array:
    from deltasweep.baselines.boosting import boosted_classes  # most runs do not need this slow import

    return boosted_classes(fold)


def number_trees(fold: BaselineFold, loss: str = "squared_error") -> Array:
    from deltasweep.baselines.boosting import boosted_numbers

    return boosted_numbers(fold, loss)
