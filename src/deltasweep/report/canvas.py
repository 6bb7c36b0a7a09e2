"""The look that all figures share."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, ParamSpec

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

P = ParamSpec("P")
_DRAWING = Lock()  # matplotlib's style belongs to the whole process
BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#9aa5b1"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titley": 1.01,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, "#2e9e6b", "#b8447a", "#7a5cc0", "#7d6b48", "#17a2b8", "#555"]),
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


def png(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> bytes:
        # The warnings are about missing glyphs.
        with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            draw(*args, **kwargs).savefig(file := io.BytesIO(), format="png", dpi=130, pil_kwargs={"compress_level": 3})
        return file.getvalue()

    return drawn


def square(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    """Axes from 0 to 1 both ways. Fixed margins draw in half the time of fitted ones."""
    figure = Figure((4.4, 3.9))
    axes = figure.add_axes(
        (0.14, 0.13, 0.82, 0.78), title=title, xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02)
    )
    return figure, axes


def short(label: object, most: int = 22) -> str:
    text = str(label)
    return text if len(text) <= most else text[: most - 1] + "…"
