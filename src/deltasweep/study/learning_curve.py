"""`evaluate.learning_curve`: the winner's settings on parts of the training rows, scored on the same folds."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.splits.rows import GroupedLabels
from deltasweep.evaluation.metrics import scores
from deltasweep.executors.base import Executor
from deltasweep.split_dataset import SplitDataset, predictions_of
from deltasweep.study.comparing import Gap
from deltasweep.study.findings import Findings
from deltasweep.study.retraining import train_again
from deltasweep.trials import Trial
from deltasweep.wording import figure

_SHARES = (0.125, 0.25, 0.5, 0.75)
_MANY_GROUPS = 50  # from here on, more rows would come as more groups, so whole groups are left out
_LEVEL = 0.01  # a smaller gain, as a share of the loss, is not worth collecting rows for
_STEEP = 0.15  # a larger one is never called noise


def with_learning_curve(findings: Findings, executor: Executor) -> Findings:
    """Of a blend, the curve is that of its heaviest member."""
    whole = next(iter(findings.winner.members), findings.winner)
    thinned = {share: _thinned(whole, share) for share in _SHARES}
    trials = {share: Trial(whole.job, data, f"{whole.key}-{share}") for share, data in thinned.items() if data}
    outcomes = train_again(list(trials.values()), executor) if trials else []
    trained = {share: trials[share].ending_in(each) for share, each in zip(trials, outcomes, strict=True) if each.model}
    if 0.5 not in trained:
        findings.sentences.cautions.append("There is no learning curve, because half of the rows give no model.")
        return findings
    findings.sentences.cautions.append(_in_words(trained[0.5], whole, is_member=whole is not findings.winner))
    return replace(findings, learning_curve=pd.DataFrame(map(_point, [*trained.values(), whole])))


def _thinned(trial: Trial, share: float) -> SplitDataset | None:
    """None if a fold has too little left to learn from."""
    dataset, split = trial.data.dataset, trial.data.split
    rows = GroupedLabels(dataset.labels, dataset.groups, dataset.target.classes).at(split.train)
    training = split.training & _some(rows, share, trial.settings.split_seed)
    has_weight = True if dataset.weights is None else dataset.weights[split.train] > 0
    if not all(rows.at(mask & has_weight).can_be_learnt for mask in training):
        return None
    return SplitDataset(dataset, replace(split, test=split.test[:0], training=training))


def _some(rows: GroupedLabels, share: float, seed: int) -> NDArray[np.bool_]:
    """That share of each class. A larger share holds the rows of a smaller one."""
    units = rows.groups if rows.group_count >= _MANY_GROUPS else np.arange(len(rows))
    _, first_rows, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    strata = rows.labels[first_rows] if rows.classes else np.zeros(len(first_rows))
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


def _in_words(half: Trial, whole: Trial, is_member: bool) -> str:
    loss = whole.data.task.loss
    gap = Gap.of(whole, half.outcome.fold_scores, loss)
    if not gap.is_ahead or gap.size < _LEVEL:
        answer = "More rows are unlikely to help with these settings"
    elif gap.is_clear or gap.size > _STEEP:
        answer = "More rows would probably help"
    else:
        answer = "More rows may help, though the gain so far is within noise"
    whose = " of the blend's heaviest member" if is_member else ""
    return (
        f"{answer}: from {_rows_in_a_fold(half):,} to {_rows_in_a_fold(whole):,} training rows, cv_{loss}{whose} "
        f"went from {figure(gap.theirs)} to {figure(gap.ours)}."
    )
