"""Draws the panels, for the page and as files.

A panel is as wide as a phone, so its text can be read on any screen. It is drawn from plain lines and text, because
matplotlib's axes and ticks take several times as long.
"""

import io
import re
import textwrap
from collections.abc import Sequence
from threading import Lock
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, Transform, TransformedBbox

from deltasweep.report.charts import GREY, ORANGE, Axis, Chart, Figure, Forest, Heatmap, Mark, Panel, short
from deltasweep.support.process import quiet

_DRAWING = Lock()  # matplotlib's style belongs to the whole process
_WIDTH, _LETTER, _LINE = 4.0, 0.08, 0.18  # inches
_LETTERS = round(_WIDTH / _LETTER)  # on a line
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "text.usetex": False,
    "text.color": "#1f2933",
    "svg.fonttype": "none",
    "svg.hashsalt": "deltasweep",  # the same figure gives the same file
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
}
_LOOKS: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.6},
    "thin": {"linewidth": 0.8, "alpha": 0.7},
    "dashed": {"linewidth": 1.1, "linestyle": "--"},
    "band": {"linewidth": 8, "alpha": 0.15, "solid_capstyle": "butt"},
    "bar": {"linewidth": 7, "solid_capstyle": "butt"},
    "rule": {"linewidth": 0.7, "zorder": 0},
    "dots": {"linestyle": "", "marker": "o", "markersize": 5},
    "cloud": {"linestyle": "", "marker": "o", "markersize": 3.5, "alpha": 0.45, "markeredgewidth": 0},
    "rug": {"linestyle": "", "marker": "|", "markersize": 7, "alpha": 0.5},
    "cross": {"linestyle": "", "marker": "x", "markersize": 6},
}
_PALE = "#e1e6ec"
_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 130, "pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": dict.fromkeys(["Date", "Creator", "Format", "Type"])},
}


def picture(figure: Figure, file_format: str) -> bytes:
    """The figure as a PNG or SVG file, with its panels in rows of two."""
    return _drawn(figure.panels, figure.size == "small", file_format)


def inline(panel: Panel, is_small: bool) -> str:
    """One panel as an SVG element, without the ids of its groups, which would repeat on a page."""
    file = _drawn([panel], is_small, "svg").decode()
    return re.sub(r'<g id="\w+"', "<g", file[file.index("<svg") :])


def _drawn(panels: Sequence[Panel], is_small: bool, file_format: str) -> bytes:
    with _DRAWING, matplotlib.rc_context(_STYLE), quiet("Glyph .* missing|Matplotlib currently does not support"):
        canvas = matplotlib.figure.Figure()
        from_the_top = Affine2D()  # set below, once the height is known
        width = height = 0.0
        for start in range(0, len(panels), 2):
            left = tallest = 0.0
            for panel in panels[start : start + 2]:
                pen = _Pen(canvas, Affine2D().translate(left, height) + from_the_top + canvas.dpi_scale_trans)
                _draw(pen, panel, is_small)
                left, tallest = left + pen.width + 0.2, max(tallest, pen.y)
            width, height = max(width, left - 0.1), height + tallest + 0.05
        from_the_top.scale(1, -1).translate(0.05, height)
        canvas.set_size_inches(width, height)
        file = io.BytesIO()
        canvas.savefig(file, format=file_format, **_OPTIONS[file_format])
    return file.getvalue()


class _Pen:
    """Places are in inches from a panel's top left corner. `y` is how far down the panel has been drawn."""

    def __init__(self, canvas: matplotlib.figure.Figure, inches: Transform) -> None:
        self.canvas, self.inches = canvas, inches
        self.width, self.y = _WIDTH, 0.0

    def add(self, artist: Any) -> Any:
        artist.set_transform(self.inches)
        return self.canvas.add_artist(artist)

    def text(self, x: float, y: float, text: str, align: Any = "left", **look: Any) -> None:
        self.add(Text(x, y, text, horizontalalignment=align, **look))

    def paragraph(self, text: str, letters: int = _LETTERS, **look: Any) -> None:
        for line in textwrap.wrap(short(text, 3 * letters), letters):
            self.y += _LINE
            self.text(0, self.y - 0.03, line, **look)

    def line(self, x: Any, y: Any, colour: str, style: str) -> Any:
        return self.add(Line2D(x, y, color=colour, **_LOOKS[style]))

    def axis_labels(self, across: str, up: str, left: float, top: float, bottom: float) -> None:
        self.text(0.1, (top + bottom) / 2, up, "center", rotation=90, rotation_mode="anchor")
        self.y += _LINE
        self.text((left + self.width) / 2, self.y, across, "center")
        self.y += 0.05


def _draw(pen: _Pen, panel: Panel, is_small: bool) -> None:
    pen.paragraph(panel.title, _LETTERS - 2, weight="bold")
    pen.y += 0.08
    if isinstance(panel, Chart):
        _chart(pen, panel, 1.5 if is_small else 2.3)
    elif isinstance(panel, Heatmap):
        _grid(pen, panel)
    else:
        _forest(pen, panel)


