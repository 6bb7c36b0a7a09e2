"""Figures of predicted risks over time."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.trial import Trial
from deltasweep.metrics.survival import RiskPredictions, well_entered
from deltasweep.portable.survival import TimeTarget, time_text
from deltasweep.report import classification
from deltasweep.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    Axis,
    Chart,
    Figure,
    Mark,
    PageTable,
    Tables,
    as_cell,
    colour,
    rows_of,
    short,
    spread_over,
)
from deltasweep.support.wording import figures

_MOST_STEPS = 300  # of a curve
_MOST_CURVES = 4  # of calibration, for the last horizons
_GROUPS = {  # by their number: each one's name and colour
    1: [("all rows", BLUE)],
    2: [("lower risk", BLUE), ("higher risk", ORANGE)],
    3: [("low risk", BLUE), ("middle risk", GREY), ("high risk", ORANGE)],
}


def kaplan_meier(shown: ScoredRows, tables: Tables) -> Figure:
    table, marks = tables["kaplan_meier"], []
    for name, ink, curve in _risk_groups(table):
        steps = curve.iloc[spread_over(len(curve), _MOST_STEPS)]
        x, y = np.append(0, steps["time"].repeat(2)), np.append([1, 1], steps["without_event"].repeat(2))[:-1]
        marks.append(Mark("line", x, y, ink, name))
    y_axis = Axis.over("share without the event", table["without_event"], 1)
    chart = Chart(f"Kaplan-Meier by predicted risk, {rows_of(shown)}", _time_axis(shown, table), y_axis, marks)
    caption = (
        f"The rows are grouped by their predicted risk at {_last_horizon(shown)}, and each curve is "
        "what then happened to a group. The further apart they lie, the better the model tells rows apart. "
        f"The event is “{_target(shown).event_in_words}”."
    )
    entered = (well_entered(curve["time"].to_numpy(), curve["at_risk"].to_numpy()) for *_, curve in _risk_groups(table))
    if start := max(_target(shown).start, *entered):
        caption += f" Few rows enter before {start:,.6g}, so the curves are of those that last until then."
    return Figure("kaplan_meier", [chart], caption, table)


def at_risk(shown: ScoredRows, tables: Tables) -> PageTable:
    table = tables["kaplan_meier"]
    ticks = _time_axis(shown, table).ticks
    records = []
    for name, _, curve in _risk_groups(table):
        counts = np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], list(ticks))]
        records.append([name, *counts.astype(int).tolist()])
    source = pd.DataFrame(records, columns=["group", *map(time_text, ticks)])
    cells = [["time", *ticks.values()], *([name, *(f"{n:,}" for n in counts)] for name, *counts in records)]
    caption = "Rows that are still followed and have not had the event. Where few are left, a curve is uncertain."
    return PageTable("at_risk", f"Numbers at risk, {rows_of(shown)}", source, cells, caption, "half")


def calibration(shown: ScoredRows, tables: Tables) -> Figure:
    table = tables.get("calibration")
    marks: list[Mark] = []
    caption = "On the dashed line, a predicted risk of 20% comes true 20% of the time, allowing for censoring."
    if table is None:
        caption += " There are too few rows with and without the event to draw a curve."
    else:
        curves = list(table.groupby("horizon"))[::-1][:_MOST_CURVES]
        for n, (horizon, curve) in enumerate(curves):
            risks = cast(RiskPredictions, shown.predictions).first_risks(horizon)
            name = f"at {time_text(horizon)}"
            marks += classification.calibration_marks(curve, risks, colour(n), name, "" if n else f"95% band {name}")
        caption += f" {classification.ONLY_AT_ROWS}"
    chart = classification.calibration_chart(shown, marks, "predicted risk", "observed risk")
    return Figure("calibration", [chart], caption, table)


def horizons(shown: ScoredRows, tables: Tables) -> PageTable:
    table = tables["horizons"]
    cells = [["horizon", "followed", "predicted", "observed"]]
    for row in table.itertuples():
        observed = as_cell(*figures([row.observed, row.low, row.high])) or "not known"
        cells.append([time_text(row.horizon), f"{row.followed:,}", f"{row.predicted:.3f}", observed])
    caption = "The mean predicted risk, beside Kaplan-Meier's with its 95% interval, and the rows followed that long."
    return PageTable("horizons", f"Risk at each horizon, {rows_of(shown)}", table, cells, caption, "half", stacked=True)


def decision_curve(table: pd.DataFrame, rows: str) -> Figure:
    """At the last horizon. The figure's file has them all."""
    horizon = table["horizon"].max()
    figure = classification.decision_curve(table[table["horizon"] == horizon], f"risk at {time_text(horizon)}, {rows}")
    return replace(figure, source=table)


def _target(shown: ScoredRows) -> TimeTarget:
    assert isinstance(shown.model.target, TimeTarget)
    return shown.model.target


def _last_horizon(shown: ScoredRows) -> str:
    target = _target(shown)
    return f"{time_text(target.horizons[-1])} {shown.model.captions.units.get(target.column, '')}".rstrip()


def _time_axis(shown: ScoredRows, table: pd.DataFrame) -> Axis:
    target, captions = _target(shown), shown.model.captions
    unit, label = captions.units.get(target.column, ""), captions.with_unit(target.column)
    if target.column not in captions.labels and (target.since or len(target.ends) > 1 or unit in target.column.lower()):
        label = target.time_in_words(unit) if target.since or len(target.ends) > 1 else target.column
    return Axis.over(short(label, 42), table["time"], 0)


def _risk_groups(table: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame]]:
    curves = [curve for _, curve in table.groupby("risk_group")]
    return [(name, ink, curve) for (name, ink), curve in zip(_GROUPS[len(curves)], curves, strict=True)]


def prediction_in_words(shown: ScoredRows) -> tuple[str, str]:
    risk = f"risk by {_last_horizon(shown)}"
    return risk, risk


def about_scores(shown: ScoredRows) -> list[str]:
    return [
        "Every score allows for censoring. Harrell's C is the share of pairs in which the row with the earlier "
        "event was predicted to be the earlier. The Brier score without a time is the mean over the horizons. "
        "The ideal calibration slope is 1, and the ideal intercept 0."
    ]


def about_costs(trial: Trial) -> list[str]:
    return ["Each network has this cost on its own periods. The log loss is taken on spans that all of them share."]


FIGURES = (kaplan_meier, at_risk, calibration, horizons)
