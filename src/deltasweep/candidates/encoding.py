"""A split table as the arrays that a stack trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.network.sparse import Matrix
from deltasweep.portable.encoder import Encoder
from deltasweep.portable.rules import Coding
from deltasweep.settings import Settings
from deltasweep.settings.size import CELLS_AT_ONCE
from deltasweep.training.arrays import FoldArrays, SparseRows

_SPARSE_BELOW = 1 / 8  # the share of values that are not 0; with more, dense products are faster
_SAMPLE = 500  # rows on which that share is found


@dataclass(frozen=True)
class Encoded:
    arrays: FoldArrays
    encoders: list[Encoder]  # one for each of the arrays' folds
    target_codings: list[Coding | None]


def encode(data: SplitDataset, settings: Settings, folds: Sequence[int] | None = None) -> Encoded:
    """The training rows as each fold encodes them."""
    folds = list(folds or data.folds_of(settings))
    dataset, split = data.dataset, data.split
    encoders = [data.encoder(settings.encode, fold) for fold in folds]
    widths = tuple(encoder.width for encoder in encoders)
    store = _sparse if _is_mostly_zeros(data.features, encoders[0]) else _dense

    truth = dataset.labels[split.train]
    codings = [data.task.target_coding(truth[split.training[fold]], settings) for fold in folds]
    weights = np.ones(len(truth)) if dataset.weights is None else dataset.weights[split.train]
    arrays = FoldArrays(
        x=store(data.features, encoders, max(widths)),
        widths=widths,
        training=split.training[folds],
        held_out=split.held_out[folds],
        weights=np.tile(weights, (len(folds), 1)),
        targets=np.stack([coding.encode(truth) if coding else truth for coding in codings]),
        last_layer=data.task.last_layer(settings),
        folds=tuple(folds),
    )
    return Encoded(arrays, encoders, codings)


def _is_mostly_zeros(features: pd.DataFrame, encoder: Encoder) -> bool:
    if len(features) * encoder.width <= CELLS_AT_ONCE:  # too small to matter
        return False
    sample = encoder.encode(features.iloc[:: 1 + len(features) // _SAMPLE])
    return bool(np.count_nonzero(sample) < _SPARSE_BELOW * sample.size)


def _dense(features: pd.DataFrame, encoders: list[Encoder], width: int) -> NDArray[np.float32]:
    x = np.zeros((len(encoders), len(features), width), np.float32)
    for n, encoder in enumerate(encoders):
        for rows in _pieces(features, width):
            x[n, rows, : encoder.width] = encoder.encode(features.iloc[rows])
    return x


def _sparse(features: pd.DataFrame, encoders: list[Encoder], width: int) -> SparseRows:
    folds = []
    for encoder in encoders:
        pieces = [_without_zeros(encoder.encode(features.iloc[rows])) for rows in _pieces(features, width)]
        fold = sparse.vstack(pieces, format="csr")
        fold.resize(len(features), width)
        folds.append(fold)
    return SparseRows(tuple(folds))


def _without_zeros(x: NDArray[np.float32]) -> Matrix:
    places = np.flatnonzero(x != 0).astype(np.int32)  # several times faster than SciPy's own search
    return sparse.csr_array((x.ravel()[places], np.divmod(places, x.shape[1])), x.shape)


def _pieces(features: pd.DataFrame, width: int) -> Iterator[slice]:
    rows = max(1, CELLS_AT_ONCE // max(1, width))
    return (slice(start, start + rows) for start in range(0, len(features), rows))
