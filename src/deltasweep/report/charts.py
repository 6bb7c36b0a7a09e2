"""What the report is made of, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from deltasweep.report.axis import Axis

BLUE, ORANGE, GREY, RED = "#1f6fb2", "#d9730d", "#8793a1", "#c0392b"
_PALETTE = (BLUE, ORANGE, "#2e9e6b", "#b8447a", "#7a5cc0", "#7d6b48", "#17a2b8", "#333333", "#a3a514", RED)
_MOST_IN_A_LEGEND = len(_PALETTE) + 1


@dataclass(frozen=True)
class Mark:
    """A NaN breaks a line, so that one mark can hold many curves. The points of a band are its outline."""

    style: Literal["line", "thin", "dashed", "band", "dots", "cloud", "cross"]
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
class Grid:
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
class Estimate:
    label: str
    text: str = ""  # the value as it is read, or why there is none
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    colour: str = BLUE
    is_heading: bool = False


@dataclass(frozen=True)
class Forest:
    """A line for each estimate: a point with its interval, or a bar from 0."""

    title: str
    axis: Axis
    estimates: Sequence[Estimate]
    reference: float | None = None
    bars: bool = False


Panel = Chart | Grid | Forest


@dataclass(frozen=True)
class Figure:
    name: str  # of its file
    panels: Sequence[Panel]
    caption: str = ""
    source: pd.DataFrame | None = None  # stored as CSV under the same name
    size: Literal["half", "wide", "small"] = "half"


@dataclass(frozen=True)
class Table:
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
class Text:
    text: str
    style: Literal["plain", "note", "command"] = "plain"


Exhibit = Figure | Table | Text


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Exhibit] = field(default_factory=list)


def colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


def short(label: object, most: int = 22) -> str:
    """A user's text on one line of a figure. An SVG file cannot hold control characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    return text if len(text) <= most else text[: most - 1] + "…"


def spread_over(length: int, most: int) -> Any:
    """At most so many positions, evenly spaced from the first to the last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)
