"""The sections of the reports that `compare` and `drift` write."""

import numpy as np
import pandas as pd

from deltasweep.checks.drift import percent
from deltasweep.compare.comparison import Comparison, written
from deltasweep.compare.models import labelled
from deltasweep.data.columns.base import MISSING
from deltasweep.data.summaries import class_of
from deltasweep.drift.summary import Drift, aspect_label, column_cells, effect_texts
from deltasweep.metrics.definitions import METRICS
from deltasweep.portable.model import Captions
from deltasweep.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    Axis,
    Chart,
    Exhibit,
    Figure,
    Forest,
    ForestRow,
    Mark,
    PageSection,
    PageTable,
    Panel,
    short,
)
from deltasweep.study.answer import Answer

_MOST_BARS = 8
_FEWEST_PICTURED, _MOST_PICTURED = 4, 10  # columns
_MOST_BINS = 7


def sections(answer: Answer) -> list[PageSection]:
    """What follows the answer's sentences."""
    if isinstance(answer, Comparison):
        return _of_comparison(answer)
    return _of_drift(answer) if isinstance(answer, Drift) else []


def _of_comparison(comparison: Comparison) -> list[PageSection]:
    found = []
    if (scores := comparison.tables.get("scores")) is not None:
        found.append(PageSection("Scores", [_scores(scores), *_differences(scores)]))
    if len(table := comparison.tables["differences"]):
        rows = [
            [f"{labelled(name, comparison.captions)}\n{part}", *values]
            for part, name, *values in table.itertuples(index=False)
        ]
        found.append(
            PageSection("What differs", [PageTable("differences", "", table, [["", "a", "b"], *rows], words=(0, 1, 2))])
        )
    return found


def _scores(table: pd.DataFrame) -> PageTable:
    rows = [["", "a", "b", "b less a\n95% interval"]]
    for score in table.itertuples():
        ours, theirs, difference, interval = written(score)
        rows.append([score.label, ours, theirs, f"{difference}\n{interval}" if difference else ""])
    reasons = [f"No interval for {score.label}: {score.note}." for score in table.itertuples() if score.note]
    caption = " ".join([f"The {table['label'].iloc[0]} decides. The intervals are paired, row by row.", *reasons])
    return PageTable("scores", "", table, rows, caption, marked=0)


def _differences(table: pd.DataFrame) -> list[Exhibit]:
    """Scores that run from 0 to 1 share an axis. A loss has the target's units, and gets its own."""
    known = table.dropna(subset="difference")
    panels = []
    for higher_is_better, scores in known.groupby([METRICS[name].higher_is_better for name in known["metric"]]):
        estimates = [
            ForestRow(each.label, written(each).difference, each.difference, each.low, each.high, _colour(each))
            for each in scores.itertuples()
        ]
        axis = Axis.over("b less a", scores[["difference", "low", "high"]], 0)
        panels.append(Forest(f"b is better {'right' if higher_is_better else 'left'} of the line", axis, estimates, 0))
    caption = "Each difference with its 95% interval. It is grey where the interval holds 0."
    return [Figure("paired_differences", panels, caption, size="wide")] if panels else []


def _colour(score: pd.Series) -> str:
    return GREY if np.isnan(score.low) or score.low <= 0 <= score.high else BLUE


def _of_drift(drift: Drift) -> list[PageSection]:
    columns, histograms, captions = drift.tables["columns"], drift.tables["histograms"], drift.captions
    of_predictions = predictions(histograms[histograms["column"] == ""], captions)
    return [
        PageSection("Effect on the predictions", [effects(columns, captions), *of_predictions]),
        PageSection("What has moved", [pictures(histograms, columns, captions)]),
        PageSection("Every column", [every_column(columns, captions)]),
    ]


def effects(columns: pd.DataFrame, captions: Captions) -> Figure:
    first = columns.dropna(subset="effect").head(_MOST_BARS)
    bars = [
        ForestRow(captions.label(row.column), text, row.effect, colour=ORANGE if row.drifted else GREY)
        for row, text in zip(first.itertuples(), effect_texts(first), strict=True)
    ]
    axis = Axis.over("mean change in a row's prediction", first["effect"], 0)
    caption = (
        "How far a row's prediction would change, on average, if this column alone were spread as in training. "
        "Orange columns have drifted. The shifts of the grey ones are within chance, or small."
    )
    return Figure("drift_effects", [Forest("Effect of each column's shift", axis, bars, bars=True)], caption)


def predictions(bins: pd.DataFrame, captions: Captions) -> list[Figure]:
    if bins.empty:
        return []
    caption = "The model's predictions for its training rows, and for these."
    output = bins["aspect"].iloc[0]
    title = f"Probability of {captions.meaning(class_of(output))}" if class_of(output) else output.capitalize()
    return [Figure("drift_predictions", [_panel(title, bins, BLUE)], caption)]


def pictures(histograms: pd.DataFrame, columns: pd.DataFrame, captions: Captions) -> Figure:
    shown = columns.head(int(np.clip(columns["drifted"].sum(), _FEWEST_PICTURED, _MOST_PICTURED)))
    panels = [
        _panel(aspect_label(captions, column.column, str(aspect)), bins, ORANGE if column.drifted else BLUE)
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
    for missing in bins[bins["bin"] == MISSING].itertuples():
        title = f"{short(title, 24)} (missing: {percent(missing.before)} to {percent(missing.now)})"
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


def every_column(columns: pd.DataFrame, captions: Captions) -> PageTable:
    caption = (
        "Values moved is the largest change in the share of any range of values, or any set of categories. New is "
        "the share of cells with an unseen category, unknown words, or a value far outside the training range."
    )
    header, *rows = column_cells(columns)
    rows = [[f"{captions.labels[name]}\n{name}" if name in captions.labels else name, *cells] for name, *cells in rows]
    return PageTable("columns", "", columns, [header, *rows], caption, words=(0, 1))
