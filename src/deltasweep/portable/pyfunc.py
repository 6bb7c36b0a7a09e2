"""The model as `mlflow.pyfunc` loads it."""

import inspect
import traceback
from typing import Any

import numpy as np
import pandas as pd

from . import UserError
from .columns.base import Column, features_of
from .doubts import doubts_about, marks
from .model import Model, frame_of
from .schema import Schema

# Parts of `mlflow.models.evaluate`. They take whatever `predict` returns for one column, and ignore `predictions=`.
# MLflow gives a model no way to know its caller but the stack. The names are private, so a test holds them.
_WANT_ONE_COLUMN = ("mlflow.models.evaluation.evaluators.classifier", "mlflow.models.evaluation.evaluators.shap")


class ServedModel(Model):
    """The model behind MLflow, whose rows may have been through a CSV parser that it cannot set.

    A caller sees nothing but the answer, so that marks the doubtful rows.
    """

    def predict(self, rows: Any, params: None = None) -> pd.DataFrame:
        frame = frame_of(rows)
        _refuse_lost_words(self.schema, frame)
        cells = self.schema.cells(frame)
        values = self.schema.values(cells)
        features = features_of(values, frame.index)
        columns = self.rule_for(features).columns(self.outputs(features), self.target)
        columns["warning"] = marks(doubts_about(self, self.schema, frame, cells, values), len(frame))
        return pd.DataFrame(columns, index=features.index)


def _refuse_lost_words(schema: Schema, frame: pd.DataFrame) -> None:
    """The server reads a CSV body with pandas, which makes NaN of a category such as None, as of a blank."""
    for n, column in enumerate(schema.inputs):
        place = schema.places(frame)[n] if column.lost_words and column.blank_level is None else None
        if place is not None and _may_have_lost_words(column, frame.iloc[:, place]):
            word = column.lost_words[0]
            raise UserError(
                f"Column {column.name!r} has a NaN, which may be a missing value or the category {word!r}: pandas "
                f"reads both so from CSV. Write a missing value as '?', and in CSV put a space before {word}."
            )


def _may_have_lost_words(column: Column, cells: pd.Series) -> bool:
    if cells.isin(column.lost_words).any():  # they came through
        return False
    return any(isinstance(cell, float) for cell in cells[cells.isna()])  # None is JSON's null: truly missing


class PyfuncModel:
    def __init__(self, folder: str) -> None:
        self._model = ServedModel.load(folder)

    def predict(self, rows: Any, params: None = None) -> Any:
        predictions = self._model.predict(rows)
        callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(inspect.currentframe())}
        if callers.isdisjoint(_WANT_ONE_COLUMN):
            return predictions
        labels = predictions["prediction"].to_numpy().view(_Labels)
        vars(labels).update(predictions.items())
        return labels


class _Labels(np.ndarray):
    """The one column. A user's wrapper may pass it on, or pick any column by name as it would from the table."""

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else super().__getitem__(key)


def _load_pyfunc(folder: str) -> PyfuncModel:
    """The entry point that MLflow looks for in a model's `loader_module`."""
    return PyfuncModel(folder)
