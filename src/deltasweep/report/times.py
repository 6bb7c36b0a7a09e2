"""The figure of the times that matter most."""

import numpy as np
import pandas as pd

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.report.charts import Axis, Chart, Figure, Mark, colour, short

_MOST_LETTERS = 34  # of all the ticks along a chart


def times(table: pd.DataFrame, shown: ScoredRows, rows: str) -> Figure:
    quantity, what = shown.task.prediction_in_words()
    axis = Axis.over(short(shown.model.captions.with_unit(quantity), 22), table["prediction"])
    panels = [_panel(str(aspect), points, axis) for aspect, points in table.groupby("aspect", sort=False)]
    caption = (
        f"The times that matter most, on the {rows}: the mean {what} when every row is given the same elapsed time, "
        "place in a cycle or days between two dates. In brackets is the rise in the log loss or the squared error "
        "when that alone is shuffled."
    )
    return Figure("times", panels, caption, table, "small")


def _panel(aspect: str, points: pd.DataFrame, axis: Axis) -> Chart:
    by_label = list(points.groupby("label", sort=False))
    values = [value[:3] if value.endswith("day") else value for value in by_label[0][1]["value"]]
    every = int(np.ceil(len(values) * (1 + max(map(len, values))) / _MOST_LETTERS))
    across = Axis("", -0.5, len(values) - 0.5, dict(list(enumerate(values))[every // 2 :: every]))
    marks = [
        Mark("line", np.arange(len(values)), line["prediction"], colour(n), short(label, 20) * (len(by_label) > 1))
        for n, (label, line) in enumerate(by_label)
    ]
    return Chart(f"{short(aspect, 60)} (+{100 * points['rise'].iloc[0]:,.0f}%)", across, axis, marks)
