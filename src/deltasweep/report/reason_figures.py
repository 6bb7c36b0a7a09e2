"""Figures of what a model does with its columns."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.data.columns import kind_of
from deltasweep.metrics.definitions import METRICS
from deltasweep.portable.model import Captions
from deltasweep.report.by_task import TASKS
from deltasweep.report.charts import (
    BLUE,
    GREY,
    Axis,
    Chart,
    Figure,
    Forest,
    ForestRow,
    Mark,
    Panel,
    class_name,
    colour,
    short,
)
from deltasweep.report.tables import with_brackets
from deltasweep.settings import Settings
from deltasweep.study.effects import how_to_read
from deltasweep.support.wording import count, figures

_MOST_COLUMNS = 10
_MOST_WORDS = 12
_MOST_EFFECTS = 40
_WIDEST_LOG = 3  # ratios beyond a thousandfold run off the axis

_MOST_LETTERS = 34  # of all the ticks along a chart


def reason_figures(tables: Mapping[str, pd.DataFrame], shown: ScoredRows, rows: str) -> list[Figure]:
    drawn = []
    if "importance" in tables:
        drawn.append(importance(tables["importance"], shown, rows))
    if "dependence" in tables:
        drawn.append(dependence(tables["dependence"], shown))
    if "words" in tables:
        drawn.append(words(tables["words"], shown, rows))
    if "times" in tables:
        drawn.append(times(tables["times"], shown, rows))
    return drawn


def importance(table: pd.DataFrame, shown: ScoredRows, rows: str) -> Figure:
    first = table.head(_MOST_COLUMNS)
    rise_in = f"rise in {METRICS[shown.task.loss].label}"
    estimates = [
        ForestRow(shown.model.captions.label(column), text, rise, colour=BLUE if rise > 0 else GREY)
        for column, rise, text in zip(first["column"], first["rise"], figures(first["rise"].tolist()), strict=True)
    ]
    title = f"Permutation importance, {rows}"
    forest = Forest(title, Axis.over(rise_in, first["rise"], 0), estimates, bars=True)
    caption = f"The {rise_in} when a column is shuffled. It shows what the model uses, not what causes the outcome."
    if len(first) < len(table):
        caption += f" These are the first {len(first)} of {len(table):,} columns."
    return Figure("importance", [forest], caption, table)


def effects(table: pd.DataFrame, settings: Settings, captions: Captions) -> Figure:
    kind = table["kind"].iloc[0]
    first = table.head(_MOST_EFFECTS)
    places = first[["value", "low", "high"]].to_numpy(float)
    if kind == "slope":
        axis = Axis.over(kind, places, 0)
    else:
        places = np.log10(places.clip(10.0**-_WIDEST_LOG, 10.0**_WIDEST_LOG))
        axis = Axis.of_ratios(f"{kind} (log scale)", places)

    estimates = []
    for effect, (value, low, high) in zip(first.itertuples(), places, strict=True):
        against = f" against {effect.reference}" if effect.reference else ""
        text = effect.note if np.isnan(effect.value) else with_brackets(effect.value, effect.low, effect.high)
        estimates.append(
            ForestRow(
                f"{captions.with_unit(effect.column)}: {effect.term}{against}", text or "infinite", value, low, high
            )
        )

    caption = f"{how_to_read(table, settings)} The dashed line is no effect."
    if len(first) < len(table):
        caption += f" These are the first {len(first)} of {len(table):,}; tables/effects.csv has them all."
    title, half = f"{kind.capitalize()}s", (len(estimates) + 1) // 2
    if half < 4:
        return Figure("effects", [Forest(title, axis, estimates, 0)], caption, table)
    panels = [Forest(title, axis, estimates[:half], 0), Forest(f"{title}, continued", axis, estimates[half:], 0)]
    return Figure("effects", panels, caption, table, "wide")


def dependence(table: pd.DataFrame, shown: ScoredRows) -> Figure:
    quantity, what = TASKS[shown.model.target.kind].prediction_in_words(shown)
    axis = Axis.over(short(shown.model.captions.with_unit(quantity), 22), table["prediction"])
    has_words = {column.name: kind_of(column).holds_words for column in shown.model.schema.columns}
    panels = [
        _dependence_panel(str(column), not has_words[column], rows, axis, shown.model.captions)
        for column, rows in table.groupby("column", sort=False)
    ]
    caption = f"The mean {what} when every row is given the same value in one of the most important columns."
    return Figure("dependence", panels, caption, table, "small")


def words(table: pd.DataFrame, shown: ScoredRows, rows: str) -> Figure:
    quantity, what = TASKS[shown.model.target.kind].prediction_in_words(shown)
    axis = Axis.over(f"change in {short(quantity, 18)}", table["effect"], 0)
    captions = shown.model.captions
    has_many_labels = len(shown.model.target.explained) > 1
    sets = {column.name for column in shown.model.schema.columns if column.separator}
    panels = []
    for column, its_words in table.groupby("column", sort=False):
        estimates, first = [], its_words.head(_MOST_WORDS)
        for each, effect in zip(first.itertuples(), figures(first["effect"].tolist()), strict=True):
            label = f"{each.word}, for {class_name(each.label, captions)}" if has_many_labels else each.word
            text = f"{effect} in {count(each.rows, 'row')}"
            estimates.append(ForestRow(label, text, each.effect, colour=colour(each.effect < 0)))
        panels.append(
            Forest(
                f"{'Answers' if column in sets else 'Words'} of {short(captions.label(column), 30)}, {rows}",
                axis,
                estimates,
                bars=True,
            )
        )
    if has_many_labels:
        what = "probability of the class that it speaks for"
    one = "a word or an answer" if sets else "a word"
    caption = f"How much {one} adds to the {what}, in the rows that have it: they are predicted again without it."
    return Figure("words", panels, caption, table, "small")


def _dependence_panel(column: str, is_number: bool, table: pd.DataFrame, axis: Axis, captions: Captions) -> Panel:
    title, by_label = f"Prediction by {short(captions.label(column), 60)}", list(table.groupby("label", sort=False))
    if not is_number and len(by_label) == 1:
        levels = zip(table["value"].map(str), figures(table["prediction"].tolist()), table["prediction"], strict=True)
        return Forest(title, axis, [ForestRow(*level) for level in levels])

    values = by_label[0][1]["value"]
    if is_number:
        places = values.to_numpy(float)
        across = Axis.over(short(captions.with_unit(column), 42), places, whole=bool((places % 1 == 0).all()))
    else:
        places = np.arange(len(values))
        across = Axis.named(
            short(captions.with_unit(column), 42), [short(value, max(4, 34 // len(values) - 1)) for value in values]
        )
    marks = []
    for number, (label, rows) in enumerate(by_label):
        name = class_name(label, captions) if len(by_label) > 1 else ""
        marks.append(Mark("line" if is_number else "dots", places, rows["prediction"], colour(number), name))
    return Chart(title, across, axis, marks)


def times(table: pd.DataFrame, shown: ScoredRows, rows: str) -> Figure:
    quantity, what = TASKS[shown.model.target.kind].prediction_in_words(shown)
    axis = Axis.over(short(shown.model.captions.with_unit(quantity), 22), table["prediction"])
    panels = [_time_panel(str(aspect), points, axis) for aspect, points in table.groupby("aspect", sort=False)]
    caption = (
        f"The times that matter most, on the {rows}: the mean {what} when every row is given the same elapsed time, "
        "place in a cycle or days between two dates. In brackets is the rise in the log loss or the squared error "
        "when that alone is shuffled."
    )
    return Figure("times", panels, caption, table, "small")


def _time_panel(aspect: str, points: pd.DataFrame, axis: Axis) -> Chart:
    by_label = list(points.groupby("label", sort=False))
    values = [value[:3] if value.endswith("day") else value for value in by_label[0][1]["value"]]
    every = int(np.ceil(len(values) * (1 + max(map(len, values))) / _MOST_LETTERS))
    across = Axis("", -0.5, len(values) - 0.5, dict(list(enumerate(values))[every // 2 :: every]))
    marks = [
        Mark("line", np.arange(len(values)), line["prediction"], colour(n), short(label, 20) * (len(by_label) > 1))
        for n, (label, line) in enumerate(by_label)
    ]
    return Chart(f"{short(aspect, 60)} (+{100 * points['rise'].iloc[0]:,.0f}%)", across, axis, marks)
