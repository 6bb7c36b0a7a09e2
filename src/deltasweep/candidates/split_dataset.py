"""A dataset with its test set, its folds and their encodings. Only jobs of one cohort are ranked together."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.start import Start
from deltasweep.data.columns import fit_encoder, kind_of
from deltasweep.data.columns.base import TrainingRows
from deltasweep.data.dataset import Dataset
from deltasweep.data.splits import Split
from deltasweep.data.subgroup_columns import read_subgroups
from deltasweep.data.summaries import column_summaries, prediction_summaries
from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.metrics.predictions import Predictions
from deltasweep.portable.parts import Encoder
from deltasweep.portable.schema import Schema
from deltasweep.settings import EncodeSettings, Settings
from deltasweep.settings.size import Size, size_of
from deltasweep.tasks import Task, task_of

_WIDE = 200  # inputs of one column, from which a refusal names it


@dataclass(frozen=True, eq=False)
class SplitDataset:
    dataset: Dataset
    split: Split
    start: Start | None = None  # the model to go on from, whose encoding every fold keeps
    cohort: int = 1  # shared by the datasets that differ only in derived features
    _encoders: dict[tuple[EncodeSettings, int], Encoder] = field(default_factory=dict)
    _memories: dict[int, dict[Hashable, Any]] = field(default_factory=dict)  # by fold
    _summaries: dict[int, dict[str, Any]] = field(default_factory=dict)
    _subgroups: dict[tuple[str, ...], pd.DataFrame] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return task_of(self.dataset.target)

    @property
    def findings(self) -> list[Finding]:
        return self.dataset.findings + self.split.findings

    @cached_property
    def features(self) -> pd.DataFrame:
        """Of the training rows."""
        return self.dataset.features.iloc[self.split.train]

    @cached_property
    def schema(self) -> Schema:
        return self.dataset.schema_of(self.split.train)

    @cached_property
    def split_digest(self) -> str:
        """A hash of the part that each row plays. Columns that are no features, such as `split.time`, decide that."""
        split = self.split
        digest = hashlib.sha256(repr(split.training.shape).encode())
        for part in (split.train, split.test, split.training, split.held_out):
            digest.update(part.tobytes())
        return digest.hexdigest()[:32]

    def summaries(self, settings: Settings, predictions: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
        """What a model stores for `drift`, given its predictions for the training rows."""
        fewest, groups = settings.encode.min_count, self.dataset.groups[self.split.train]
        if fewest not in self._summaries:
            self._summaries[fewest] = column_summaries(self.schema, self.features, groups, fewest)
        return {"columns": self._summaries[fewest], "predictions": prediction_summaries(predictions, groups)}

    @cached_property
    def training_rows(self) -> NDArray[np.uint64] | None:
        """Their fingerprints, by which they are known again in any file. None if those of `start` are not known."""
        rows = self.dataset.fingerprints()[self.split.train]
        return self.start.rows_after(rows) if self.start else rows

    def folds_of(self, settings: Settings) -> tuple[int, ...]:
        """Fold 0 is the final fit, which a bag does without."""
        return tuple(range(1 if settings.train.bag else 0, self.split.folds + 1))

    def delivered_fits(self, settings: Settings) -> range:
        """The places in `folds_of` whose networks make the model: the final fit's, or every fold's of a bag.

        Forward in time, the last fold has trained on all that the others have, and they are out of date.
        """
        if not settings.train.bag:
            return range(1)
        folds, training = self.split.folds, self.split.training[1:]
        return range(folds - 1 if (training <= training[-1]).all() else 0, folds)

    def taught(self, fold: int) -> NDArray[np.bool_]:
        """The training rows that the fold's encoding learns from, or that a stored one has learnt from."""
        training: NDArray[np.bool_] = self.split.training[fold]
        return training & self._taught_the_start if self.start else training

    @cached_property
    def _taught_the_start(self) -> NDArray[np.bool_]:
        """None of them, if too few are here to learn the same from them again."""
        assert self.start
        earlier = self.start.training_rows
        known = self.start.knows(self.dataset)[self.split.train]
        return known & (earlier is not None and 2 * known.sum() > len(earlier))

    def rows_of(self, fold: int) -> TrainingRows:
        dataset, rows = self.dataset, self.split.train[self.taught(fold)]
        targets = self.task.as_numbers(dataset.labels[rows])
        weights = dataset.weights_of(rows)
        memory = self._memories.setdefault(fold, {})
        features, groups = dataset.features.iloc[rows], dataset.groups[rows]
        return TrainingRows(dataset.schema, features, targets, weights, groups, memory, self.split.forward)

    def encoder(self, settings: EncodeSettings, fold: int) -> Encoder:
        """Fitted on that fold's training rows alone."""
        if self.start:
            return self.start.part.encoder
        if (settings, fold) not in self._encoders:
            self._encoders[settings, fold] = fit_encoder(self.rows_of(fold), settings)
        return self._encoders[settings, fold]

    def numbers(self, encoder: Encoder) -> NDArray[np.intp]:
        """The encoder's inputs that `model.frequency_scale` embeds."""
        if self.start and (embedding := self.start.part.networks.embedding):
            return embedding.numbers
        columns = [place for place, column in enumerate(self.schema.columns) if kind_of(column).is_embedded]
        return encoder.input_columns.searchsorted(sorted(columns, key=lambda place: self.schema.columns[place].rank))

    def subgroups(self, settings: Settings) -> pd.DataFrame:
        """The columns of `evaluate.by`, for every row of the dataset."""
        names = settings.evaluate.by
        if names not in self._subgroups:
            self._subgroups[names] = read_subgroups(self.dataset, names, settings.data)
        return self._subgroups[names]

    def size(self, settings: Settings) -> Size:
        """Refuses a configuration that is beyond the limits."""
        encoders = [self.encoder(settings.encode, fold) for fold in self.folds_of(settings)]
        shape = len(encoders), len(self.split.train), max(encoder.width for encoder in encoders)
        try:
            return size_of(settings, shape, self.task.last_layer(settings).units, len(self.numbers(encoders[0])))
        except UserError as error:
            widest = max(encoders[0].codings, key=lambda coding: coding.width)
            if widest.width < _WIDE:
                raise
            raise UserError(f"The column {widest.column!r} alone makes {widest.width:,} inputs.", *error.args) from None

    @cached_property
    def held_out(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each out-of-fold prediction, fold after fold: its fold, and its row of the dataset."""
        folds, places = np.nonzero(self.split.held_out)
        return folds, self.split.train[places]

    def by_fold(self, out_of_fold: NDArray[np.float64]) -> list[Predictions]:
        folds, rows = self.held_out
        everything = predictions_of(self.dataset, rows, out_of_fold)
        return [everything.take(folds == fold) for fold in range(1, self.split.folds + 1)]


def predictions_of(dataset: Dataset, rows: NDArray[Any], outputs: NDArray[np.float64]) -> Predictions:
    weights = None if dataset.weights is None else dataset.weights[rows]
    return task_of(dataset.target).predictions(
        dataset.labels[rows], outputs, groups=dataset.groups[rows], weights=weights
    )
