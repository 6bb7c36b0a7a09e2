"""A block of jobs, from encoded rows to outcomes. This is the unit of work for a thread or a cluster worker."""

from collections.abc import Callable, Sequence

import numpy as np

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.errors import cause_of
from deltasweep.evaluation.metrics import Array, Labels, choose_threshold, defined, scores
from deltasweep.portable.model import Model
from deltasweep.portable.networks import Networks
from deltasweep.settings import METRICS, EncodeSettings, Settings
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.loop import Fit, train
from deltasweep.training.packing import choose_device
from deltasweep.trials import Outcome


def encode_rows(data: SplitDataset, settings: EncodeSettings, folds: int | None = None) -> FoldArrays:
    """The training rows as each fold encodes them, or as the first `folds` do."""
    dataset, split, encoders = data.dataset, data.split, data.encoders(settings)[:folds]
    features, widths = dataset.features.iloc[split.train], tuple(encoder.width for encoder in encoders)
    x = np.zeros((len(encoders), len(features), max(widths)), np.float32)
    for fold, encoder in zip(x, encoders, strict=True):
        fold[:, : encoder.width] = encoder.encode(features)
    return FoldArrays(x, widths, split.held_out[:folds], dataset.labels[split.train], tuple(dataset.target.classes))


def train_block(
    data: SplitDataset, rows: FoldArrays, block: Sequence[Settings], on_epoch: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """A crash fails this block's jobs with its cause, and leaves the other blocks alone."""
    first = block[0]
    try:
        configurations = [settings.train for settings in block]
        fits = train(rows, first.model, configurations, first.seed, choose_device(first.device), on_epoch)
        return [_outcome(data, rows, settings, fit) for settings, fit in zip(block, fits, strict=True)]
    except Exception as error:
        return [Outcome(failure=cause_of(error)) for _ in block]


def _outcome(data: SplitDataset, rows: FoldArrays, settings: Settings, fit: Fit) -> Outcome:
    outcome = Outcome(train_cost=fit.train_cost.tolist(), val_cost=fit.val_cost.tolist())
    if fit.divergence:
        outcome.failure, outcome.diverged = fit.divergence, True
        return outcome

    folds, held = np.nonzero(rows.held_out)
    threshold = choose_threshold(settings.evaluate.threshold, rows.labels[held], fit.probabilities[folds, held, -1])
    networks = Networks(fit.layers, settings.model.activation, settings.model.output)
    dataset, encoder = data.dataset, data.encoders(settings.encode)[0]
    outcome.model = Model(dataset.schema, dataset.target, dataset.header, encoder, networks, threshold)

    outcome.metrics = {"epoch": fit.epoch, "threshold": threshold}
    outcome.metrics |= defined(scores(rows.labels, fit.probabilities[0], threshold), "train_")
    if len(held):
        outcome.fold_scores = score_folds(rows.labels, rows.held_out, fit.probabilities, threshold)
        outcome.metrics |= summarise_folds(outcome.fold_scores)
        outcome.out_of_fold = fit.probabilities[folds, held]
    if settings.evaluate.test == "all" and len(test := data.split.test):
        probabilities = outcome.model.probabilities(dataset.features.iloc[test])
        outcome.metrics |= defined(scores(dataset.labels[test], probabilities, threshold), "test_")
    return outcome


def score_folds(labels: Labels, held_out: np.ndarray, probabilities: Array, threshold: float) -> dict[str, list[float]]:
    by_fold = [
        scores(labels[rows], p[rows], threshold) for rows, p in zip(held_out[1:], probabilities[1:], strict=True)
    ]
    return {name: [fold[name] for fold in by_fold] for name in METRICS}


def summarise_folds(fold_scores: dict[str, list[float]]) -> dict[str, float]:
    summary = {}
    for name, values in fold_scores.items():
        known = np.array(values)[np.isfinite(values)]
        if len(known):
            summary[f"cv_{name}"] = float(known.mean())
        if len(known) > 1:
            summary[f"cv_{name}_std"] = float(known.std(ddof=1))
    return summary
