"""The Kaplan-Meier estimate. A label is a row's time, 1 for the event or 0, and with `data.entry` its entry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def entries(labels: Array) -> Array:
    """A row is at risk after this time, up to and including its own. One that leaves as it enters has that instant."""
    if labels.shape[1] < 3:
        return np.full(len(labels), -np.inf)
    time, _, entry = labels.T
    return np.where(entry > 0, np.minimum(entry, np.nextafter(time, 0)), -np.inf)


def continues(labels: Array) -> NDArray[np.bool_]:
    """Which rows enter just as the row before them is censored, as a person's next spell does."""
    time, event, entry = labels.T
    return np.append(False, (entry[1:] == time[:-1]) & (entry[1:] > 0) & (event[:-1] == 0))


@dataclass(frozen=True)
class KaplanMeier:
    """The share of rows that remain, as a step function of time."""

    times: Array  # at which rows leave or enter; each once, rising
    ended: Array  # at each time, the weight of the rows that end in what is counted
    at_risk: Array  # and of those that could have

    @classmethod
    def of_events(cls, labels: Array, weights: Array | None = None, start: float = 0) -> "KaplanMeier":
        """With a `start`, it is the share of those that last beyond it."""
        weights = np.ones(len(labels)) if weights is None else weights
        time, event, entry = labels[:, 0], labels[:, 1], entries(labels)
        is_late = entry > 0
        times = np.union1d(time, entry[is_late])

        def at_each_time(when: Array, amounts: Array) -> Array:
            return np.bincount(np.searchsorted(times, when), amounts, len(times))

        leaving, entering = at_each_time(time, weights), at_each_time(entry[is_late], weights[is_late])
        at_risk = (leaving - entering)[::-1].cumsum()[::-1].clip(min=0)
        return cls(times, at_each_time(time, weights * event * (time >= start)), at_risk)

    @property
    def hazards(self) -> Array:
        return np.divide(self.ended, self.at_risk, np.zeros(len(self.times)), where=self.ended > 0).clip(max=1)

    def after(self, times: Any) -> Array:
        return np.asarray(self._steps[np.searchsorted(self.times, times, "right")])

    def before(self, times: Any) -> Array:
        return np.asarray(self._steps[np.searchsorted(self.times, times, "left")])

    def at_risk_at(self, times: Any) -> Array:
        return np.asarray(np.append(self.at_risk, 0)[np.searchsorted(self.times, times)])

    @property
    def _steps(self) -> Array:
        return np.append(1, np.cumprod(1 - self.hazards))


def excess_events(labels: Array) -> Array:
    """Each row's event, less the events expected of an average row in its time. The log-rank test adds these up."""
    curve = KaplanMeier.of_events(labels)
    expected = np.append(0, curve.hazards.cumsum())
    by_its_time, by_its_entry = expected[np.searchsorted(curve.times, [labels[:, 0], entries(labels)], "right")]
    excess: Array = labels[:, 1] - (by_its_time - by_its_entry)
    return excess


def median_time(labels: Array) -> float | None:
    """The first time by which half have had the event. None if follow-up ends before that."""
    curve = KaplanMeier.of_events(labels)
    reached = curve.times[curve.after(curve.times) <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else None
