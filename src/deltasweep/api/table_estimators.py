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

from deltasweep.api.request import plain
from deltasweep.api.training import train
from deltasweep.data.reading.grid import as_pandas
from deltasweep.errors import UserError
from deltasweep.settings.rules import markers
from deltasweep.support.wording import listing

_TARGET, _WEIGHT = "(y)", "(sample_weight)"  # no feature is likely to have these names


class _TableEstimator(BaseEstimator):
    """Text, categories and missing values need no preparation. `preset` and `settings` are those of `deltasweep.train`.

    Every row is trained on, unless `split.test_size` is set. After `fit`, `model_` is the model, and `metrics_`
    and `verdict_` say how it did in cross-validation.
    """

    def __init__(self, preset: str | None = "tuned", settings: Mapping[str, Any] | None = None) -> None:
        self.preset = preset
        self.settings = settings

    def _fit(self, X: Any, y: NDArray[Any], weights: ArrayLike | None, settings: dict[str, Any]) -> None:
        frame = _as_frame(X)
        validate_data(self, frame, skip_check_array=True)
        check_consistent_length(frame, y, weights)
        self._columns = frame.columns
        frame = frame.assign(**{_TARGET: y})
        if weights is not None:
            frame[_WEIGHT] = np.asarray(weights)
            settings["data.weight"] = _WEIGHT
        result = train(frame, _TARGET, preset=self.preset, settings={"split.test_size": 0, **settings}, track=False)
        self.model_, self.metrics_, self.verdict_ = result.model, result.metrics, result.verdict

    def _predict(self, X: Any) -> pd.DataFrame:
        """Columns with names may come in any order. Otherwise they are checked as scikit-learn checks them."""
        check_is_fitted(self)
        frame = _as_frame(X)
        if frame.columns.is_unique and set(frame.columns) == set(self._columns):
            frame = frame[self._columns]
        elif _has_numbers_for_names(frame.columns) and _has_numbers_for_names(self._columns):
            raise UserError(f"X has the columns {listing(frame.columns)}, but fit had {listing(self._columns)}.")
        try:
            validate_data(self, frame, reset=False, skip_check_array=True)
        except ValueError as error:
            raise UserError(str(error)) from None
        return self.model_.predict(frame.set_axis(self._columns, axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _as_frame(X: Any) -> pd.DataFrame:
    frame = as_pandas(X)
    return pd.DataFrame(X) if frame is None else frame


def _has_numbers_for_names(columns: pd.Index) -> bool:
    """Such as years, which scikit-learn takes for no names. An array's 0, 1, 2 are indeed none."""
    return not all(isinstance(name, str) for name in columns) and list(columns) != list(range(len(columns)))


class TableClassifier(ClassifierMixin, _TableEstimator):
    __doc__ = f"A classifier of raw frames. {_TableEstimator.__doc__}"

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        y = np.asarray(column_or_1d(y, warn=True))
        if pd.isna(y).any():
            raise UserError("y has missing values. Leave out the rows that have no label.")
        check_classification_targets(y)
        # The study sees each class as its place in `classes_`, whatever the labels are.
        check_consistent_length(y, sample_weight)
        self.classes_ = np.unique(y if sample_weight is None else y[np.asarray(sample_weight) != 0])
        places = np.searchsorted(self.classes_, y)
        self._fit(X, places, sample_weight, self._by_place(dict(self.settings or {})))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        predictions = self._predict(X)
        names = [f"probability_{place}" for place in range(len(self.classes_))]  # data.where may have left one out
        probabilities: NDArray[np.float64] = predictions.reindex(columns=names, fill_value=0.0).to_numpy()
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
