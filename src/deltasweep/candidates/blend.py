"""A blend is the weighted mean of a sweep's trials."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deltasweep.candidates.outcome import Outcome, TrainingRowOutputs, outcome_of
from deltasweep.candidates.selection import cross_fitted, greedy_weights, picked_by_other_folds
from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.candidates.trial import Candidate, Trial


@dataclass(frozen=True, eq=False)
class Blend(Candidate):
    data: SplitDataset
    key: str
    outcome: Outcome
    weights: dict[Trial, float]
    chosen_from: Sequence[Trial]

    name = kind = "blend"
    flattered_by_winning = False  # each fold is scored with weights that were chosen on the others

    @property
    def swept(self) -> Mapping[str, Any]:
        return {}

    @property
    def ingredients(self) -> dict[Trial, float]:
        return self.weights

    @property
    def sources(self) -> Sequence[Trial]:
        return self.chosen_from

    @property
    def ranking_loss(self) -> float:
        return -math.inf if self.beats_the_fair_single else self.loss

    @property
    def beats_the_fair_single(self) -> bool:
        """Being picked flatters the best trial's cv_ score. With a prior, the blend need only beat a fair one."""
        applies = bool(self.settings.evaluate.blend_prior) and self.ranked_by.startswith("cv_")
        return applies and self.loss < self.metric.loss(self.fair_single_score)

    @cached_property
    def fair_single_score(self) -> float:
        """The mean over the folds, each scored by the trial that is best on the others. NaN if a fold has no score."""
        scores = np.array([trial.outcome.fold_scores[self.metric.name] for trial in self.chosen_from if trial.can_win])
        picked = picked_by_other_folds(np.vectorize(self.metric.loss)(scores))
        return float(scores[picked, np.arange(len(picked))].mean()) if np.isfinite(scores).all() else math.nan


def blend_of(ranked: Sequence[Trial]) -> Blend | None:
    """None without two trained configurations and two folds."""
    trials = sorted((trial for trial in ranked if trial.can_win), key=lambda trial: trial.key)
    if len(trials) < 2 or trials[0].data.split.folds < 2:
        return None
    data = trials[0].data
    folds, rows = data.held_out
    outputs = {trial: trial.outcome.outputs for trial in trials if trial.outcome.outputs}
    out_of_fold = np.stack([each.out_of_fold for each in outputs.values()])
    scored = predictions_of(data.dataset, rows, out_of_fold[0])

    # On few rows the greedy weights are noisy, so they are drawn towards equal ones.
    prior = trials[0].settings.evaluate.blend_prior
    even = prior / (prior + len(data.split.train))
    shares = (1 - even) * greedy_weights(out_of_fold, scored, data.task.row_loss) + even / len(trials)
    by_other_folds = cross_fitted(out_of_fold, scored, data.task.row_loss, folds, rows)

    weights = {trials[n]: float(shares[n]) for n in np.argsort(-shares, kind="stable") if shares[n]}
    blended = TrainingRowOutputs(
        out_of_fold=(1 - even) * by_other_folds + even * out_of_fold.mean(0),
        in_sample=np.sum([weight * outputs[trial].in_sample for trial, weight in weights.items()], 0),
    )
    parts = [
        replace(part, weight=weight * part.weight)
        for trial, weight in weights.items()
        if trial.outcome.model
        for part in trial.outcome.model.parts
    ]

    # It follows its heaviest trial in what is not a matter of networks, such as the threshold's rule.
    outcome = outcome_of(data, next(iter(weights)).settings, parts, blended)
    return Blend(data, f"blend-{trials[0].key}", outcome, weights, ranked)