def _chart(pen: _Pen, chart: Chart, height: float) -> None:
    left, right = 0.25 + _LETTER * chart.y.widest, _WIDTH - 0.15
    top, bottom = pen.y, pen.y + height
    for value, text in chart.y.ticks.items():
        y = chart.y.place(value, bottom, top)
        pen.line([left, right], [y, y], _PALE, "rule")
        pen.text(left - 0.05, y + 0.04, text, "right")
    for value in chart.x.ticks:
        x = chart.x.place(value, left, right)
        pen.line([x, x], [top, bottom], _PALE, "rule")

    frame = TransformedBbox(Bbox.from_extents(left, top, right, bottom), pen.inches)
    for mark in chart.marks:
        x, y = chart.x.place(mark.x, left, right), chart.y.place(mark.y, bottom, top)
        if mark.style == "band":
            drawn = pen.add(Polygon(np.c_[x, y], color=mark.colour, alpha=0.15, linewidth=0))
        else:
            drawn = pen.line(x, y, mark.colour, mark.style)
        drawn.set_clip_box(frame)

    pen.y = bottom
    _ticks(pen, chart.x, left, right)
    pen.axis_labels(chart.x.label, chart.y.label, left, top, bottom)
    _legend(pen, chart.legend)


def _ticks(pen: _Pen, axis: Axis, left: float, right: float) -> None:
    pen.y += _LINE
    for value, text in axis.ticks.items():
        pen.text(axis.place(value, left, right), pen.y - 0.02, text, "center")


def _legend(pen: _Pen, marks: list[Mark]) -> None:
    x = _WIDTH
    for mark in marks:
        room = 0.35 + _LETTER * len(mark.label)
        if x + room > _WIDTH:
            x, pen.y = 0, pen.y + _LINE
        sample = [x + 0.1] if "marker" in _LOOKS[mark.style] else [x, x + 0.2]
        pen.line(sample, [pen.y - 0.06] * len(sample), mark.colour, mark.style)
        pen.text(x + 0.26, pen.y - 0.02, mark.label)
        x += room


def _grid(pen: _Pen, grid: Heatmap) -> None:
    """It grows wider than other panels where its numbers need the room."""
    rows, columns = grid.shades.shape
    left, top = 0.25 + _LETTER * max(map(len, grid.rows)), pen.y
    longest = max(len(text) for row in grid.texts for text in row)
    width, height = max((_WIDTH - left) / columns, _LETTER * longest), 2.3 / rows
    pen.width, bottom = left + columns * width, top + rows * height

    def outline(row: int, column: int) -> Any:
        x, y = left + column * width, top + row * height
        return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])

    blues = matplotlib.colormaps["Blues"].with_extremes(bad="#eceff3")
    cells = [outline(row, column) for row, column in np.ndindex(rows, columns)]
    pen.add(PolyCollection(cells, facecolors=blues(0.05 + 0.83 * grid.shades.ravel()), linewidths=0))
    if grid.framed:
        pen.add(Polygon(outline(*grid.framed), fill=False, color=ORANGE, linewidth=2.5, zorder=2))
    for (row, column), shade in np.ndenumerate(grid.shades):
        if grid.texts[row][column]:
            x, y = outline(row, column).mean(axis=0)
            pen.text(x, y + 0.04, grid.texts[row][column], "center", color="white" if shade > 0.65 else "black")

    for row in range(0, rows, 1 + rows // 16):
        pen.text(left - 0.05, top + (row + 0.5) * height + 0.04, grid.rows[row], "right")
    name_width = _LETTER * max(map(len, grid.columns))
    upright: dict[str, Any] = {"rotation": 90} if name_width > width else {}
    for column in range(0, columns, 1 + int(0.14 / width)):
        x = left + (column + 0.5) * width
        pen.text(x, bottom + 0.05, grid.columns[column], "center", verticalalignment="top", **upright)
    pen.y = bottom + (name_width if upright else _LINE)
    pen.axis_labels(grid.across, grid.down, left, top, bottom)


def _forest(pen: _Pen, forest: Forest) -> None:
    """An estimate's name and value stand above its line, so that neither is squeezed."""
    left, right = (0.0, _WIDTH) if forest.bars else (0.15, _WIDTH - 0.15)
    for each in forest.estimates:
        if not np.isfinite(each.value):
            pen.paragraph(each.label)
            pen.paragraph(each.text, color="#566370", style="italic")
            continue
        pen.text(_WIDTH, pen.y + _LINE - 0.03, each.text, "right")
        pen.paragraph(each.label, max(12, _LETTERS - len(each.text)))
        y = pen.y + 0.07
        pen.y += 0.17
        zero, value, low, high = forest.axis.place([0, each.value, each.low, each.high], left, right)
        if forest.bars:
            pen.line([zero, value], [y, y], each.colour, "bar")
        else:
            pen.line([left, right], [y, y], _PALE, "rule")
            pen.line([low, high], [y, y], each.colour, "line")
            pen.line([value], [y], each.colour, "dots")
        if forest.reference is not None:
            x = forest.axis.place(forest.reference, left, right)
            pen.line([x, x], [y - 0.07, y + 0.07], GREY, "dashed")
    if not forest.bars:
        _ticks(pen, forest.axis, left, right)
