"""The scikit-learn face of a whole study, for tables as people have them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from deltasweep.api.arguments import plain
from deltasweep.api.training import train
from deltasweep.errors import UserError
from deltasweep.settings.rules import markers

_TARGET, _WEIGHT = "(y)", "(sample_weight)"  # no feature is likely to have these names


class _TableEstimator(BaseEstimator):
    """Text, categories and gaps need no preparation. `preset` and `settings` are those of `deltasweep.train`.

    Every row is trained on, unless `split.test_size` is set. After `fit`, `model_` is the model, and `metrics_`
    and `verdict_` say how it did in cross-validation.
    """

    def __init__(self, preset: str | None = "tuned", settings: Mapping[str, Any] | None = None) -> None:
        self.preset = preset
        self.settings = settings

    def _fit(self, X: Any, y: NDArray[Any], weights: ArrayLike | None, settings: dict[str, Any]) -> None:
        validate_data(self, X, skip_check_array=True)
        check_consistent_length(X, y, weights)
        frame = pd.DataFrame(X).assign(**{_TARGET: y})
        if weights is not None:
            frame[_WEIGHT] = np.asarray(weights)
            settings["data.weight"] = _WEIGHT
        result = train(frame, _TARGET, preset=self.preset, settings={"split.test_size": 0, **settings}, track=False)
        self.model_, self.metrics_, self.verdict_ = result.model, result.metrics, result.verdict

    def _predict(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.predict(pd.DataFrame(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class TableClassifier(ClassifierMixin, _TableEstimator):
    __doc__ = f"A classifier of raw frames. {_TableEstimator.__doc__}"

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise UserError("y has gaps. Leave out the rows that have no label.")
        check_classification_targets(y)
        # The study sees each class as its place in `classes_`, whatever the labels are.
        self.classes_, places = np.unique(y, return_inverse=True)
        self._fit(X, places, sample_weight, self._by_place(dict(self.settings or {})))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        probabilities: NDArray[np.float64] = self._predict(X).drop(columns="prediction").to_numpy()
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        places = self._predict(X)["prediction"].to_numpy()
        labels: NDArray[Any] = self.classes_[places]
        return labels

    def _by_place(self, settings: dict[str, Any]) -> dict[str, Any]:
        if any("=" not in marker for marker in markers(plain(settings.get("data.missing")))):
            raise UserError("A marker for all columns would apply to y too. Give data.missing by column, as a dict.")
        if "data.positive" in settings:
            raise UserError("In scikit-learn the positive class is the last of classes_. Leave data.positive out.")
        weights = settings.get("train.class_weight")
        if isinstance(weights, Mapping):
            labels = self.classes_.tolist()
            if unknown := [label for label in weights if label not in labels]:
                raise UserError(f"train.class_weight names {unknown[0]!r}, which is not in y.")
            settings["train.class_weight"] = {labels.index(label): weight for label, weight in weights.items()}
        return settings | {"data.task": "classification"}


class TableRegressor(RegressorMixin, _TableEstimator):
    __doc__ = f"A regressor of raw frames. {_TableEstimator.__doc__}"

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self._fit(X, column_or_1d(y, warn=True), sample_weight, {**(self.settings or {}), "data.task": "regression"})
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        values: NDArray[np.float64] = self._predict(X)["prediction"].to_numpy()
        return values

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """For each row, the low and the high end."""
        ends: NDArray[np.float64] = self._predict(X)[["prediction_low", "prediction_high"]].to_numpy()
        return ends
