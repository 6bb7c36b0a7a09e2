"""The scores of groups and subgroups: a forest plot of the first metric, and a table of them all."""

import numpy as np
import pandas as pd

from deltasweep.evaluation.metrics import label_of
from deltasweep.report.axis import Axis
from deltasweep.report.charts import Estimate, Exhibit, Figure, Forest, Table, short
from deltasweep.report.words import as_cell, estimate, number
from deltasweep.study.scored_rows import ScoredRows

_MOST_LEVELS = 20  # of one column; the largest are shown


def subgroup_blocks(name: str, table: pd.DataFrame, rows: str, whole: ScoredRows) -> list[Exhibit]:
    """`rows` says what was scored, and `whole` is all those rows together."""
    metric = table["metric"].iloc[0]
    first = table[table["metric"] == metric]
    largest = first[first.groupby("column")["rows"].rank(method="first", ascending=False) <= _MOST_LEVELS]
    overall = whole.card.values.get(metric)

    estimates = []
    for column, levels in largest.groupby("column", sort=False):
        estimates.append(Estimate(str(column), is_heading=True))
        for level in levels.itertuples():
            text = _with_brackets(level.value, level.low, level.high) or level.note
            estimates.append(Estimate(f"{level.level} ({level.rows:,})", text, level.value, level.low, level.high))
    axis = Axis.over(label_of(metric), largest[["value", "low", "high"]], np.nan if overall is None else overall)
    forest = Forest(f"{label_of(metric)}, {rows}", axis, estimates, overall)

    caption = "Each has its number of rows in brackets, and a 95% interval where it is large enough for one."
    if overall is not None:
        caption += f" The dashed line is all the rows pooled, {number(overall)}."
    if len(largest) < len(first):
        caption += f" A column shows its {_MOST_LEVELS} largest; tables/{name}.csv has them all."
    return [Figure(name, [forest], caption, size="wide"), _all_metrics(name, table, largest)]


def _all_metrics(name: str, table: pd.DataFrame, levels: pd.DataFrame) -> Table:
    metrics = list(table["metric"].unique())
    cells = {
        (each.column, each.level, each.metric): as_cell(each.value, each.low, each.high, 2)
        for each in table.itertuples()
    }
    rows = [["", "rows", *map(label_of, metrics)]]
    for each in levels.itertuples():
        scores = [cells.get((each.column, each.level, metric), "") for metric in metrics]
        column = short(each.column, 60) if levels["column"].nunique() > 1 else ""
        rows.append([f"{short(each.level, 60)}\n{column}", f"{each.rows:,}", *scores])
    caption = f"The small numbers are 95% intervals. tables/{name}.csv gives the reason for each that is missing."
    return Table(name, "", table, rows, caption, stacked=True)


def _with_brackets(value: float, low: float, high: float) -> str:
    middle, interval = estimate(value, low, high, 2)
    return f"{middle} ({interval})" if interval else middle
