"""A split table as the arrays that a stack trains on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltasweep.portable.encoder import Encoder, TargetCoding
from deltasweep.settings import Settings
from deltasweep.split_dataset import SplitDataset
from deltasweep.training.arrays import FoldArrays


@dataclass(frozen=True)
class Encoded:
    arrays: FoldArrays
    encoders: list[Encoder]  # one for each of the arrays' folds
    target_codings: list[TargetCoding | None]


def encode(data: SplitDataset, settings: Settings, folds: Sequence[int] | None = None) -> Encoded:
    """The training rows as each fold encodes them."""
    folds = list(folds or data.folds_of(settings))
    dataset, split = data.dataset, data.split
    encoders = [data.encoder(settings.encode, fold) for fold in folds]
    widths = tuple(encoder.width for encoder in encoders)
    x = np.zeros((len(folds), len(split.train), max(widths)), np.float32)
    for n, encoder in enumerate(encoders):
        x[n, :, : encoder.width] = encoder.encode(data.features)

    truth = dataset.labels[split.train]
    codings = [data.task.target_coding(truth[split.training[fold]], settings) for fold in folds]
    weights = np.ones(len(truth)) if dataset.weights is None else dataset.weights[split.train]
    arrays = FoldArrays(
        x=x,
        widths=widths,
        training=split.training[folds],
        held_out=split.held_out[folds],
        weights=np.tile(weights, (len(folds), 1)),
        targets=np.stack([coding.encode(truth) if coding else truth for coding in codings]),
        classes=tuple(dataset.target.classes),
        folds=tuple(folds),
    )
    return Encoded(arrays, encoders, codings)
