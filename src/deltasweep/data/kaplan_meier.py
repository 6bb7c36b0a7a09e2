"""The Kaplan-Meier estimate. A label is a row's time, and 1 for the event or 0."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class KaplanMeier:
    """The share of rows that remain, as a step function of time."""

    times: Array  # each once, rising
    ended: Array  # at each time, the weight of the rows that end in what is counted
    at_risk: Array  # and of those that could have

    @classmethod
    def of_events(cls, labels: Array, weights: Array | None = None) -> "KaplanMeier":
        weights = np.ones(len(labels)) if weights is None else weights
        times, places = np.unique(labels[:, 0], return_inverse=True)
        leaving = np.bincount(places, weights, len(times))
        return cls(times, np.bincount(places, weights * labels[:, 1], len(times)), leaving[::-1].cumsum()[::-1])

    @classmethod
    def of_censoring(cls, labels: Array, weights: Array) -> "KaplanMeier":
        """Where an event and a censoring share a time, the event came first."""
        events = cls.of_events(labels, weights)
        censored = cls.of_events(np.column_stack([labels[:, 0], 1 - labels[:, 1]]), weights).ended
        return cls(events.times, censored, events.at_risk - events.ended)

    @property
    def hazards(self) -> Array:
        return np.divide(self.ended, self.at_risk, np.zeros(len(self.times)), where=self.ended > 0).clip(max=1)

    def after(self, times: Any) -> Array:
        return np.asarray(self._steps[np.searchsorted(self.times, times, "right")])

    def before(self, times: Any) -> Array:
        return np.asarray(self._steps[np.searchsorted(self.times, times, "left")])

    @property
    def _steps(self) -> Array:
        return np.append(1, np.cumprod(1 - self.hazards))


def excess_events(labels: Array) -> Array:
    """Each row's event, less the events expected of an average row in its time. The log-rank test adds these up."""
    curve = KaplanMeier.of_events(labels)
    time, event = labels.T
    excess: Array = event - curve.hazards.cumsum()[np.searchsorted(curve.times, time)]
    return excess


def median_time(labels: Array) -> float | None:
    """The first time by which half have had the event. None if follow-up ends before that."""
    curve = KaplanMeier.of_events(labels)
    reached = curve.times[curve.after(curve.times) <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else None
