"""What the page's templates need to draw a figure. Places are in percent, so a chart fits any width."""

import math
from functools import cache
from pathlib import Path

import jinja2
import numpy as np

from deltasweep.report.charts import Chart, Mark

FAR = 1e4  # percent; browsers drop a line to a point that is vastly far away


@cache
def page_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals |= {"points": points, "path": path, "shade": shade, "known": np.isfinite}
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def points(chart: Chart, mark: Mark) -> list[tuple[float, float]]:
    """Those within the chart, from its top left corner."""
    return [(x, y) for x, y in _places(chart, mark) if 0 <= x <= 100 and 0 <= y <= 100]


def path(chart: Chart, mark: Mark) -> str:
    """An SVG path, which starts anew after each NaN."""
    steps = []
    move = "M"
    for x, y in _places(chart, mark):
        if math.isfinite(x + y):
            steps.append(f"{move}{x:g} {y:g}")
            move = "L"
        else:
            move = "M"
    return "".join(steps)


def shade(depth: float) -> str:
    """The style of a cell, from white at 0 to dark blue at 1."""
    if not np.isfinite(depth):
        return "background:#eceff3"
    ink = ";color:#fff" if depth > 0.65 else ""
    return f"background:rgba(18,92,158,{0.04 + 0.96 * depth:.2f}){ink}"


def _places(chart: Chart, mark: Mark) -> list[tuple[float, float]]:
    across = chart.x.percent(mark.x).clip(-FAR, FAR)
    down = (100 - chart.y.percent(mark.y)).round(2).clip(-FAR, FAR)
    return list(zip(across.tolist(), down.tolist(), strict=True))
