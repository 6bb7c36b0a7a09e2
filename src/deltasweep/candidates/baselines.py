"""The baselines, on a trial's own folds: what the winner has to beat, and what a blend may take in."""

import math
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import NamedTuple

import numpy as np

from deltasweep.baselines import BASELINE_LABELS
from deltasweep.baselines.base import BaselineFold, FoldModel
from deltasweep.candidates.encoding import Encoded, encode, input_order
from deltasweep.candidates.outcome import summarise_folds
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.errors import cause_of
from deltasweep.metrics.definitions import fold_scores
from deltasweep.metrics.own import own_scores
from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.portable.parts import AnyTargetCoding, Part
from deltasweep.settings import EncodeSettings, Settings
from deltasweep.settings.size import baseline_bytes
from deltasweep.training.rows import row_weights

TREES = "boosting"


@dataclass(frozen=True)
class FittedBaseline:
    out_of_fold: Array
    parts: list[Part]  # its bag; empty unless it may be delivered
    in_sample: Array  # the bag's outputs for the training rows


@dataclass(frozen=True)
class ScoredBaseline:
    label: str
    folds: list[Predictions]
    fold_scores: dict[str, list[float]]

    @property
    def metrics(self) -> dict[str, float]:
        return summarise_folds(self.fold_scores)


class _Fold(NamedTuple):
    learnt: FoldModel
    coding: AnyTargetCoding | None
    part: Part | None  # if it is delivered
    in_sample: Array | float  # times the part's weight


