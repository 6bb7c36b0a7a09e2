"""A user's own metric. It ranks a sweep and is scored beside the others, but it has no interval."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from deltasweep.errors import UserError
from deltasweep.metrics.definitions import METRICS
from deltasweep.metrics.predictions import Predictions
from deltasweep.settings.own import Own

_TAKEN = ("cost", "coverage", "calibration_slope", "calibration_intercept")  # after train_ or test_, like METRICS


class Metric(NamedTuple):
    """A function(truth, predicted) of two NumPy arrays that returns one number, and which way is better."""

    function: Callable[..., Any]
    higher_is_better: bool


class OwnMetric:
    undefined_if = "your function gives no finite number"
    no_interval = "nothing is known of how your own metric varies"

    def __init__(self, setting: Own) -> None:
        self._setting = setting
        self._function, self.higher_is_better = setting.load(Metric)
        if not isinstance(self.higher_is_better, bool):
            raise UserError(f"higher_is_better of {setting} must be True or False, not {self.higher_is_better!r}.")
        self._takes = setting.call(inspect.signature, self._function).parameters
        is_taken = re.sub(r"_(\d+|std|low|high)$", "", setting.name) in (*METRICS, *_TAKEN)
        self.name = self.label = f"own_{setting.name}" if is_taken else setting.name

    def loss(self, value: float) -> float:
        return -value if self.higher_is_better else value

    def check(self, has_weights: bool) -> None:
        if has_weights and "sample_weight" not in self._takes:
            raise UserError(f"data.weight weighs every metric, so give {self._setting} the argument sample_weight.")

    def score(self, predictions: Predictions) -> float:
        truth, predicted = predictions.truth.copy(), predictions.predicted().copy()  # it may change them
        offered = {"sample_weight": predictions.row_weights().copy(), "threshold": predictions.threshold}
        keywords = {name: value for name, value in offered.items() if name in self._takes}
        value = self._setting.call(self._function, truth, predicted, **keywords)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            what = f"an array of shape {np.shape(value)}" if np.ndim(value) else repr(value)
            raise UserError(f"{self._setting} must return one number for all the rows, not {what}.")
        return float(value) if np.isfinite(value) else np.nan


@cache
def own_metric(setting: str | None) -> OwnMetric | None:
    """By the value of `evaluate.metric`."""
    return OwnMetric(setting) if isinstance(setting, Own) else None


def own_scores(folds: Sequence[Predictions], setting: str | None) -> dict[str, list[float]]:
    """As `fold_scores`. Empty unless `evaluate.metric` is the user's own."""
    metric = own_metric(setting)
    return {metric.name: [metric.score(fold) for fold in folds]} if metric else {}
