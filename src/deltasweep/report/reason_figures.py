"""Figures of what a model does with its columns."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltasweep.data.columns import kind_of
from deltasweep.evaluation.metrics import METRICS
from deltasweep.report.charts import BLUE, GREY, Axis, Chart, Estimate, Figure, Forest, Mark, Panel, colour, short
from deltasweep.report.tables import with_brackets
from deltasweep.report.times import times
from deltasweep.settings import Settings
from deltasweep.study.effects import how_to_read
from deltasweep.study.scored_rows import ScoredRows
from deltasweep.support.wording import count, figure

_MOST_COLUMNS = 10
_MOST_WORDS = 12
_MOST_EFFECTS = 40
_WIDEST_LOG = 3  # ratios beyond a thousandfold run off the axis


def reason_figures(tables: Mapping[str, pd.DataFrame], shown: ScoredRows, rows: str) -> list[Figure]:
    figures = []
    if "importance" in tables:
        figures.append(importance(tables["importance"], shown.task.loss, rows))
    if "dependence" in tables:
        figures.append(dependence(tables["dependence"], shown))
    if "words" in tables:
        figures.append(words(tables["words"], shown, rows))
    if "times" in tables:
        figures.append(times(tables["times"], shown, rows))
    return figures


def importance(table: pd.DataFrame, loss: str, rows: str) -> Figure:
    first = table.head(_MOST_COLUMNS)
    rise_in = f"rise in {METRICS[loss].label}"
    is_tiny = first["rise"].abs().max() < 0.001
    estimates = [
        Estimate(column, figure(rise if is_tiny else round(rise, 3) + 0), rise, colour=BLUE if rise > 0 else GREY)
        for column, rise in first.itertuples(index=False)
    ]
    title = f"Permutation importance, {rows}"
    forest = Forest(title, Axis.over(rise_in, first["rise"], 0), estimates, bars=True)
    caption = f"The {rise_in} when a column is shuffled. It shows what the model uses, not what causes the outcome."
    if len(first) < len(table):
        caption += f" These are the first {len(first)} of {len(table):,} columns."
    return Figure("importance", [forest], caption, table)


def effects(table: pd.DataFrame, settings: Settings) -> Figure:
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
        text = effect.note if np.isnan(effect.value) else _effect_text(effect.value, effect.low, effect.high)
        estimates.append(Estimate(f"{effect.column}: {effect.term}{against}", text, value, low, high))

    caption = f"{how_to_read(table, settings)} The dashed line is no effect."
    if len(first) < len(table):
        caption += f" These are the first {len(first)} of {len(table):,}; tables/effects.csv has them all."
    title, half = f"{kind.capitalize()}s", (len(estimates) + 1) // 2
    if half < 4:
        return Figure("effects", [Forest(title, axis, estimates, 0)], caption, table)
    panels = [Forest(title, axis, estimates[:half], 0), Forest(f"{title}, continued", axis, estimates[half:], 0)]
    return Figure("effects", panels, caption, table, "wide")


def _effect_text(value: float, low: float, high: float) -> str:
    """A narrow interval gets more digits, as the odds ratio of one unit of a wide column needs."""
    decimals = 4 if high - low < 0.1 * abs(value) else 2
    return with_brackets(value, low, high, decimals) or "infinite"


def dependence(table: pd.DataFrame, shown: ScoredRows) -> Figure:
    quantity, what = shown.task.prediction_in_words()
    axis = Axis.over(short(quantity, 18), table["prediction"])
    has_words = {column.name: kind_of(column).holds_words for column in shown.model.schema.columns}
    panels = [
        _dependence_panel(str(column), not has_words[column], rows, axis)
        for column, rows in table.groupby("column", sort=False)
    ]
    caption = f"The mean {what} when every row is given the same value in one of the most important columns."
    return Figure("dependence", panels, caption, table, "small")


def words(table: pd.DataFrame, shown: ScoredRows, rows: str) -> Figure:
    quantity, what = shown.task.prediction_in_words()
    axis = Axis.over(f"change in {short(quantity, 18)}", table["effect"], 0)
    has_many_labels = len(shown.model.target.explained) > 1
    panels = []
    for column, its_words in table.groupby("column", sort=False):
        estimates = []
        for each in its_words.head(_MOST_WORDS).itertuples():
            label = f"{each.word}, for {short(each.label, 14)}" if has_many_labels else each.word
            text = f"{each.effect:+.3g} in {count(each.rows, 'row')}"
            estimates.append(Estimate(label, text, each.effect, colour=colour(each.effect < 0)))
        panels.append(Forest(f"Words of {short(column, 30)}, {rows}", axis, estimates, bars=True))
    if has_many_labels:
        what = "probability of the class that it speaks for"
    caption = f"How much a word adds to the {what}, in the rows that have it: they are predicted again without it."
    return Figure("words", panels, caption, table, "small")


def _dependence_panel(column: str, is_number: bool, table: pd.DataFrame, axis: Axis) -> Panel:
    title, by_label = f"Prediction by {short(column, 30)}", list(table.groupby("label", sort=False))
    if not is_number and len(by_label) == 1:
        levels = table[["value", "prediction"]].itertuples(index=False)
        return Forest(title, axis, [Estimate(str(value), figure(mean, 2), mean) for value, mean in levels])

    values = by_label[0][1]["value"]
    if is_number:
        places = values.to_numpy(float)
        across = Axis.over(short(column, 30), places, whole=bool((places % 1 == 0).all()))
    else:
        places = np.arange(len(values))
        across = Axis.named(short(column, 30), [short(value, max(4, 34 // len(values) - 1)) for value in values])
    marks = []
    for number, (label, rows) in enumerate(by_label):
        name = f"class {short(label, 14)}" if len(by_label) > 1 else ""
        marks.append(Mark("line" if is_number else "dots", places, rows["prediction"], colour(number), name))
    return Chart(title, across, axis, marks)
