"""A model's predictions for labelled rows, with their scores: the test set, or a table given to `evaluate`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.dataset import Dataset
from deltasweep.evaluation.importance import permutation_importance
from deltasweep.evaluation.predictions import Predictions
from deltasweep.evaluation.scorecard import Scorecard
from deltasweep.portable.model import Model
from deltasweep.split_dataset import predictions_of
from deltasweep.tasks import Task, task_of


@dataclass(frozen=True)
class Assessment:
    name: str  # what the rows are, such as "test rows"
    dataset: Dataset
    rows: NDArray[np.intp]  # of the dataset
    model: Model
    predictions: Predictions

    @classmethod
    def of(cls, name: str, dataset: Dataset, rows: NDArray[np.intp], model: Model) -> "Assessment":
        predictions = predictions_of(dataset, rows, model.outputs(dataset.features.iloc[rows]))
        return cls(name, dataset, rows, model, task_of(model.target).under(model.rule, predictions))

    @property
    def task(self) -> Task:
        return task_of(self.model.target)

    @property
    def features(self) -> pd.DataFrame:
        return self.dataset.features.iloc[self.rows]

    @cached_property
    def card(self) -> Scorecard:
        return self.task.scorecard(self.predictions, self.model.rule)

    @cached_property
    def importance(self) -> list[tuple[str, float]]:
        return permutation_importance(self.model, self.features, self.predictions, self.task.loss)

    def how_good(self) -> str:
        return self.task.how_good(self.card, self.name)

    def cautions(self) -> list[str]:
        return self.task.cautions(self.card, self.model.rule) + self.card.omissions()

    def table(self) -> pd.DataFrame:
        """Each row's label and prediction, under its place in the dataset."""
        columns = self.model.rule.columns(self.predictions.outputs, self.model.target.classes)
        return pd.DataFrame({"label": self.task.labels(self.predictions.truth), **columns}, index=self.rows)
