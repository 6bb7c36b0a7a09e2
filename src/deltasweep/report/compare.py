"""The sections of a report that compares two models."""

import numpy as np
import pandas as pd

from deltasweep.compare.comparison import Comparison, written
from deltasweep.metrics.definitions import METRICS
from deltasweep.report.charts import BLUE, GREY, Axis, Exhibit, Figure, Forest, ForestRow, PageSection, PageTable


def sections(comparison: Comparison) -> list[PageSection]:
    found = []
    if (scores := comparison.tables.get("scores")) is not None:
        found.append(PageSection("Scores", [_scores(scores), *_differences(scores)]))
    if len(table := comparison.tables["differences"]):
        rows = [[f"{name}\n{part}", *values] for part, name, *values in table.itertuples(index=False)]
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
