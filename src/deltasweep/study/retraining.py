"""The winner trained again on other rows: on all of them for `train.refit`, and on parts for the learning curve."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.candidates.trial import Trial
from deltasweep.data.columns import without_rare_values
from deltasweep.data.splits.rows import GroupedLabels
from deltasweep.executors.base import Executor
from deltasweep.metrics.definitions import scores
from deltasweep.settings import EvaluateSettings, SearchSettings, Settings, SplitSettings
from deltasweep.study.comparing import FoldDifference
from deltasweep.study.winner import Winner
from deltasweep.support.wording import figure


def with_refit(winner: Winner, executor: Executor) -> Winner:
    """The model keeps its rule: the threshold, the calibration or the band. A blend keeps its weights."""
    candidate = winner.candidate
    with_folds = {needed: _all_rows(candidate, needed) for needed in set(map(_needs_folds, candidate.ingredients))}
    trials = [_again(trial, with_folds[_needs_folds(trial)]) for trial in candidate.ingredients]
    outcomes = train_again(trials, executor)

    parts = []
    for outcome, weight in zip(outcomes, candidate.ingredients.values(), strict=True):
        if not outcome.model:
            winner.sentences.alarms.append(
                f"The refit on all rows failed, so the scored model is delivered. The cause: {outcome.failure}"
            )
            return winner
        parts += [replace(part, weight=weight * part.weight) for part in outcome.model.parts]

    everything = trials[0].data
    winner.sentences.cautions.append(
        f"Every score here belongs to the model trained on {len(candidate.data.split.train):,} rows. The delivered one "
        f"was then trained in the same way on all {len(everything.split.train):,}, so it has no test score of its own."
    )
    model = without_rare_values(replace(winner.model, schema=everything.schema, parts=tuple(parts)))
    return replace(winner, model=model, refit=everything)


def _needs_folds(trial: Trial) -> bool:
    """A bag is its folds. And a falling rate is tied to its last epoch, so there the best one is chosen anew."""
    train = trial.settings.train
    return train.bag or bool(train.patience and train.schedule != "constant")


def _all_rows(winner: Candidate, with_folds: bool) -> SplitDataset:
    """The folds are random even with `split.time`, since none of those in time trains on the latest rows."""
    settings = winner.settings
    split = SplitSettings(test_size=0, folds=0)
    if with_folds:
        split = replace(settings.split, test_size=0, test_groups=(), test_path=None, time=None)
    dataset = winner.data.dataset
    everything = replace(dataset.split(split, settings.split_seed), forward=bool(settings.split.time))
    return SplitDataset(dataset, everything, winner.data.start)


def _again(trial: Trial, data: SplitDataset) -> Trial:
    settings = replace(trial.settings, evaluate=EvaluateSettings(), search=SearchSettings())
    if settings.train.patience and not data.split.folds:
        settings = _ending_at(int(trial.outcome.metrics["epoch"]), settings)
    return Trial(replace(trial.job, settings=settings), data, f"{trial.key}-refit")


def _ending_at(epoch: int, settings: Settings) -> Settings:
    return replace(settings, train=replace(settings.train, epochs=max(epoch, 1), patience=None, max_steps=None))


_SHARES = (0.125, 0.25, 0.5, 0.75)
_MANY_GROUPS = 50  # from here on, more rows would come as more groups, so whole groups are left out
_LEVEL = 0.01  # a smaller gain, as a share of the loss, is not worth collecting rows for
_STEEP = 0.15  # a larger one is never called noise


def with_learning_curve(winner: Winner, executor: Executor) -> Winner:
    whole = winner.candidate.lead
    thinned = {share: _thinned(whole, share) for share in _SHARES}
    trials = {share: Trial(whole.job, data, f"{whole.key}-{share}") for share, data in thinned.items() if data}
    outcomes = train_again(list(trials.values()), executor) if trials else []
    trained = {share: trials[share].ending_in(each) for share, each in zip(trials, outcomes, strict=True) if each.model}
    if 0.5 not in trained:
        winner.sentences.cautions.append("There is no learning curve, because half of the rows give no model.")
        return winner
    winner.sentences.cautions.append(_in_words(trained[0.5], whole, winner.candidate.of_lead))
    return replace(winner, learning_curve=pd.DataFrame(map(_point, [*trained.values(), whole])))


def _thinned(trial: Trial, share: float) -> SplitDataset | None:
    """None if a fold has too little left to learn from."""
    dataset, split = trial.data.dataset, trial.data.split
    rows = dataset.grouped_labels.at(split.train)
    training = split.training & _some(rows, share, trial.settings.split_seed)
    has_weight = True if dataset.weights is None else dataset.weights[split.train] > 0
    if not all(rows.at(mask & has_weight).can_be_learnt for mask in training):
        return None
    return SplitDataset(dataset, replace(split, test=split.test[:0], training=training), trial.data.start)


def _some(rows: GroupedLabels, share: float, seed: int) -> NDArray[np.bool_]:
    """That share of each stratum. A larger share holds the rows of a smaller one."""
    units = rows.groups if rows.group_count >= _MANY_GROUPS else np.arange(len(rows))
    _, first_rows, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    strata = rows.strata()[first_rows]
    random = np.random.default_rng(seed)
    kept = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        shuffled = random.permutation(np.flatnonzero(strata == stratum))
        kept[shuffled[: int(np.ceil(share * len(shuffled)))]] = True
    return kept[unit_of_row]


def _point(trial: Trial) -> dict[str, float]:
    data, outcome = trial.data, trial.outcome
    assert outcome.model and outcome.outputs
    loss, trained_on = data.task.loss, data.split.training[0]
    outputs = outcome.model.rule.adjust(outcome.outputs.in_sample[trained_on])
    in_sample = predictions_of(data.dataset, data.split.train[trained_on], outputs)
    return {
        "rows": _rows_in_a_fold(trial),
        "train": scores(in_sample, [loss])[loss],
        "validation": outcome.metrics.get(f"cv_{loss}", np.nan),
        "spread": outcome.metrics.get(f"cv_{loss}_std", np.nan),
    }


def _rows_in_a_fold(trial: Trial) -> int:
    return round(float(trial.data.split.training[1:].sum(1).mean()))


def _in_words(half: Trial, whole: Trial, whose: str) -> str:
    loss = whole.data.task.loss
    gap = FoldDifference.of(whole, half.outcome.fold_scores, loss)
    if not gap.is_ahead or gap.size < _LEVEL:
        answer = "More rows are unlikely to help with these settings"
    elif gap.is_clear or gap.size > _STEEP:
        answer = "More rows would probably help"
    else:
        answer = "More rows may help, though the gain so far is within noise"
    return (
        f"{answer}: from {_rows_in_a_fold(half):,} to {_rows_in_a_fold(whole):,} training rows, cv_{loss}{whose} "
        f"went from {figure(gap.theirs)} to {figure(gap.ours)}."
    )


def train_again(trials: Sequence[Trial], executor: Executor) -> list[Outcome]:
    """Their outcomes, in order. `train.time_limit` starts anew. No listener hears of them, as they are no rivals."""
    deadline = time.time() + (trials[0].settings.train.time_limit or math.inf)
    blocks = executor.train(trials, lambda share: None, deadline)
    outcomes = {trial.key: trial.outcome for block in blocks for trial in block}
    return [outcomes.get(trial.key, Outcome(failure="train.time_limit ran out.")) for trial in trials]
