"""Draws a figure as a PNG or SVG file. Margins are fixed, in inches, because fitting them doubles the time."""

import io
from threading import Lock
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from matplotlib.transforms import ScaledTranslation, Transform

from deltasweep.report.axis import Axis
from deltasweep.report.charts import GREY, ORANGE, Chart, Figure, Forest, Grid, Panel, short
from deltasweep.support.process import quiet

_DRAWING = Lock()  # matplotlib's style belongs to the whole process
_LETTER, _LINE = 0.075, 0.2  # inches
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "deltasweep",  # the same figure gives the same file
    "font.size": 9.5,
    "axes.titley": 1.02,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1,
}
_LOOKS: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.8},
    "thin": {"linewidth": 0.8, "alpha": 0.7},
    "dashed": {"linewidth": 1.2, "linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 5.5},
    "cloud": {"linestyle": "", "marker": "o", "markersize": 3.5, "alpha": 0.45, "markeredgewidth": 0},
    "cross": {"linestyle": "", "marker": "x", "markersize": 6},
}
_RULES: dict[str, Any] = {"colors": "#e1e6ec", "linewidths": 0.8, "zorder": 0}
_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 130, "pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None}},
}


def picture(figure: Figure, file_format: str) -> bytes:
    with _DRAWING, matplotlib.rc_context(_STYLE), quiet("Glyph .* missing|Matplotlib currently does not support"):
        file = io.BytesIO()
        _drawn(figure).savefig(file, format=file_format, **_OPTIONS[file_format])
    return file.getvalue()


