"""The sections of a report on drift."""

import numpy as np
import pandas as pd

from deltasweep.data.columns.base import MISSING
from deltasweep.drift.summary import Drift, column_cells, effect_texts, percent
from deltasweep.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    Axis,
    Chart,
    Figure,
    Forest,
    ForestRow,
    Mark,
    PageSection,
    PageTable,
    Panel,
    short,
)

_MOST_BARS = 8
_FEWEST_PICTURED, _MOST_PICTURED = 4, 10  # columns
_MOST_BINS = 7


def sections(drift: Drift) -> list[PageSection]:
    columns, histograms = drift.tables["columns"], drift.tables["histograms"]
    return [
        PageSection(
            "Effect on the predictions", [effects(columns), *predictions(histograms[histograms["column"] == ""])]
        ),
        PageSection("What has moved", [pictures(histograms, columns)]),
        PageSection("Every column", [every_column(columns)]),
    ]


def effects(columns: pd.DataFrame) -> Figure:
    first = columns.dropna(subset="effect").head(_MOST_BARS)
    bars = [
        ForestRow(row.column, text, row.effect, colour=ORANGE if row.drifted else GREY)
        for row, text in zip(first.itertuples(), effect_texts(first), strict=True)
    ]
    axis = Axis.over("mean change in a row's prediction", first["effect"], 0)
    caption = (
        "How far a row's prediction would change, on average, if this column alone were spread as in training. "
        "Orange columns have drifted. The shifts of the grey ones are within chance, or small."
    )
    return Figure("drift_effects", [Forest("Effect of each column's shift", axis, bars, bars=True)], caption)


def predictions(bins: pd.DataFrame) -> list[Figure]:
    if bins.empty:
        return []
    caption = "The model's predictions for its training rows, and for these."
    return [Figure("drift_predictions", [_panel(bins["aspect"].iloc[0], bins, BLUE)], caption)]


def pictures(histograms: pd.DataFrame, columns: pd.DataFrame) -> Figure:
    shown = columns.head(int(np.clip(columns["drifted"].sum(), _FEWEST_PICTURED, _MOST_PICTURED)))
    panels = [
        _panel(str(aspect), bins, ORANGE if column.drifted else BLUE)
        for column in shown.itertuples()
        for aspect, bins in histograms[histograms["column"] == column.column].groupby("aspect", sort=False)
    ]
    caption = (
        "Values are cut into ranges that held about equal shares of the training rows, so without drift both lines "
        "are about level. A category's line runs from its share in training to the dot, which is its share now."
    )
    return Figure("histograms", panels, caption, histograms, "small")


def _panel(title: str, bins: pd.DataFrame, colour: str) -> Panel:
    filled = bins[bins["bin"] != MISSING]
    if (filled["end"] != "").sum() < _MOST_BINS:
        return _shares(title, bins, colour)
    for gaps in bins[bins["bin"] == MISSING].itertuples():
        title = f"{short(title, 24)} (gaps: {percent(gaps.before)} to {percent(gaps.now)})"
    steps = np.arange(len(filled) + 1).repeat(2)[1:-1]
    before, now = (100 * filled[name].to_numpy().repeat(2) for name in ("before", "now"))
    edges = filled["end"].tolist()[:-1]
    every = int(np.ceil(len(edges) * (2 + max(map(len, edges))) / 36))
    across = Axis("", 0, len(filled), dict(list(enumerate(edges, 1))[every // 2 :: every]))
    marks = [Mark("line", steps, before, GREY, "training"), Mark("line", steps, now, colour, "now")]
    return Chart(title, across, Axis.over("% of rows", before, now, 0), marks)


def _shares(title: str, bins: pd.DataFrame, colour: str) -> Forest:
    """The bins that have changed most."""
    largest = bins.loc[(bins["now"] - bins["before"]).abs().nlargest(_MOST_BINS).index.sort_values()]
    estimates = []
    for row in largest.itertuples():
        text, ends = f"{percent(row.before)} to {percent(row.now)}", (100 * row.before, 100 * row.now)
        estimates.append(ForestRow(row.bin, text, 100 * row.now, *ends, colour))
    return Forest(title, Axis.over("% of rows", 100 * largest[["before", "now"]], 0), estimates)


def every_column(columns: pd.DataFrame) -> PageTable:
    caption = (
        "Values moved is the largest change in the share of any range of values, or any set of categories. New is "
        "the share of cells with an unseen category, unknown words, or a value far outside the training range."
    )
    return PageTable("columns", "", columns, column_cells(columns), caption, words=(0, 1))
