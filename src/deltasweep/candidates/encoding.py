"""A split table as the arrays that a stack trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.data.columns import kind_of
from deltasweep.network.sparse import Matrix
from deltasweep.portable.parts import AnyTargetCoding, Encoder
from deltasweep.settings import Settings
from deltasweep.settings.size import CELLS_AT_ONCE
from deltasweep.training.rows import FoldArrays, SparseRows

_SPARSE_BELOW = 1 / 8  # the share of values that are not 0; with more, dense products are faster
_SAMPLE = 500  # rows on which that share is found

Pieces = Iterator[NDArray[np.float32]]  # one fold's inputs, some rows at a time


@dataclass(frozen=True)
class Encoded:
    arrays: FoldArrays
    encoders: list[Encoder]  # one for each of the arrays' folds
    target_codings: list[AnyTargetCoding | None]


def encode(data: SplitDataset, settings: Settings, folds: Sequence[int] | None = None) -> Encoded:
    """The training rows as each fold encodes them."""
    folds = list(folds or data.folds_of(settings))
    dataset, split = data.dataset, data.split
    encoders = [data.encoder(settings.encode, fold) for fold in folds]
    widths = tuple(encoder.width for encoder in encoders)
    store = _sparse if _is_mostly_zeros(data.features, encoders[0]) else _dense

    truth = dataset.labels[split.train]
    weights = dataset.weights_of(split.train)
    codings = [data.task.target_coding(truth[rows], weights[rows], settings) for rows in split.training[folds]]
    if data.start:
        codings = [data.task.coding_kept(data.start.part.target_coding, coding) for coding in codings]
    last_layer = data.task.last_layer(settings)
    start = data.start.part.networks.with_inputs(input_order(data, encoders[0])) if data.start else None
    arrays = FoldArrays(
        x=store([_inputs(data, settings, fold, max(widths)) for fold in folds], len(truth), max(widths)),
        widths=widths,
        training=split.training[folds],
        held_out=split.held_out[folds],
        weights=np.tile(weights, (len(folds), 1)),
        targets=np.stack([coding.encode(truth) if coding else truth for coding in codings]),
        last_layer=last_layer,
        folds=tuple(folds),
        penalty_factors=tuple(last_layer.penalty_factor(settings.model, coding) for coding in codings),
        start=start,
        numbers=tuple(tuple(input_order(data, each).argsort()[data.numbers(each)].tolist()) for each in encoders),
    )
    return Encoded(arrays, encoders, codings)


def input_order(data: SplitDataset, encoder: Encoder) -> NDArray[np.intp]:
    """Training takes the encoder's inputs by the ranks of their columns. A model has them in the file's order."""
    ranks = np.array([column.rank for column in data.dataset.schema.columns])
    return np.argsort(ranks[encoder.input_columns], kind="stable")


def _is_mostly_zeros(features: pd.DataFrame, encoder: Encoder) -> bool:
    if len(features) * encoder.width <= CELLS_AT_ONCE:  # too small to matter
        return False
    sample = encoder.encode(features.iloc[:: 1 + len(features) // _SAMPLE])
    return bool(np.count_nonzero(sample) < _SPARSE_BELOW * sample.size)


def _inputs(data: SplitDataset, settings: Settings, fold: int, width: int) -> Pieces:
    """Where a coding has learnt from the target, the fold's training rows get the inputs that it made out of fold."""
    encoder, training = data.encoder(settings.encode, fold), data.rows_of(fold)
    is_training = data.taught(fold)
    places = np.cumsum(is_training) - 1  # of each row among those
    own_inputs = {
        column.name: kind_of(column).own_inputs(coding, training, settings.encode) if is_training.any() else None
        for column, coding in zip(training.schema.columns, encoder.codings, strict=True)
    }
    # Neighbouring columns without inputs of their own are encoded together, and each other column alone.
    runs = groupby(encoder.codings, lambda coding: None if own_inputs[coding.column] is None else coding.column)
    parts = [(Encoder(tuple(codings)), None if name is None else own_inputs[name]) for name, codings in runs]

    order = input_order(data, encoder)
    at_once = max(1, CELLS_AT_ONCE // max(1, width))
    for start in range(0, len(data.features), at_once):
        rows = slice(start, start + at_once)
        features, is_own = data.features.iloc[rows], is_training[rows]
        x, first = np.zeros((len(features), width), np.float32), 0
        for part, own in parts:
            inputs = x[:, first : first + part.width]
            first += part.width
            if own is None:
                inputs[:] = part.encode(features)
            else:
                inputs[is_own] = own[places[rows][is_own]]
                inputs[~is_own] = part.encode(features[~is_own])
        x[:, : len(order)] = x.take(order, axis=1)
        yield x


def _dense(folds: list[Pieces], rows: int, width: int) -> NDArray[np.float32]:
    x = np.empty((len(folds), rows, width), np.float32)
    for of_fold, pieces in zip(x, folds, strict=True):
        start = 0
        for piece in pieces:
            of_fold[start : start + len(piece)] = piece
            start += len(piece)
    return x


def _sparse(folds: list[Pieces], rows: int, width: int) -> SparseRows:
    return SparseRows(tuple(sparse.vstack(list(map(_without_zeros, pieces)), format="csr") for pieces in folds))


def _without_zeros(x: NDArray[np.float32]) -> Matrix:
    places = np.flatnonzero(x != 0).astype(np.int32)  # several times faster than SciPy's own search
    return sparse.csr_array((x.ravel()[places], np.divmod(places, x.shape[1])), x.shape)
