"""The winner trained again: on all rows for `train.refit`, on parts for the learning curve, and without a column."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.baselines import TREES, BaselineFits
from deltasweep.candidates.fit import FoldDifference
from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.candidates.split_dataset import SplitDataset, predictions_of
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.data.columns import without_rare_values
from deltasweep.data.splits.rows import GroupedLabels
from deltasweep.errors import UserError
from deltasweep.executors.base import Executor, Work
from deltasweep.executors.threads import finished
from deltasweep.explain.importance import permutation_importance
from deltasweep.findings import Finding, acted, note, warning
from deltasweep.metrics.definitions import scores
from deltasweep.settings import AUTO, EvaluateSettings, SearchSettings, Settings, SplitSettings
from deltasweep.study.winner import Winner


def wants_refit(winner: Winner, is_delivered: bool) -> bool:
    """Forward in time, even without a test set, no network of a bag has trained on the last period."""
    settings, split = winner.candidate.settings, winner.data.split
    if not settings.train.epochs:
        return False
    has_bag = any(trial.settings.train.bag for trial in winner.candidate.ingredients)
    has_bag |= bool(winner.candidate.baseline_weights)
    misses_rows = len(split.train) < len(winner.data.dataset.labels)
    if split.forward and (misses_rows or has_bag):
        return is_delivered and settings.train.refit in (AUTO, "all")
    return settings.train.refit == "all" and bool(winner.test)


def refit(winner: Winner, executor: Executor) -> Finding:
    """Replaces the winner's model, which keeps its rule: the threshold, the calibration or the band. A blend keeps its
    weights."""
    candidate = winner.candidate
    weights = {trial: weight for trial, weight in candidate.ingredients.items() if weight}
    of_baselines = candidate.baseline_weights
    needs = {*map(_needs_folds, weights)} | ({True} if of_baselines else set())
    try:
        with_folds = {needed: _all_rows(candidate, needed) for needed in needs}
    except UserError as error:  # such as a class that is too rare for random folds
        return warning("refit_failed", cause=str(error))
    trials = [_again(trial, with_folds[_needs_folds(trial)]) for trial in weights]
    baselines = [_baselines_again(winner, with_folds[True])] if of_baselines else []
    outcomes = _train_again(trials, executor, baselines)

    parts = []
    for outcome, weight in zip(outcomes, weights.values(), strict=True):
        if not outcome.model:
            return warning("refit_failed", cause=outcome.failure)
        parts += [replace(part, weight=weight * part.weight) for part in outcome.model.parts]
    for fits in map(finished, baselines):
        if fits.failure:
            return warning("refit_failed", cause=fits.failure)
        for name, weight in of_baselines.items():
            parts += [replace(part, weight=weight * part.weight) for part in fits.fitted[name].parts]

    winner.refit = trials[0].data if trials else with_folds[True]
    winner.model = without_rare_values(replace(winner.model, schema=winner.refit.schema, parts=tuple(parts)))
    if candidate.settings.train.refit == AUTO:
        return acted("refitted_on_latest", undo={"train.refit": "none"}, rows=len(winner.refit.split.train))
    return note("refitted", scored=len(winner.data.split.train), rows=len(winner.refit.split.train))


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


def _baselines_again(winner: Winner, data: SplitDataset) -> BaselineFits:
    evaluate = EvaluateSettings(baselines=tuple({TREES} & {*winner.candidate.baseline_weights}))
    return BaselineFits(data, replace(winner.trials[0].settings, evaluate=evaluate), to_deliver=True)


def _ending_at(epoch: int, settings: Settings) -> Settings:
    return replace(settings, train=replace(settings.train, epochs=max(epoch, 1), patience=None, max_steps=None))


_WEAK = 0.1  # a smaller gain over guessing, as a share of the loss, needs no explaining
_AHEAD = 3  # times the permutation importance of the next column
_LEFT = 1 / 3  # of the gain over guessing, at most, without a column that carries the score


def leading_column(winner: Winner) -> str | None:
    """One that may carry the score: shuffled, it costs most of the gain over guessing, and no other comes near."""
    if not winner.baselines or len(winner.data.dataset.schema.columns) < 2 or winner.lead.outcome.out_of_time:
        return None
    if not winner.lead.epochs_planned:  # without training, no network learns to do without the column
        return None
    gain = winner.against_guessing
    if not gain.is_ahead or gain.size < _WEAK:
        return None

    def leader(importance: list[tuple[str, float]], slack: float = 1) -> str | None:
        (name, rise), (_, next_rise), *_ = importance
        return name if slack * rise > max((1 - _LEFT) * (gain.theirs - gain.ours), _AHEAD * next_rise) else None

    # On most tables a rough look, with much slack, shows that there is none.
    rows = winner.shown
    rough = permutation_importance(rows.model, rows.features, rows.predictions, rows.task.loss, effort=0.1)
    return leader(rough, slack=2) and leader(rows.importance)


def without_column(winner: Winner, name: str, executor: Executor) -> list[Finding]:
    """Trains the lead again on the same split, from a fresh start. Other columns may make up for that one."""
    lead, whole, split = winner.lead, winner.data.dataset, winner.data.split
    schema = replace(whole.schema, columns=tuple(column for column in whole.schema.columns if column.name != name))
    dataset = replace(whole, schema=schema, features=whole.features.drop(columns=name))
    (outcome,) = _train_again([Trial(lead.job, SplitDataset(dataset, split), f"{lead.key}-without")], executor)
    if not outcome.model or outcome.out_of_time:
        return []
    guess, loss = winner.against_guessing.theirs, f"cv_{winner.loss.name}"
    if guess - outcome.metrics[loss] > _LEFT * (guess - lead.outcome.metrics[loss]):
        return []

    metrics = outcome.metrics
    names = [f"{rows}_{metric}" for rows in ("test", "cv") for metric in winner.data.task.headline_metrics]
    if winner.test:
        card = ScoredRows.of(RowSet.TEST, dataset, split.test, outcome.model).card
        metrics = metrics | card.metrics("test_")
    metric = next((key for key in names if key in metrics and key in winner.metrics), loss)
    values = {"metric": metric, "score": winner.metrics[metric], "without": metrics[metric]}
    fix = {} if name == lead.settings.split.time else {"data.drop": [*lead.settings.data.drop, name]}
    return [note("one_column", name, fix=fix, candidate=winner.candidate.kind, **values)]


_SHARES = (0.125, 0.25, 0.5, 0.75)
_MANY_GROUPS = 50  # from here on, more rows would come as more groups, so whole groups are left out
_LEVEL = 0.01  # a smaller gain, as a share of the loss, is not worth collecting rows for


def learning_curve(winner: Winner, executor: Executor) -> Finding:
    """Gives the winner its curve, and finds whether more rows would help."""
    whole = winner.lead
    thinned = {share: _thinned(whole, share) for share in _SHARES}
    trials = {share: Trial(whole.job, data, f"{whole.key}-{share}") for share, data in thinned.items() if data}
    outcomes = _train_again(list(trials.values()), executor) if trials else []
    trained = {share: trials[share].ending_in(each) for share, each in zip(trials, outcomes, strict=True) if each.model}
    if 0.5 not in trained:
        return note("no_learning_curve")
    winner.learning_curve = pd.DataFrame(map(_point, [*trained.values(), whole]))

    gain = FoldDifference.of(whole, trained[0.5].outcome.fold_scores, winner.loss.name)
    code = "more_rows_may_help" if gain.is_noise else "more_rows_help"
    return note(
        code if gain.is_ahead and gain.size >= _LEVEL else "more_rows_no_help",
        candidate=winner.candidate.kind,
        metric=winner.loss.name,
        half=_rows_in_a_fold(trained[0.5]),
        rows=_rows_in_a_fold(whole),
        before=gain.theirs,
        after=gain.ours,
    )


def _thinned(trial: Trial, share: float) -> SplitDataset | None:
    """None if a fold has too little left to learn from."""
    dataset, split = trial.data.dataset, trial.data.split
    rows = dataset.grouped_labels.at(split.train)
    training = split.training & _some(rows, share, trial.settings.split_seed)
    has_weight = dataset.weights_of(split.train) > 0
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


def _train_again(trials: Sequence[Trial], executor: Executor, baselines: Sequence[BaselineFits] = ()) -> list[Outcome]:
    """Their outcomes, in order. `train.time_limit` starts anew. No listener hears of them, as they cannot win."""
    deadline = time.time() + ((trials or baselines)[0].settings.train.time_limit or math.inf)
    blocks = executor.train(Work(trials, baselines, deadline))
    outcomes = {trial.key: trial.outcome for block in blocks for trial in block}
    return [outcomes.get(trial.key, Outcome(failure="train.time_limit ran out.")) for trial in trials]
