"""How far a table without labels has moved from a model's training rows, and what that does to its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import kind_of
from deltasweep.data.columns.base import Aspect
from deltasweep.data.columns.number import mean_and_std
from deltasweep.data.summaries import Histogram, class_of, histogram_from, main_outputs, older_histogram
from deltasweep.drift import shifts
from deltasweep.drift.shifts import Change, Shift
from deltasweep.findings import Finding, warning
from deltasweep.metrics.predictions import Array
from deltasweep.portable.columns.base import Column, Doubt
from deltasweep.portable.model import Model

ASSUMED_ROWS = 100  # of a model that does not say how many it was trained on
FEWEST_FOR_PREDICT = 20  # rows; fewer show little, and should be predicted quickly
_MULTIPLICATIONS = 5e8  # for one column's effect; a large model is tried on fewer rows


class AspectShift(NamedTuple):
    """One aspect of a column, in the new rows and in training."""

    column: Column
    aspect: Aspect
    histogram: Histogram
    shift: Shift


class Effect(NamedTuple):
    """What the predictions would change by, if some columns were spread as in training."""

    size: float  # the mean over the rows of the largest change in any output
    is_large: bool  # by the root mean square, in which a few large changes count, as they do in the RMSE
    by_output: dict[str, float]  # how much higher its mean is now


@dataclass(frozen=True)
class NewRows:
    """New rows beside what a model remembers. Each part is worked out when it is first read."""

    model: Model
    features: pd.DataFrame
    predictions: pd.DataFrame
    doubts: list[Doubt]
    training_rows: NDArray[np.uint64] | None = None  # their fingerprints; an older model has no other count

    @cached_property
    def measured(self) -> dict[str, list[AspectShift]]:
        """By column, without those of which the model remembers nothing."""
        found = {column.name: list(self._measure(n, column)) for n, column in enumerate(self.model.schema.columns)}
        return {name: aspects for name, aspects in found.items() if aspects}

    @cached_property
    def changes(self) -> dict[str, list[tuple[AspectShift, Change]]]:
        """Those that are real and large, by column."""
        level = shifts.LEVEL_OF_COLUMNS / max(1, sum(map(len, self.measured.values())))
        found = {}
        for name, aspects in self.measured.items():
            changes = [(each, change) for each in aspects for change in each.shift.beyond_chance(level)]
            changes = [(each, change) for each, change in changes if not self._is_only_later(each, change)]
            found[name] = [(each, change) for each, change in changes if change.is_large]
            if changes and not found[name] and not aspects[0].aspect.moves_on and self.effect_of([name]).is_large:
                found[name] = changes
        return {name: changes for name, changes in found.items() if changes}

    @cached_property
    def effect(self) -> Effect | None:
        """Of all the drifted columns. It may leave the mean where it was, as when every category is new."""
        return self.effect_of(list(self.changes)) if self.changes else None

    @property
    def predictions_have_drifted(self) -> bool:
        return bool(self.outputs["drifted"].any() or (self.effect and self.effect.is_large))

    @cached_property
    def outputs(self) -> pd.DataFrame:
        """The mean of each main output, in training and now. For a class, also the share of rows given it."""
        stored, rows = self.model.summaries.get("predictions", {}), len(self.features)
        table = []
        for name, values in main_outputs(self.predictions).items():
            mean, spread = mean_and_std(values, np.ones(len(values)))
            row = {"output": name, "before": np.nan, "now": mean, "drifted": False}
            if then := stored.get(name):
                before = then["mean"], then["spread"], sum(then["histogram"]["counts"]) / then["crowding"]
                level = shifts.LEVEL_OF_PREDICTIONS / len(stored)
                row["before"] = then["mean"]
                row["drifted"] = shifts.mean_has_moved(before, (mean, spread, rows / then["crowding"]), level)
            if label := class_of(name):
                row["chosen_before"] = then["chosen"] if then else np.nan
                row["chosen_now"] = (self.predictions["prediction"].astype(str) == label).mean()
            table.append(row)
        return pd.DataFrame(table)

    def effect_of(self, names: list[str]) -> Effect:
        rows, outputs = self._sample
        for each in (each for name in names for each in self.measured[name] if any(each.histogram.counts)):
            assert each.aspect.put
            some = each.aspect.values.iloc[rows.index].set_axis(rows.index)
            rows = each.aspect.put(rows, each.histogram.restored(some, each.aspect.values))
        restored = main_outputs(self.model.predict_features(rows))
        changes = {name: outputs[name] - restored[name] for name in outputs}
        sizes = np.abs(list(changes.values())).max(0)
        is_large = bool(np.sqrt(np.mean(sizes**2)) > shifts.LARGE_IN_ROWS * self._spread)
        return Effect(float(sizes.mean()), is_large, {name: float(change.mean()) for name, change in changes.items()})

    @cached_property
    def _spread(self) -> float:
        """Of the predictions for the training rows or, for an older model, for these."""
        stored = [output["spread"] for output in self.model.summaries.get("predictions", {}).values()]
        return float(max(stored or [values.std() for values in main_outputs(self.predictions).values()]))

    @cached_property
    def _sample(self) -> tuple[pd.DataFrame, dict[str, Array]]:
        """Some rows, under their places in the table, and their outputs."""
        affordable = int(np.clip(_MULTIPLICATIONS / self.model.work, 200, 5000))
        places = np.random.default_rng(0).permutation(len(self.features))[:affordable]
        return self.features.iloc[places].set_axis(places), main_outputs(self.predictions.iloc[places])

    def _measure(self, place: int, column: Column) -> Iterator[AspectShift]:
        stored = self.model.summaries.get("columns")
        unlike = sum(int(doubt.rows.sum()) for doubt in self.doubts if doubt.unlike == column.name)
        aspects = [aspect for aspect in kind_of(column).aspects(self.model.schema, self.features) if aspect.put]
        for aspect in aspects:
            if stored and aspect.name not in stored:  # an answer that was too rare to be named
                continue
            histogram = histogram_from(stored[aspect.name]) if stored else self._older_histogram(place, column)
            if not histogram or (aspect is not aspects[0] and len(histogram.counts) == 1):  # the hour of a plain date
                continue
            counts, missing = histogram.count(aspect.values), int(aspect.values.isna().sum())
            new = unlike if aspect is aspects[0] else None
            yield AspectShift(column, aspect, histogram, shifts.shift_of(histogram, counts, missing, new, aspect.text))

    def _older_histogram(self, place: int, column: Column) -> Histogram | None:
        rows = ASSUMED_ROWS if self.training_rows is None else len(self.training_rows)
        part = self.model.parts[0]
        filled = round(rows * (1 - column.gap_share))
        histogram = older_histogram(column, part.encoder.codings[place], filled)
        if not histogram or self.model.schema.notation.format_1:
            return histogram
        return replace(histogram, gaps=rows - filled)

    def _is_only_later(self, each: AspectShift, change: Change) -> bool:
        """New rows are expected to be later than the training rows. That alone is drift only if it has an effect."""
        if not (each.aspect.moves_on and change is each.shift.values):
            return False
        if each.aspect.values.median() < (each.column.median or 0):
            return False
        return bool(self.effect_of([each.column.name]).size < shifts.LARGE_IN_PREDICTIONS * self._spread)


def drift_notice(
    model: Model,
    training_rows: NDArray[np.uint64] | None,
    features: pd.DataFrame,
    predictions: pd.DataFrame,
    doubts: list[Doubt],
) -> list[Finding]:
    """What `predict` adds, if there is drift."""
    for outside in [doubt.rows for doubt in doubts if doubt.code == "outside_where"]:  # as `drift` leaves them out
        features, predictions = features[~outside], predictions[~outside]
        doubts = [doubt._replace(rows=doubt.rows[~outside]) for doubt in doubts]
    if len(features) < FEWEST_FOR_PREDICT:
        return []
    rows = NewRows(model, features, predictions, doubts, training_rows)
    columns, in_predictions = list(rows.changes), rows.predictions_have_drifted
    return [warning("drift", *columns, predictions=in_predictions)] if columns or in_predictions else []
