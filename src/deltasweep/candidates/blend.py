"""A blend is the weighted mean of a sweep's trials, chosen greedily on their out-of-fold outputs (Caruana, 2004)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from deltasweep.candidates.outcome import Outcome, TrainingRowOutputs, outcome_of
from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.metrics.predictions import Array, Loss, Predictions

Index = NDArray[np.int64]
Stacked = NDArray[np.floating[Any]]  # (configuration, row, output)

_ROUNDS = 40
_CANDIDATES = 32  # the best single configurations; more would mostly fit the noise
_CHOOSING_ROWS = 50_000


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


def greedy_weights(outputs: Stacked, scored: Predictions, loss: Loss) -> Array:
    """Each configuration's weight: the share of the rounds that it won. One with a non-finite output gets 0."""
    totals = np.array([_row_losses(each, scored, loss).sum() for each in outputs])
    return _choose(outputs, scored, loss, np.arange(len(scored)), totals)


def cross_fitted(outputs: Stacked, scored: Predictions, loss: Loss, fold_of_row: Index, row_ids: Index) -> Array:
    """The blend's (row, K) outputs, each fold's from weights that were chosen without its rows.

    With repeats, a row of the table appears several times under one id. All its appearances are left out.
    The other folds' networks did train on the scored rows, so among many unrelated configurations a little optimism
    remains: compare the result with a baseline by a test, not by its sign.
    """
    folds = np.unique(fold_of_row)
    ids = np.unique(row_ids, return_inverse=True)[1]
    others = np.ones((len(folds), ids.max() + 1), dtype=bool)  # fold, id
    others[np.searchsorted(folds, fold_of_row), ids] = False
    if not others.any(1).all():
        raise ValueError("A blend needs two folds or more, to choose its weights on other rows than it scores.")

    choosing = csr_array(others, dtype=np.float64)
    totals = np.array([choosing @ np.bincount(ids, _row_losses(each, scored, loss)) for each in outputs])
    blended = np.zeros(outputs.shape[1:])
    for n, fold in enumerate(folds):
        shares = _choose(outputs, scored, loss, np.flatnonzero(others[n, ids]), totals[:, n])
        held_out = fold_of_row == fold
        for configuration in np.flatnonzero(shares):
            blended[held_out] += shares[configuration] * outputs[configuration, held_out].astype(np.float64)
    return blended


def picked_by_other_folds(losses: Array) -> Index:
    """For each fold, the configuration that is best on the others. `losses` has the shape (configuration, fold)."""
    on_the_others = losses.sum(1, keepdims=True) - losses
    return np.asarray(on_the_others.argmin(0))


def _choose(outputs: Stacked, scored: Predictions, loss: Loss, rows: Index, totals: Array) -> Array:
    """Greedy selection on these rows, among the configurations whose total loss on them is lowest."""
    candidates = np.argsort(totals, kind="stable")[:_CANDIDATES]  # NaN sorts last
    candidates = candidates[np.isfinite(totals[candidates])]
    if not len(candidates):
        raise ValueError("No configuration has finite outputs to blend.")
    if len(rows) > _CHOOSING_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _CHOOSING_ROWS, replace=False))
    marks = [loss.marks(outputs[candidate, rows], scored.truth[rows]) for candidate in candidates]
    weights = scored.row_weights()[rows]

    wins = np.zeros(len(outputs))
    chosen_sum = np.zeros(len(rows))
    for chosen in range(1, _ROUNDS + 1):
        losses = [weights @ loss.of_marks((chosen_sum + each) / chosen) for each in marks]
        winner = int(np.argmin(losses))
        chosen_sum += marks[winner]
        wins[candidates[winner]] += 1
    return wins / _ROUNDS


def _row_losses(outputs: Stacked, scored: Predictions, loss: Loss) -> Array:
    """With their weights."""
    if not np.isfinite(outputs).all():
        return np.full(len(scored), np.nan)
    return scored.row_weights() * loss.of_marks(loss.marks(outputs, scored.truth))