class BaselineFits:
    """The linear baseline, and the trees if the settings name them. Any thread may fit a fold that is `waiting`.

    They get the default encoding, and the seed, the class weights and `encode.min_count` of the settings.
    """

    def __init__(self, data: SplitDataset, settings: Settings, *, to_deliver: bool) -> None:
        plain = EncodeSettings(min_count=settings.encode.min_count)
        self.data, self.to_deliver = data, to_deliver
        self.settings = replace(settings, encode=plain, train=replace(settings.train, bag=bool(data.split.folds)))
        self.names = [next(iter(data.task.all_baselines)), *({TREES} & {*settings.evaluate.baselines})]
        self.waiting = list(range(1, data.split.folds + 1))
        self.fitted: dict[str, FittedBaseline] = {}  # once every fold is done
        self.failure: str | None = None  # why there are no trees
        self._are_cut_short = False
        self._folds: dict[int, dict[str, _Fold]] = {}
        self._countdown = list(range(len(self.waiting)))
        if self.waiting and TREES in self.names:
            # Not in a worker: CatBoost imports Polars, which scikit-learn in another would find half imported.
            with suppress(ImportError, OSError):  # each fold then says why
                import_module("catboost")

    @staticmethod
    def key(data: SplitDataset, settings: Settings) -> Hashable:
        """Equal where the fits are. The cost decides how the target is coded."""
        decisive = settings.seed, settings.train.class_weight, settings.encode.min_count, settings.model.cost
        return data, *decisive, settings.evaluate.baselines

    @cached_property
    def bytes(self) -> int:
        """While one fold is fitted."""
        inputs = self.data.encoder(self.settings.encode, 1).width
        return baseline_bytes(len(self.data.split.train), inputs, self.data.dataset.target.width)

    def fit(self, fold: int, is_aborted: Callable[[], bool], deadline: float = math.inf) -> None:
        """Trees that may be delivered stop growing at the deadline."""

        def should_stop() -> bool:
            if self.to_deliver and time.time() > deadline:
                self._are_cut_short = True
                return True
            return is_aborted()

        encoded = encode(self.data, self.settings, [fold])
        arrays, groups = encoded.arrays, self.data.dataset.groups[self.data.split.train]
        (training,), (held_out,), (y,) = arrays.training, arrays.held_out, arrays.targets
        weights = row_weights(arrays, self.settings.train)[:, 0].sum(0)  # no row has both roles
        learning = arrays.dense(0, training), y[training], weights[training], groups[training]
        new = arrays.dense(0, held_out), y[held_out], weights[held_out]
        rows = BaselineFold(*learning, *new, self.settings.seed, should_stop)

        self._folds[fold] = {}
        for name in self.names:
            try:
                self._folds[fold][name] = self._kept(rows.fit(self.data.task.all_baselines[name]), encoded)
            except Exception as error:
                if name != TREES:
                    raise
                self.failure = cause_of(error)
        if not self._countdown.pop():  # only one thread gets the last
            self.fitted = {name: self._joined(name) for name in self.names if not (name == TREES and self.failure)}
            self._folds.clear()

    def _kept(self, learnt: FoldModel, encoded: Encoded) -> _Fold:
        (fold,), (encoder,), (coding,) = encoded.arrays.folds, encoded.encoders, encoded.target_codings
        coding = self.data.task.bounded(coding, encoded.arrays.targets[0][encoded.arrays.training[0]])
        places = self.data.delivered_fits(self.settings)
        if not self.to_deliver or fold - 1 not in places:
            return _Fold(learnt, coding, None, 0.0)
        part = Part(1 / len(places), encoder, learnt.predictor, coding)
        pieces = np.array_split(np.arange(encoded.arrays.x.shape[1]), 8)  # as they are copied in float64
        in_sample = np.concatenate([part.outputs(encoded.arrays.dense(0, rows)) for rows in pieces])
        in_the_files_order = learnt.predictor.with_inputs(input_order(self.data, encoder).argsort())
        return _Fold(learnt, coding, replace(part, predictor=in_the_files_order), part.weight * in_sample)

    def _joined(self, name: str) -> FittedBaseline:
        """As in a bag of networks, each fold is predicted after as many rounds as are best for the others."""
        folds = [by_name[name] for _, by_name in sorted(self._folds.items())]
        most = max(len(fold.learnt.losses) for fold in folds)
        losses = np.array([np.pad(fold.learnt.losses, (0, most - len(fold.learnt.losses)), "edge") for fold in folds])
        out_of_fold = []
        for fold, on_the_others in zip(folds, losses.sum(0) - losses, strict=True):
            outputs = fold.learnt.held_out(int(on_the_others.argmin()) + 1)
            out_of_fold.append(fold.coding.decode(outputs) if fold.coding else outputs)

        return FittedBaseline(
            out_of_fold=np.concatenate(out_of_fold),
            parts=[fold.part for fold in folds if fold.part],
            in_sample=np.asarray(sum(fold.in_sample for fold in folds)),
        )

    def scored(self, settings: Settings) -> dict[str, ScoredBaseline]:
        """Under the rule of these settings, such as the threshold. The plain guess comes last, and has no rule."""
        data, task = self.data, self.data.task
        if not data.split.folds:
            return {}

        def scored(name: str, folds: list[Predictions]) -> ScoredBaseline:
            scores = fold_scores(folds, task.metrics) | own_scores(folds, settings.evaluate.metric)
            unfinished = "unfinished " if name == TREES and self._are_cut_short else ""
            return ScoredBaseline(unfinished + BASELINE_LABELS[name], folds, scores)

        found = {
            name: scored(name, task.rule(data.by_fold(baseline.out_of_fold), settings)[1])
            for name, baseline in self.fitted.items()
        }
        return found | {task.guess: scored(task.guess, data.by_fold(_guesses(data)))}


def _guesses(data: SplitDataset) -> Array:
    """Out of fold. The guess learns the labels as they are, and sees no column."""
    dataset, split, guess = data.dataset, data.split, data.task.all_baselines[data.task.guess]
    labels, groups = dataset.labels[split.train], dataset.groups[split.train]
    no_inputs = np.empty((len(labels), 0))
    weights = dataset.weights_of(split.train)
    guesses = []
    for training, held_out in zip(split.training[1:], split.held_out[1:], strict=True):
        learning = (each[training] for each in (no_inputs, labels, weights, groups))
        new = (each[held_out] for each in (no_inputs, labels, weights))
        guesses.append(np.tile(BaselineFold(*learning, *new).fit(guess), (held_out.sum(), 1)))
    return np.concatenate(guesses)
