"""A model of the time to an event. Its networks give a hazard for each period, and its outputs are risks by time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .classification import ClassTarget
from .columns.base import Column
from .networks import Array
from .schema import BaseRule, Target


def time_text(time: float) -> str:
    """As it stands in the name of a column or a metric."""
    return np.format_float_positional(float(time), trim="-")


@dataclass(frozen=True)
class Ending(ClassTarget):
    """The column that says how follow-up ended: class 1 is the event. With no labels, being filled says it."""

    blank: int | None = None  # the class of an empty cell; None leaves its row out
    marks_censoring: bool = False  # whether 1 means that there was no event
    is_a_sign: bool = False  # on the time, as in 108+


@dataclass(frozen=True, kw_only=True)
class TimeTarget(Target):
    """`column` holds the times. The start and the three lists are set once the training rows are known."""

    event: Ending
    ends: tuple[Column, ...] = ()  # `column`, and any others that hold the time for some rows
    since: Column | None = None  # from which the times are counted
    entry: Column | None = None
    unit: str = ""  # of time, if the table tells it
    events: int = 0  # in the table that it was found in; 0 if that is not known
    start: float = 0.0  # where all rows enter late, the risks are of those that last until then
    horizons: tuple[float, ...] = ()  # at which risks are returned and scored
    edges: tuple[float, ...] = ()  # the ends of the spans on which every configuration's log loss is taken
    times: tuple[float, ...] = ()  # one for each output: the horizons, the edges, and enough more for a curve

    kind = "survival"

    def __post_init__(self) -> None:
        """JSON has neither classes nor tuples."""
        if isinstance(self.event, dict):
            object.__setattr__(self, "event", Ending(**self.event))
        first, *others = map(_column, self.ends or [Column(self.column, "number", durations=True)])
        markers = tuple(dict.fromkeys([*first.markers, *self.markers]))
        object.__setattr__(self, "ends", (replace(first, markers=markers), *others))
        for name in ("since", "entry"):
            object.__setattr__(self, name, _column(getattr(self, name)))
        for name in ("horizons", "edges", "times"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def width(self) -> int:
        return len(self.times)

    @property
    def explained(self) -> dict[int, str]:
        return {self.times.index(self.horizons[-1]): f"risk_{time_text(self.horizons[-1])}"}

    @property
    def time_shares(self) -> Array:
        """The time that each output stands for, up to the last horizon, on a curve that is straight between them."""
        ends = np.minimum([0, *self.times, self.times[-1]], self.horizons[-1])
        shares: Array = (ends[2:] - ends[:-2]) / 2
        return shares

    @property
    def units(self) -> dict[str, str]:
        return {self.column: self.unit} if self.unit else {}

    @property
    def event_in_words(self) -> str:
        return f"{self.event.column} is {self.event.classes[1]}"

    @property
    def counted_from(self) -> str:
        """Two models that differ in this are scored on different follow-up."""
        since = f"since {self.since.name}" if self.since else "from time 0"
        return f"{since}, entering at {self.entry.name}" if self.entry else since

    def time_in_words(self, unit: str = "") -> str:
        """`days since enrolled`. A given unit goes before the table's."""
        unit = unit or self.unit or f"the unit of {self.column!r}"
        return f"{unit} since {self.since.name}" if self.since else unit

    def aside(self, units: Mapping[str, str]) -> str:
        start = f", from {time_text(self.start)} on" if self.start else ""
        return f" ({self.event_in_words}; time in {self.time_in_words(units.get(self.column, ''))}{start})"

    def for_display(self) -> dict[str, Any]:
        about = {"event": self.event_in_words, "since": self.since and self.since.name, "start": self.start}
        return about | {"events": self.events, "horizons": self.horizons, "times": self.times}

    def time_without_event(self, risks: Array) -> Array:
        """Its expected value up to the last horizon, which is the area above the curve of risks."""
        time_lost: Array = (risks * self.time_shares).sum(1)
        return self.horizons[-1] - time_lost


def _column(saved: Any) -> Any:
    return Column.restored(saved) if isinstance(saved, dict) else saved


@dataclass(frozen=True)
class Periods:
    """Time as one fold's network sees it. The periods end with the fold's last event, after which risks stay level.

    Time is counted in expected events: a period's length times its rate. So the network's hazards are multiples of
    the fold's own, z = 0 is the best guess, and the unit of time plays no part.
    """

    cuts: list[float]  # the target's start, and the end of each period; an empty one only fills up their number
    rates: list[float]  # events over exposure, among the fold's training rows
    times: list[float]  # of the target's outputs
    resolution: float  # the smallest difference between two of the fold's times, such as 1 for whole days

    def exposures(self, times: NDArray[Any]) -> Array:
        """Shape (time, period): the part of each period that lies before the time, in expected events."""
        exposures: Array = np.clip(times[:, None] - self.cuts[:-1], 0, np.diff(self.cuts)) * self.rates
        return exposures

    def encode(self, labels: NDArray[Any]) -> Array:
        """From each row's time, event and any entry to its e and then its y, each with a column for each period.

        An event on day 5 came at some point in that day, so it is given half of it. With a whole day, heavy ties
        would make every risk too low. A time of 0 counts as half a day, so that its event has some exposure too.
        """
        time, event = np.maximum(labels[:, 0], self.resolution / 2), labels[:, 1]
        y = event[:, None] * (time[:, None] > self.cuts[:-1]) * (time[:, None] <= self.cuts[1:])
        e = self.exposures(time)
        if labels.shape[1] > 2:  # the time before a row enters is no exposure: it could not have been seen to end then
            e -= self.exposures(np.minimum(labels[:, 2], time - self.resolution / 2))
        last_day = np.minimum(e, np.multiply(self.rates, self.resolution))
        return np.hstack([e - y * last_day / 2, y])

    def decode(self, hazards: NDArray[Any]) -> Array:
        """risk(t) = 1 - exp(-sum of each period's hazard x its part before t)"""
        risks: Array = -np.expm1(-hazards @ self.exposures(np.array(self.times)).T)
        return risks


@dataclass(frozen=True)
class Risks(BaseRule):
    """The rule: a risk at each horizon, and the expected time without the event."""

    def adjust(self, risks: Array) -> Array:
        """Not even rounding may let a risk fall with time, or pass 1."""
        return np.maximum.accumulate(risks, axis=1).clip(max=1)

    def columns(self, outputs: Array, target: Target) -> dict[str, NDArray[Any]]:
        assert isinstance(target, TimeTarget)
        columns = {"prediction": target.time_without_event(outputs)}
        for horizon in target.horizons:
            columns[f"risk_{time_text(horizon)}"] = outputs[:, target.times.index(horizon)]
        return columns
