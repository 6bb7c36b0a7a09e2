"""A blend is the weighted mean of trials and baselines, chosen greedily on out-of-fold outputs (Caruana, 2004)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from deltasweep.candidates.baselines import FittedBaseline
from deltasweep.candidates.outcome import Outcome, TrainingRowOutputs, outcome_of
from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.metrics.comparison import SIGNIFICANT
from deltasweep.metrics.predictions import Array, Loss, Predictions

Index = NDArray[np.int64]
Stacked = NDArray[np.floating[Any]]  # (configuration, row, output)

_ROUNDS = 40
_CANDIDATES = 32  # the best single configurations; more would mostly fit the noise
_CHOOSING_ROWS = 50_000
_FAR_BEHIND = 0.25  # of the best member's loss
_PLAINLY = 3  # standard errors


@dataclass(frozen=True, eq=False)
class Blend(Candidate):
    data: SplitDataset
    key: str
    outcome: Outcome
    weights: dict[Trial, float]  # if no network has any, the best one has 0, and is the lead
    of_baselines: dict[str, float]
    chosen_from: Sequence[Trial]  # the best first

    name = kind = "blend"
    flattered_by_winning = False  # each fold is scored with weights that were chosen on the others

    @property
    def swept(self) -> Mapping[str, Any]:
        return {}

    @property
    def ingredients(self) -> dict[Trial, float]:
        return self.weights

    @property
    def baseline_weights(self) -> Mapping[str, float]:
        return self.of_baselines

    @property
    def sources(self) -> Sequence[Trial]:
        return self.chosen_from

    @property
    def ranking_loss(self) -> float:
        """Being picked flatters the best trial's cv_ score, so it must be clearly better to come first, with
        Bonferroni's allowance for the number that it was picked from."""
        is_one_trial = len(self.weights) == 1 and not self.of_baselines
        if is_one_trial or not self.ranked_by.startswith("cv_") or not math.isfinite(self.loss):
            return self.loss
        p_value = self.p_value_against(self.chosen_from[0].outcome.fold_scores, self.metric.name)
        return self.loss if p_value < SIGNIFICANT / len(self.chosen_from) else -math.inf


def blend_of(ranked: Sequence[Trial], baselines: Mapping[str, FittedBaseline] | None = None) -> Blend | None:
    """None without a trained configuration, something to blend it with, and two folds."""
    trials = sorted((trial for trial in ranked if trial.can_win), key=lambda trial: trial.tie_break)
    baselines = baselines or {}
    if not trials or len(trials) + len(baselines) < 2 or trials[0].data.split.folds < 2:
        return None
    data = trials[0].data
    folds, rows = data.held_out
    outputs: list[TrainingRowOutputs | FittedBaseline] = [each for trial in trials if (each := trial.outcome.outputs)]
    outputs += baselines.values()
    bags = [trial.outcome.model.parts for trial in trials if trial.outcome.model]
    bags += [tuple(baseline.parts) for baseline in baselines.values()]
    out_of_fold = np.stack([each.out_of_fold for each in outputs])
    scored = predictions_of(data.dataset, rows, out_of_fold[0])

    prior = trials[0].settings.evaluate.blend_prior
    even = prior / (prior + len(data.split.train))
    shares = greedy_weights(out_of_fold, scored, data.task.row_loss, even)
    chosen = {int(n): float(shares[n]) for n in np.argsort(-shares, kind="stable") if shares[n]}
    blended = TrainingRowOutputs(
        out_of_fold=cross_fitted(out_of_fold, scored, data.task.row_loss, folds, rows, even),
        in_sample=np.sum([weight * outputs[n].in_sample for n, weight in chosen.items()], 0),
    )
    parts = [replace(part, weight=weight * part.weight) for n, weight in chosen.items() for part in bags[n]]
    weights = {trials[n]: weight for n, weight in chosen.items() if n < len(trials)} or {ranked[0]: 0.0}
    of_baselines = {name: chosen[n] for n, name in enumerate(baselines, len(trials)) if n in chosen}

    # It follows its heaviest trial in what is not a matter of networks, such as the threshold's rule.
    outcome = outcome_of(data, next(iter(weights)).settings, parts, blended)
    return Blend(data, f"blend-{trials[0].key}", outcome, weights, of_baselines, ranked)


def prior_weights(losses: Array, weights: Array) -> Array:
    """On few rows the greedy weights are noisy, so they are drawn towards these: equal ones, for all members that
    are not plainly far behind the best. `losses` has the shape (member, row)."""
    shares = weights / (weights.sum() or 1)
    means = losses @ shares
    behind = means - means.min()
    errors = np.sqrt((losses - losses[means.argmin()] - behind[:, None]) ** 2 @ shares**2)
    takes_part = behind <= np.maximum(_FAR_BEHIND * means.min(), _PLAINLY * errors)
    return np.asarray(takes_part / takes_part.sum())


def greedy_weights(outputs: Stacked, scored: Predictions, loss: Loss, even: float = 0) -> Array:
    """Each member's share of the rounds that it won, with the share `even` of its `prior_weights` mixed in.

    One with a non-finite output gets 0.
    """
    totals = np.array([_row_losses(each, scored, loss).sum() for each in outputs])
    return _choose(outputs, scored, loss, np.arange(len(scored)), totals, even)


def cross_fitted(
    outputs: Stacked, scored: Predictions, loss: Loss, fold_of_row: Index, row_ids: Index, even: float = 0
) -> Array:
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
        shares = _choose(outputs, scored, loss, np.flatnonzero(others[n, ids]), totals[:, n], even)
        held_out = fold_of_row == fold
        for configuration in np.flatnonzero(shares):
            blended[held_out] += shares[configuration] * outputs[configuration, held_out].astype(np.float64)
    return blended


def _choose(outputs: Stacked, scored: Predictions, loss: Loss, rows: Index, totals: Array, even: float) -> Array:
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
    shares = (1 - even) * wins / _ROUNDS
    if even:
        shares[candidates] += even * prior_weights(loss.of_marks(np.array(marks)), weights)
    return shares


def _row_losses(outputs: Stacked, scored: Predictions, loss: Loss) -> Array:
    """With their weights."""
    if not np.isfinite(outputs).all():
        return np.full(len(scored), np.nan)
    return scored.row_weights() * loss.of_marks(loss.marks(outputs, scored.truth))
