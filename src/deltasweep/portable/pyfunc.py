"""The model as `mlflow.pyfunc` loads it."""

import inspect
from typing import Any

from . import model

# Parts of `mlflow.models.evaluate`. They take whatever `predict` returns for one column, and ignore `predictions=`.
_WANT_ONE_COLUMN = ("mlflow.models.evaluation.evaluators.classifier", "mlflow.models.evaluation.evaluators.shap")


class PyfuncModel:
    def __init__(self, folder: str) -> None:
        self._model = model._load_pyfunc(folder)

    def predict(self, rows: Any, params: None = None) -> Any:
        predictions = self._model.predict(rows)
        if _calling_module() in _WANT_ONE_COLUMN:
            return predictions["prediction"].to_numpy()
        return predictions


def _calling_module() -> str | None:
    """The name of the module that called MLflow's `predict`. MLflow gives a model no other way to know."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "mlflow.pyfunc"):
        frame = frame.f_back
    return frame.f_globals.get("__name__") if frame else None


def _load_pyfunc(folder: str) -> PyfuncModel:
    """The entry point that MLflow looks for in a model's `loader_module`."""
    return PyfuncModel(folder)