def _drawn(figure: Figure) -> matplotlib.figure.Figure:
    """The panels stand in rows of two, with equal margins."""
    left, width, right, bottom, height = np.max([_room_for(panel) for panel in figure.panels], axis=0)
    panel_size = np.array([left + width + right, bottom + height + 0.4])
    columns = min(2, len(figure.panels))
    rows = -(-len(figure.panels) // columns)
    size = panel_size * (columns, rows)

    canvas = matplotlib.figure.Figure(tuple(size))
    for number, panel in enumerate(figure.panels):
        row, column = divmod(number, columns)
        corner = panel_size * (column, rows - 1 - row)
        x, y = (corner + np.array([left, bottom])) / size
        axes = canvas.add_axes((x, y, width / size[0], height / size[1]))
        axes.set_title(panel.title, loc="left", x=(0.1 - left) / width, size=10, weight="bold")
        axes.set_axis_off()  # plain text and lines are quicker to draw than matplotlib's ticks
        if isinstance(panel, Chart):
            _chart(axes, panel, left)
        elif isinstance(panel, Grid):
            _grid(axes, panel, left)
        else:
            _forest(axes, panel)
    return canvas


def _room_for(panel: Panel) -> tuple[float, float, float, float, float]:
    """The left margin, the width, the right margin, the bottom margin and the height."""
    if isinstance(panel, Chart):
        legend_rows = -(-len(panel.legend) // 2)
        return 0.45 + _LETTER * panel.y.widest, 3.7, 0.2, 0.6 + _LINE * legend_rows, 2.8
    if isinstance(panel, Grid):
        width = float(np.clip(0.85 * len(panel.columns), 3.7, 8))
        return 0.45 + _LETTER * max(map(len, panel.rows)), width, 0.2, 0.6, 2.8
    labels = max(len(short(each.label, 50)) for each in panel.estimates)
    texts = max(len(short(each.text, 40)) for each in panel.estimates)
    return 0.3 + _LETTER * labels, 3, 0.3 + _LETTER * texts, 0.6, 1.2 * _LINE * len(panel.estimates)


def _moved(axes: Axes, transform: Transform, right: float = 0, up: float = 0) -> Transform:
    """By so many inches."""
    return transform + ScaledTranslation(right, up, axes.figure.dpi_scale_trans)


def _set_x(axes: Axes, axis: Axis, ruled: bool = True) -> None:
    axes.set_xlim(axis.low, axis.high)
    below = _moved(axes, axes.get_xaxis_transform(), up=-0.17)
    for place, text in axis.ticks.items():
        axes.text(place, 0, text, transform=below, ha="center")
    axes.text(0.5, 0, axis.label, transform=_moved(axes, axes.transAxes, up=-0.4), ha="center")
    if ruled:
        lines = [[(place, 0), (place, 1)] for place in axis.ticks]
        axes.add_collection(LineCollection(lines, transform=axes.get_xaxis_transform(), **_RULES), autolim=False)


def _set_y(axes: Axes, axis: Axis, margin: float, ruled: bool = True) -> None:
    axes.set_ylim(axis.low, axis.high)
    beside = _moved(axes, axes.get_yaxis_transform(), right=-0.06)
    for place, text in axis.ticks.items():
        axes.text(0, place, text, transform=beside, ha="right", va="center")
    axes.text(0, 0.5, axis.label, transform=_moved(axes, axes.transAxes, 0.1 - margin), rotation=90, va="center")
    if ruled:
        lines = [[(0, place), (1, place)] for place in axis.ticks]
        axes.add_collection(LineCollection(lines, transform=axes.get_yaxis_transform(), **_RULES), autolim=False)


def _chart(axes: Axes, chart: Chart, margin: float) -> None:
    drawn: dict[int, Any] = {}
    for mark in chart.marks:
        if mark.style == "band":
            (drawn[id(mark)],) = axes.fill(mark.x, mark.y, color=mark.colour, alpha=0.15, linewidth=0)
        else:
            (drawn[id(mark)],) = axes.plot(mark.x, mark.y, color=mark.colour, **_LOOKS[mark.style])
    _set_x(axes, chart.x)
    _set_y(axes, chart.y, margin)
    if chart.legend:
        handles = [drawn[id(mark)] for mark in chart.legend]
        labels = [mark.label for mark in chart.legend]
        below = _moved(axes, axes.transAxes, 0.1 - margin, -0.45)
        axes.legend(handles, labels, ncols=2, loc="upper left", bbox_to_anchor=(0, 0), bbox_transform=below)


def _grid(axes: Axes, grid: Grid, margin: float) -> None:
    rows, columns = grid.shades.shape
    blues = matplotlib.colormaps["Blues"].with_extremes(bad="#eceff3")
    axes.pcolormesh(np.arange(columns), np.arange(rows), grid.shades, cmap=blues, vmin=-0.05, vmax=1.15)
    fitting = int(axes.bbox.width / axes.figure.dpi / _LETTER / columns)
    across = Axis.named(grid.across, grid.columns).ticks
    if fitting >= 4:
        across = {place: short(name, fitting) for place, name in enumerate(grid.columns)}
    down = {float(place): grid.rows[place] for place in range(0, rows, 1 + rows // 18)}
    _set_x(axes, Axis(grid.across, -0.5, columns - 0.5, across), ruled=False)
    _set_y(axes, Axis(grid.down, rows - 0.5, -0.5, down), margin, ruled=False)
    for (row, column), shade in np.ndenumerate(grid.shades):
        if grid.texts[row][column]:
            ink = "white" if shade > 0.65 else "black"
            axes.text(column, row, grid.texts[row][column], ha="center", va="center", color=ink, size=9)
    if grid.framed:
        row, column = grid.framed
        corner = column - 0.5, row - 0.5
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, color=ORANGE, linewidth=2.5, clip_on=False, zorder=3))


def _forest(axes: Axes, forest: Forest) -> None:
    beside = axes.get_yaxis_transform()
    for row, each in enumerate(forest.estimates):
        weight = "bold" if each.is_heading else "normal"
        axes.text(-0.03, row, short(each.label, 50), transform=beside, ha="right", va="center", weight=weight)
        axes.text(1.03, row, short(each.text, 40), transform=beside, va="center", size=8.5)
        if forest.bars:
            axes.plot([0, each.value], [row, row], color=each.colour, linewidth=9, solid_capstyle="butt")
        else:
            axes.plot([each.low, each.high], [row, row], color=each.colour)
            axes.plot(each.value, row, color=each.colour, **_LOOKS["dots"])
    if forest.reference is not None:
        axes.axvline(forest.reference, color=GREY, **_LOOKS["dashed"])
    _set_x(axes, forest.axis)
    axes.set_ylim(len(forest.estimates) - 0.4, -0.6)
