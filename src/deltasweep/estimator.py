"""The scikit-learn face of the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from deltasweep.data.splits import split
from deltasweep.portable.networks import Networks
from deltasweep.settings import ModelSettings, Settings, SplitSettings, TrainSettings
from deltasweep.settings.size import size_of
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.loop import train
from deltasweep.training.packing import choose_device, cores, pack, threads_within


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A network trained by hand-written backpropagation. The arguments are the `model.` and `train.` keys.

    It takes numbers as they are, so put an imputer and a scaler before it in a `Pipeline`. With `patience`,
    five folds of the training rows choose the epoch. After `fit`, `train_cost_` and `val_cost_` hold the
    curves and `epoch_` the epoch of the weights.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (16,),
        *,
        activation: str = "sigmoid",
        output: str = "sigmoid",
        cost: str = "cross_entropy",
        ensemble: int = 1,
        lr: float = 0.3,
        l2_lambda: float = 1,
        epochs: int = 300,
        batch_size: int | None = None,
        max_steps: int | None = None,
        optimizer: str = "gd",
        momentum: float = 0.9,
        schedule: str = "constant",
        target_accuracy: float | None = None,
        patience: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.output = output
        self.cost = cost
        self.ensemble = ensemble
        self.lr = lr
        self.l2_lambda = l2_lambda
        self.epochs = epochs
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.optimizer = optimizer
        self.momentum = momentum
        self.schedule = schedule
        self.target_accuracy = target_accuracy
        self.patience = patience
        self.class_weight = class_weight
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        settings = self._settings()
        x, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class; a classifier needs two or more.")
        classes = [str(label) for label in self.classes_]
        held_out = split(labels, np.arange(len(x)), classes, settings.split, settings.seed).held_out
        rows = FoldArrays(
            np.stack([x] * len(held_out)), (x.shape[1],) * len(held_out), held_out, labels, tuple(classes)
        )
        size, device = size_of(settings, rows.x.shape, len(classes)), choose_device(settings.device)
        with threads_within(pack(1, size, settings, device, cores(settings)).threads_within):
            (fit,) = train(rows, settings.model, [settings.train], settings.seed, device)
        if fit.divergence:
            raise ValueError(f"Training {fit.divergence} Inputs should be scaled, too.")
        self.networks_ = Networks(fit.layers, self.activation, self.output)
        self.train_cost_, self.val_cost_, self.epoch_ = fit.train_cost, fit.val_cost, fit.epoch
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.networks_.probabilities(validate_data(self, X, reset=False))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(1)
        predictions: NDArray[Any] = self.classes_[likeliest]
        return predictions

    def _settings(self) -> Settings:
        seed = self.random_state
        return Settings(
            split=SplitSettings(test_size=0, folds=5 if self.patience else 0),
            model=ModelSettings(**{item.name: getattr(self, item.name) for item in fields(ModelSettings)}),
            train=TrainSettings(**{item.name: getattr(self, item.name) for item in fields(TrainSettings)}),
            seed=int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)),
            device=self.device,
        )
