"""What the report is made of, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.portable.model import Captions

BLUE, ORANGE, GREY, RED = "#1f6fb2", "#d9730d", "#8793a1", "#c0392b"
_PALETTE = (BLUE, ORANGE, "#2e9e6b", "#b8447a", "#7a5cc0", "#7d6b48", "#17a2b8", "#333333", "#a3a514", RED)
_MOST_IN_A_LEGEND = len(_PALETTE) + 1
_MARGIN = 0.03  # of an axis's range, at each end
_THOUSANDS = (1e9, "bn"), (1e6, "M"), (1e3, "k")
_MOST_LETTERS = 36  # of all the ticks along a chart

Tables = Mapping[str, pd.DataFrame]  # of a result, by name


@dataclass(frozen=True)
class Axis:
    """A range, its label and its few ticks."""

    label: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(cls, label: str, *values: ArrayLike, whole: bool = False) -> "Axis":
        """It reaches all the finite values, and has ticks at round numbers."""
        low, high = _range_of(values)
        places = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
        ticks = _written([float(place) for place in places if low <= place <= high])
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

    def place(self, values: ArrayLike, start: float, end: float) -> Any:
        """Where the values lie, when the axis is drawn from `start` to `end`."""
        return start + (end - start) * (np.asarray(values, float) - self.low) / (self.high - self.low)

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


def _written(places: list[float]) -> dict[float, str]:
    """All the ticks of an axis in one style, which the largest decides."""
    largest = max(map(abs, places), default=0)
    if largest >= 1e12 or 0 < largest < 0.001:
        return {place: f"{Decimal(f'{place:.10g}').normalize():e}" if place else "0" for place in places}
    size, suffix = next((unit for unit in _THOUSANDS if largest >= max(unit[0], 1e5)), (1, ""))
    style = ",.10g" if largest >= 1e4 else ".10g"  # a year has no comma
    return {place: f"{place / size:{style}}{suffix}" if place else "0" for place in places}


def _few(ticks: dict[float, str]) -> dict[float, str]:
    letters = len(ticks) * (1 + max(map(len, ticks.values()), default=0))
    step = int(np.ceil(max(1, letters / _MOST_LETTERS)))
    return dict(list(ticks.items())[::step])


@dataclass(frozen=True)
class Mark:
    """A NaN breaks a line, so that one mark can hold many curves. The points of a band are its outline."""

    style: Literal["line", "thin", "dashed", "band", "dots", "cloud", "cross", "rug"]
    x: Any
    y: Any
    colour: str = BLUE
    label: str = ""

    @classmethod
    def band(cls, x: Any, low: Any, high: Any, colour: str = BLUE, label: str = "") -> "Mark":
        x, low, high = np.array([x, low, high], float)[:, np.isfinite(low) & np.isfinite(high)]
        return cls("band", np.r_[x, x[::-1]], np.r_[low, high[::-1]], colour, label)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]

    @property
    def legend(self) -> list[Mark]:
        """It stands below the chart, where it can hide no curve."""
        named = [mark for mark in self.marks if mark.label and len(mark.x)]
        return named if len(named) <= _MOST_IN_A_LEGEND else []


@dataclass(frozen=True)
class Heatmap:
    """Shaded cells. The first row is the top one."""

    title: str
    across: str
    down: str
    columns: list[str]
    rows: list[str]
    shades: Any  # (row, column), from 0 to 1; NaN for a cell that has no value
    texts: list[list[str]]
    framed: tuple[int, int] | None = None


@dataclass(frozen=True)
class ForestRow:
    label: str
    text: str = ""  # the value as it is read, or why there is none
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    colour: str = BLUE


@dataclass(frozen=True)
class Forest:
    """A line for each estimate: a point with its interval, or a bar from 0."""

    title: str
    axis: Axis
    estimates: Sequence[ForestRow]
    reference: float | None = None
    bars: bool = False


Panel = Chart | Heatmap | Forest


@dataclass(frozen=True)
class Figure:
    name: str  # of its file
    panels: Sequence[Panel]
    caption: str = ""
    source: pd.DataFrame | None = None  # stored as CSV under the same name
    size: Literal["half", "wide", "small"] = "half"


@dataclass(frozen=True)
class PageTable:
    name: str  # of its file
    title: str
    source: pd.DataFrame  # stored as CSV, with every digit
    rows: list[list[str]]  # as they are shown, the header first; a cell's second line is small print
    caption: str = ""
    size: Literal["half", "wide"] = "wide"
    marked: int | None = None  # the row that stands out, from 0 below the header
    words: Sequence[int] = (0,)  # the columns that hold words, not numbers
    stacked: bool = False  # whether the small print always stands on its own line
    folded: bool = False  # until it is clicked


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "note", "command"] = "plain"


Exhibit = Figure | PageTable | Paragraph


@dataclass(frozen=True)
class PageSection:
    title: str
    blocks: list[Exhibit] = field(default_factory=list)


def colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


def as_cell(value: str, low: str, high: str) -> str:
    """The interval is the cell's small print."""
    interval = f"{low} to {high}" if low and high else "no interval"
    return f"{value}\n{interval}" if value else ""


def rows_of(shown: ScoredRows) -> str:
    return "all rows" if shown.name == RowSet.ALL else shown.name


def class_name(label: object, captions: Captions) -> str:
    return short(captions.classes.get(str(label), f"class {label}"), 26)


def short(label: object, most: int = 22) -> str:
    """A user's text on one line of a figure. An SVG file cannot hold control characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) <= most:
        return text
    end = most // 3  # names that begin alike often differ there
    return f"{text[: most - end - 1]}…{text[len(text) - end :]}"


def spread_over(length: int, most: int) -> Any:
    """At most so many positions, evenly spaced from the first to the last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)
