"""What came of a candidate: its model and its scores, made from trained networks and their outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.data.captions import captions_of
from deltasweep.data.columns import without_rare_values
from deltasweep.metrics.definitions import defined, fold_scores, scores
from deltasweep.metrics.own import own_scores
from deltasweep.portable.model import Model
from deltasweep.portable.parts import Part
from deltasweep.settings import Settings


@dataclass(frozen=True)
class TrainingRowOutputs:
    """What the networks said about the training rows, before the model's rule."""

    out_of_fold: NDArray[np.float64]  # in the order of `SplitDataset.held_out`
    in_sample: NDArray[np.float64]  # from the delivered networks


@dataclass
class Outcome:
    failure: str | None = None  # the cause, if there is no model
    diverged: bool = False
    stopped: bool = False  # by successive halving; it cannot win
    out_of_time: bool = False  # whether the time limit ended its training
    started: int | None = None  # when its block began to train, in milliseconds since 1970
    metrics: dict[str, float] = field(default_factory=dict)
    fold_scores: dict[str, list[float]] = field(default_factory=dict)  # NaN where a fold cannot give one
    train_cost: list[float] = field(default_factory=list)
    val_cost: list[float] = field(default_factory=list)
    diagnostics: dict[str, list[float]] = field(default_factory=dict)  # columns, with a row for each epoch and layer
    outputs: TrainingRowOutputs | None = None
    model: Model | None = None


def outcome_of(data: SplitDataset, settings: Settings, parts: Sequence[Part], outputs: TrainingRowOutputs) -> Outcome:
    dataset, split, task = data.dataset, data.split, data.task
    rule, folds = task.rule(data.by_fold(outputs.out_of_fold), settings)
    adjusted = rule.adjust(outputs.in_sample)
    summaries = data.summaries(settings, rule.columns(adjusted, dataset.target))
    about_the_rows = captions_of(dataset, settings), summaries | {"min_count": settings.encode.min_count}
    model = Model(data.schema, dataset.target, dataset.header, tuple(parts), rule, *about_the_rows)
    model = without_rare_values(model)
    outcome = Outcome(metrics=task.rule_metrics(rule), outputs=outputs, model=model)

    in_sample = task.under(rule, predictions_of(dataset, split.train, adjusted))
    by_fold = fold_scores([in_sample, *folds], task.metrics) | own_scores([in_sample, *folds], settings.evaluate.metric)
    outcome.metrics |= defined({name: values[0] for name, values in by_fold.items()}, "train_")
    if folds:
        outcome.fold_scores = {name: values[1:] for name, values in by_fold.items()}
        outcome.metrics |= summarise_folds(outcome.fold_scores)
    if settings.evaluate.test == "all" and len(split.test):
        tested = predictions_of(dataset, split.test, model.outputs(dataset.features.iloc[split.test]))
        tested = task.under(rule, tested)
        own = {name: value for name, (value,) in own_scores([tested], settings.evaluate.metric).items()}
        outcome.metrics |= defined(scores(tested, task.metrics) | own, "test_")
    return outcome


def summarise_folds(by_fold: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """The mean and the standard deviation, over the folds on which a score is defined; and how many, if not all."""
    summary: dict[str, float] = {}
    for name, values in by_fold.items():
        known = [value for value in values if math.isfinite(value)]
        if 0 < len(known) < len(values):
            summary[f"cv_{name}_folds"] = len(known)
        if known:
            summary[f"cv_{name}"] = mean = math.fsum(known) / len(known)
        if len(known) > 1:
            summary[f"cv_{name}_std"] = math.dist(known, [mean] * len(known)) / math.sqrt(len(known) - 1)
    return summary
