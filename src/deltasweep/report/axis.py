"""An axis: its range, its label and its few ticks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

_MARGIN = 0.03  # of the range, at each end
_MOST_LETTERS = 36  # of all the ticks along a chart on a phone


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(cls, label: str, *values: ArrayLike, whole: bool = False) -> "Axis":
        """It reaches all the finite values, and has ticks at round numbers."""
        low, high = _range_of(values)
        places = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
        ticks = {float(place): _written(place) for place in places if low <= place <= high}
        return cls(label, low, high, _few(ticks))

    @classmethod
    def named(cls, label: str, names: Sequence[str]) -> "Axis":
        """The names stand at 0, 1, 2 and so on."""
        return cls(label, -0.5, len(names) - 0.5, _few(dict(enumerate(names))))

    @classmethod
    def of_ratios(cls, label: str, *logs: ArrayLike) -> "Axis":
        """For the logarithms, to base 10, of ratios around 1."""
        low, high = _range_of([*logs, 0])
        if high - low < 0.7:
            ratios = np.array(list(cls.over(label, [10**low, 10**high]).ticks))
        else:
            ratios = np.outer(10.0 ** np.arange(np.floor(low), high), [1, 2, 5] if high - low < 2.5 else [1]).ravel()
        ticks = {float(np.log10(ratio)): f"{ratio:g}" for ratio in ratios if 10**low <= ratio <= 10**high}
        return cls(label, low, high, ticks)

    @classmethod
    def of_settings(cls, label: str, values: Sequence[float]) -> tuple["Axis", dict[float, float]]:
        """For a swept key's values in order, with the place of each. Logarithmic if they span a factor of 10."""
        above_zero = [value for value in values if value > 0]
        if values[0] < 0 or len(above_zero) < 2 or above_zero[-1] < 10 * above_zero[0]:
            return cls.over(label, values), {value: value for value in values}

        logs = np.log10(above_zero)
        step = max(np.median(np.diff(logs)), np.ptp(logs) / 6)
        places = {value: float(np.log10(value) if value else logs[0] - step) for value in values}
        low, high = _range_of([list(places.values())])
        ticks: dict[float, str] = {}
        for value, place in places.items():
            if not ticks or place - max(ticks) > (high - low) / 8:
                ticks[place] = f"{value:.3g}"
        return cls(f"{label} (log scale)", low, high, ticks), places

    def percent(self, values: ArrayLike) -> NDArray[np.float64]:
        """How far along the axis each value lies."""
        shares: NDArray[np.float64] = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.round(100 * shares, 2)

    @property
    def widest(self) -> int:
        """The letters of the longest tick."""
        return max(map(len, self.ticks.values()), default=1)


def _range_of(arrays: Sequence[ArrayLike]) -> tuple[float, float]:
    values = np.concatenate([np.asarray(array, float).ravel() for array in arrays])
    values = values[np.isfinite(values)]
    if not len(values):
        return 0, 1
    margin = _MARGIN * (np.ptp(values) or abs(values[0]) or 1)
    return float(values.min() - margin), float(values.max() + margin)


def _written(number: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(number) < 1000 * size:
            return f"{number / size:.10g}{suffix}"
    return f"{number + 0:.10g}"


def _few(ticks: dict[float, str]) -> dict[float, str]:
    letters = len(ticks) * (1 + max(map(len, ticks.values()), default=0))
    step = int(np.ceil(max(1, letters / _MOST_LETTERS)))
    return dict(list(ticks.items())[::step])
