"""From trained networks and their outputs to a model and its scores."""

import math
from collections.abc import Mapping, Sequence

from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.candidates.trial import Outcome, TrainingRowOutputs
from deltasweep.evaluation.metrics import defined, fold_scores, scores
from deltasweep.portable.model import Model, Part
from deltasweep.settings import Settings


def outcome_of(data: SplitDataset, settings: Settings, parts: Sequence[Part], outputs: TrainingRowOutputs) -> Outcome:
    dataset, split, task = data.dataset, data.split, data.task
    rule, folds = task.rule(data.by_fold(outputs.out_of_fold), settings)
    model = Model(data.schema, dataset.target, dataset.header, tuple(parts), rule)
    outcome = Outcome(metrics=task.rule_metrics(rule), outputs=outputs, model=model)

    in_sample = task.under(rule, predictions_of(dataset, split.train, rule.adjust(outputs.in_sample)))
    by_fold = fold_scores([in_sample, *folds], task.metrics)
    outcome.metrics |= defined({name: values[0] for name, values in by_fold.items()}, "train_")
    if folds:
        outcome.fold_scores = {name: values[1:] for name, values in by_fold.items()}
        outcome.metrics |= summarise_folds(outcome.fold_scores)
    if settings.evaluate.test == "all" and len(split.test):
        tested = predictions_of(dataset, split.test, model.outputs(dataset.features.iloc[split.test]))
        outcome.metrics |= defined(scores(task.under(rule, tested), task.metrics), "test_")
    return outcome


def summarise_folds(by_fold: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """The mean and the standard deviation, over the folds on which a score is defined."""
    summary = {}
    for name, values in by_fold.items():
        known = [value for value in values if math.isfinite(value)]
        if known:
            summary[f"cv_{name}"] = mean = math.fsum(known) / len(known)
        if len(known) > 1:
            summary[f"cv_{name}_std"] = math.dist(known, [mean] * len(known)) / math.sqrt(len(known) - 1)
    return summary
