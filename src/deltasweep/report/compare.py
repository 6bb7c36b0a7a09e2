"""The sections of a report that compares two models."""

import numpy as np
import pandas as pd

from deltasweep.evaluation.metrics import METRICS
from deltasweep.report.charts import BLUE, GREY, Axis, Estimate, Exhibit, Figure, Forest, Section, Table
from deltasweep.study.pairing import Comparison
from deltasweep.support.wording import signed


def sections(comparison: Comparison) -> list[Section]:
    found = []
    if "scores" in comparison.tables:
        table = comparison.tables["scores"]
        found.append(Section("Scores", [_scores(table, comparison.score_cells()), *_differences(table)]))
    if cells := comparison.difference_cells():
        rows = [[f"{name}\n{part}", *values] for part, name, *values in cells[1:]]
        shown = Table("differences", "", comparison.tables["differences"], [["", "a", "b"], *rows], words=(0, 1, 2))
        found.append(Section("What differs", [shown]))
    return found


def _scores(table: pd.DataFrame, cells: list[list[str]]) -> Table:
    rows = [["", "a", "b", "b less a\n95% interval"]]
    for label, (_, ours, theirs, difference, interval) in zip(table["label"], cells[1:], strict=True):
        rows.append([label, ours, theirs, f"{difference}\n{interval}" if difference else ""])
    reasons = [f"No interval for {score.label}: {score.note}." for score in table.itertuples() if score.note]
    caption = " ".join([f"The {table['label'].iloc[0]} decides. The intervals are paired, row by row.", *reasons])
    return Table("scores", "", table, rows, caption, "half", marked=0)


def _differences(table: pd.DataFrame) -> list[Exhibit]:
    """Scores that run from 0 to 1 share an axis. A loss has the target's units, and gets its own."""
    known = table.dropna(subset="difference")
    panels = []
    for higher_is_better, scores in known.groupby([METRICS[name].higher_is_better for name in known["metric"]]):
        estimates = [
            Estimate(each.label, signed(each.difference), each.difference, each.low, each.high, _colour(each))
            for each in scores.itertuples()
        ]
        axis = Axis.over("b less a", scores[["difference", "low", "high"]], 0)
        panels.append(Forest(f"b is better {'right' if higher_is_better else 'left'} of the line", axis, estimates, 0))
    caption = "Each difference with its 95% interval. It is grey where the interval holds 0."
    return [Figure("paired_differences", panels, caption)] if panels else []


def _colour(score: pd.Series) -> str:
    return GREY if np.isnan(score.low) or score.low <= 0 <= score.high else BLUE
