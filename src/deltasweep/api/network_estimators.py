"""The scikit-learn faces of the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import KFold
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from deltasweep.data.splits import split
from deltasweep.data.targets.classification import ByClass
from deltasweep.network.last_layer import ClassLayer, LastLayer, NumberLayer
from deltasweep.settings import ModelSettings, Settings, SplitSettings, TrainSettings
from deltasweep.settings.rules import Section
from deltasweep.settings.size import size_of
from deltasweep.training.check import check_own_functions
from deltasweep.training.loop import train
from deltasweep.training.packing import choose_device, cores, pack, threads_within
from deltasweep.training.rows import FoldArrays

_FOLDS = 5  # that choose the epoch under `patience`
_PRECISIONS = (np.float32, np.float64)  # X keeps either; anything else becomes the first


@dataclass(repr=False, eq=False)
class _NetworkEstimator(BaseEstimator):
    """What the classifier and the regressor share. The fields are the constructor's arguments."""

    hidden: Sequence[int] = (16,)
    _: KW_ONLY
    activation: str = "sigmoid"
    ensemble: int = 1
    init: str = "random"
    scales: bool = False
    frequency_scale: float | None = None
    norm: str = "none"
    skip: bool = False
    lr: float = 0.3
    l2_lambda: float = 1
    epochs: int = 300
    batch_size: int | None = None
    max_steps: int | None = None
    steps_per_epoch: int | None = None
    optimizer: str = "gd"
    momentum: float = 0.9
    beta2: float = 0.999
    schedule: str = "constant"
    warmup_steps: int = 0
    dropout: float = 0
    weight_decay: float = 0
    scale_l1: float = 0
    scale_lr_factor: float = 10
    patience: int | None = None
    random_state: int | np.random.RandomState | None = 0
    device: str = "auto"

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        train_settings = TrainSettings(**self._arguments_for(TrainSettings))
        return Settings(
            split=SplitSettings(test_size=0, folds=_FOLDS if train_settings.patience else 0),
            model=ModelSettings(**self._arguments_for(ModelSettings)),
            train=train_settings,
            seed=int(seed),
            device=self.device,
        )

    def _arguments_for(self, section: type[Section]) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(section) if hasattr(self, item.name)}

    def _train(
        self,
        settings: Settings,
        x: NDArray[Any],
        targets: NDArray[Any],
        weights: NDArray[np.float64],
        held_out: NDArray[np.bool_],
        last_layer: LastLayer,
    ) -> None:
        folds, inputs = len(held_out), x.shape[1]
        arrays = FoldArrays(
            x=np.stack([x] * folds) if folds > 1 else x[None],
            widths=(inputs,) * folds,
            training=~held_out,
            held_out=held_out,
            weights=np.tile(weights, (folds, 1)),
            targets=np.tile(targets, (folds, 1)),
            last_layer=last_layer,
            folds=tuple(range(folds)),
            numbers=(tuple(range(inputs)),) * folds,
        )
        # As in scikit-learn, a weight of 2 is the row twice, so the m in lambda / m is the sum of the weights.
        l2_lambda = settings.train.l2_lambda / weights.mean()
        settings = replace(settings, train=replace(settings.train, l2_lambda=l2_lambda))
        size = size_of(settings, arrays.x.shape, last_layer.units, inputs)
        check_own_functions(settings, last_layer, targets)
        device = choose_device(settings.device)
        with threads_within(pack(1, size, settings, device, cores(settings)).threads_within):
            (fit,) = train(arrays, [settings], device)
        if fit.divergence:
            raise ValueError(f"Training {fit.divergence} Inputs should be scaled, too.")
        self.networks_ = fit.networks[0]
        self.train_cost_ = fit.train_cost
        self.val_cost_ = fit.val_cost
        self.epoch_ = fit.epoch

    def _outputs(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.networks_.outputs(validate_data(self, X, reset=False))


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkClassifier(ClassifierMixin, _NetworkEstimator):
    """A network trained by hand-written backpropagation. The arguments are the `model.` and `train.` keys.

    It takes numbers as they are, so put an imputer and a scaler before it in a `Pipeline`. It trains in float64
    if X is float64, and else in float32. With `patience`, five folds of the training rows choose the epoch. After
    `fit`, `train_cost_` and `val_cost_` hold the curves and `epoch_` the epoch of the weights.
    """

    output: str = "sigmoid"
    cost: str = "cross_entropy"
    target_accuracy: float | None = None
    class_weight: str | Mapping[Any, float] | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        settings = self._settings()
        x, y = validate_data(self, X, y, dtype=_PRECISIONS, order="C")
        check_classification_targets(y)
        x, y, weights = _weighted_rows(x, y, sample_weight)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class; a classifier needs two or more.")
        classes = [str(label) for label in self.classes_]
        held_out = np.zeros((1, len(x)), bool)
        if settings.split.folds:
            held_out = split(ByClass(labels, np.arange(len(x)), classes), settings.split, settings.seed).held_out
        self._train(settings, x, labels, weights, held_out, ClassLayer(tuple(classes)))
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(1)
        predictions: NDArray[Any] = self.classes_[likeliest]
        return predictions


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkRegressor(RegressorMixin, _NetworkEstimator):
    """`NetworkClassifier` for a target that is a number.

    It standardises y itself, so the curves and `huber_c` are in standard deviations of y. Predictions are in y's units.
    """

    cost: str = "squared_error"
    huber_c: float = 1

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        settings = self._settings()
        x, y = validate_data(self, X, y, dtype=_PRECISIONS, order="C", y_numeric=True)
        x, y, weights = _weighted_rows(x, np.asarray(y, np.float64), sample_weight)
        self.mean_ = float(np.average(y, weights=weights))
        self.sd_ = float(np.sqrt(np.average((y - self.mean_) ** 2, weights=weights))) or 1.0
        if settings.model.cost == "poisson":  # it learns y over its mean, which divides the cost by that mean
            if y.min() < 0:
                raise ValueError("The Poisson cost needs a y of 0 or more.")
            self.mean_, self.sd_ = 0.0, self.mean_ or 1.0
            settings = replace(settings, train=replace(settings.train, l2_lambda=settings.train.l2_lambda / self.sd_))
        held_out = np.zeros((1 + settings.split.folds, len(x)), bool)
        if settings.split.folds:
            folds = KFold(settings.split.folds, shuffle=True, random_state=settings.seed).split(x)
            for fold, (_, rows) in enumerate(folds, start=1):
                held_out[fold, rows] = True
        self._train(settings, x, (y - self.mean_) / self.sd_, weights, held_out, NumberLayer())
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._outputs(X)[:, 0] * self.sd_ + self.mean_


def _weighted_rows(
    x: NDArray[Any], y: Any, sample_weight: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float64]]:
    """The rows whose weight is above 0, and their weights."""
    if sample_weight is None:
        return x, y, np.ones(len(x))
    weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (len(x),):
        raise ValueError(
            f"sample_weight must have one number for each of the {len(x)} rows, not shape {weights.shape}."
        )
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must have no negative weight, and at least one that is not zero.")
    counted = weights > 0
    return x[counted], y[counted], weights[counted]
