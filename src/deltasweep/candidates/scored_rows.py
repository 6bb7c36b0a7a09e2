"""A model's predictions for labelled rows, with their scores: the test set, or a table given to `evaluate`."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.split_dataset import predictions_of
from deltasweep.data.dataset import Dataset
from deltasweep.explain.aspects import Aspects
from deltasweep.explain.importance import partial_dependence, permutation_importance, word_effects
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import too_few_groups
from deltasweep.metrics.predictions import Predictions
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.metrics.subgroups import FEWEST_ROWS, Disparity, disparities, levels_of, with_rare_pooled
from deltasweep.portable.model import Model
from deltasweep.tasks import Task, task_of

_DEPENDENCE_COLUMNS = 4


class RowSet(StrEnum):
    TEST = "test rows"
    OUT_OF_FOLD = "out-of-fold rows, pooled"
    TRAINING = "training rows"
    NEW = "new rows"
    ALL = "rows"


@dataclass(frozen=True)
class ScoredRows:
    name: RowSet
    dataset: Dataset
    rows: NDArray[np.intp]  # of the dataset
    model: Model
    predictions: Predictions
    by: pd.DataFrame | None = None  # the columns of `evaluate.by`, for every row of the dataset

    @classmethod
    def of(
        cls, name: RowSet, dataset: Dataset, rows: NDArray[np.intp], model: Model, by: pd.DataFrame | None = None
    ) -> "ScoredRows":
        features = dataset.features.iloc[rows]
        predictions = predictions_of(dataset, rows, model.outputs(features))
        return cls(name, dataset, rows, model, task_of(model.target).under(model.rule_for(features), predictions), by)

    @property
    def task(self) -> Task:
        return task_of(self.model.target)

    @property
    def features(self) -> pd.DataFrame:
        return self.dataset.features.iloc[self.rows]

    @cached_property
    def card(self) -> Scorecard:
        predictions = self._within_groups if self.has_few_groups(self.predictions) else self.predictions
        return self.task.scorecard(predictions)

    @cached_property
    def importance(self) -> list[tuple[str, float]]:
        return permutation_importance(self.model, self.features, self.predictions, self.task.loss)

    @cached_property
    def aspects(self) -> Aspects:
        return Aspects(self.model, self.features, self.predictions, self.task.row_loss)

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """The scores of each level of each column of `evaluate.by`."""
        tables = [self.scores_by(column) for column in self.subgroup_columns]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @cached_property
    def subgroup_columns(self) -> list[pd.Series]:
        """Those of `evaluate.by`, with their rare categories pooled."""
        columns = [] if self.by is None else [column for _, column in self.by.items()]
        return [with_rare_pooled(column, self.rows, self.model) for column in columns]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that apply. docs/metrics.md lists their columns."""
        important = [name for name, _ in self.importance[:_DEPENDENCE_COLUMNS]]
        tables = {
            "scores": self.card.table(),
            **self.task.tables(self.card.predictions),
            "subgroups": self.subgroups,
            "importance": pd.DataFrame(self.importance, columns=["column", "rise"]),
            "dependence": partial_dependence(self.model, self.features, self.predictions.row_weights(), important),
            "words": word_effects(self.model, self.features, important),
            "times": self.aspects.table(),
        }
        return {name: table for name, table in tables.items() if not table.empty}

    def scores_by(self, column: pd.Series) -> pd.DataFrame:
        """A row for each level and metric. `column` has a cell for every row of the dataset."""
        table = []
        for level, places in levels_of(column.iloc[self.rows]):
            size = len(np.unique(self.rows[places]))  # with split.repeats, a row is predicted several times
            for metric, cells in self._scores_at(places, size).items():
                table.append({"column": column.name, "level": level, "rows": size, "metric": metric, **cells})
        return pd.DataFrame(table)

    def disparities(self, columns: list[pd.Series]) -> list[Disparity]:
        """How the levels of each column differ, by the first of the task's subgroup metrics."""
        metrics = self.task.subgroup_metrics
        return disparities([self._levels(column) for column in columns], metrics[0], "calibration_intercept" in metrics)

    def _levels(self, column: pd.Series) -> dict[str, Predictions]:
        """The rows that have some weight, of each level that is large enough to score."""
        places = {
            level: its[self.predictions.row_weights()[its] > 0]
            for level, its in levels_of(column.iloc[self.rows])
            if len(np.unique(self.rows[its])) >= FEWEST_ROWS
        }
        predictions = self.card.predictions
        if self.dataset.group_names is not None and too_few_groups(predictions, FEWEST_GROUPS + len(places)):
            predictions = self._within_groups  # the levels are about the groups themselves, such as hospitals
        return {level: predictions.take(its) for level, its in places.items() if len(its)}

    def table(self) -> pd.DataFrame:
        """Each row's label and prediction, under its place in the dataset."""
        columns = self.model.rule_for(self.features).columns(self.predictions.outputs, self.model.target)
        return pd.DataFrame(self.dataset.target_kind.as_written(self.predictions.truth) | columns, index=self.rows)

    def _scores_at(self, places: NDArray[np.intp], size: int) -> dict[str, dict[str, float | str]]:
        names = self.task.subgroup_metrics
        if size < FEWEST_ROWS:
            return dict.fromkeys(names, _no_score(f"too small to score: it takes {FEWEST_ROWS} rows"))
        part = self.card.predictions.take(places)
        if self.has_few_groups(part):
            part = self._within_groups.take(places)
        if not part.row_weights().any():
            return dict.fromkeys(names, _no_score("every row has the weight 0"))
        scores = self.task.scorecard(part).table().set_index("metric").drop(columns="label")
        return {name: scores.loc[name].to_dict() for name in names if name in scores.index}

    def has_few_groups(self, predictions: Predictions) -> bool:
        """As when one hospital is held out."""
        return self.dataset.group_names is not None and bool(too_few_groups(predictions, FEWEST_GROUPS))

    @cached_property
    def _within_groups(self) -> Predictions:
        """The predictions, with only repeated rows counted as one case."""
        return replace(self.predictions, groups=self.dataset.copies[self.rows])


def _no_score(reason: str) -> dict[str, float | str]:
    return {"value": np.nan, "low": np.nan, "high": np.nan, "note": reason}
