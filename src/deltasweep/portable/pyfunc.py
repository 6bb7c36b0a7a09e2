"""The model as `mlflow.pyfunc` loads it."""

import inspect
import traceback
from typing import Any

import numpy as np

from . import model

# Parts of `mlflow.models.evaluate`. They take whatever `predict` returns for one column, and ignore `predictions=`.
# MLflow gives a model no way to know its caller but the stack. The names are private, so a test holds them.
_WANT_ONE_COLUMN = ("mlflow.models.evaluation.evaluators.classifier", "mlflow.models.evaluation.evaluators.shap")


class PyfuncModel:
    def __init__(self, folder: str) -> None:
        self._model = model._load_pyfunc(folder)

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
