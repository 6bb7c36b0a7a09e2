"""The blend of a sweep's configurations, as one more trial."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deltasweep.candidates.scoring import outcome_of
from deltasweep.candidates.split_dataset import predictions_of
from deltasweep.candidates.trial import TrainingRowOutputs, Trial
from deltasweep.evaluation.blend import cross_fitted, greedy_weights


def blend_of(ranked: Sequence[Trial]) -> Trial | None:
    """Its out-of-fold outputs come from weights that were chosen on the other folds, so they do not flatter it."""
    candidates = sorted((trial for trial in ranked if trial.can_win), key=lambda trial: trial.key)
    if len(candidates) < 2 or candidates[0].data.split.folds < 2:
        return None
    data = candidates[0].data
    folds, rows = data.held_out
    outputs = {trial: trial.outcome.outputs for trial in candidates if trial.outcome.outputs}
    out_of_fold = np.stack([each.out_of_fold for each in outputs.values()])
    scored = predictions_of(data.dataset, rows, out_of_fold[0])

    # On few rows the greedy weights are noisy, so they are drawn towards equal ones.
    prior = candidates[0].settings.evaluate.blend_prior
    even = prior / (prior + len(data.split.train))
    weights = (1 - even) * greedy_weights(out_of_fold, scored.truth, scored.weights) + even / len(candidates)
    by_other_folds = cross_fitted(out_of_fold, scored.truth, scored.weights, folds, rows)

    members = {candidates[n]: float(weights[n]) for n in np.argsort(-weights, kind="stable") if weights[n]}
    blended = TrainingRowOutputs(
        out_of_fold=(1 - even) * by_other_folds + even * out_of_fold.mean(0),
        in_sample=np.sum([weight * outputs[trial].in_sample for trial, weight in members.items()], 0),
    )
    parts = [
        replace(part, weight=weight * part.weight)
        for trial, weight in members.items()
        if trial.outcome.model
        for part in trial.outcome.model.parts
    ]

    # It follows its heaviest member in what is not a matter of networks, such as the threshold's rule.
    heaviest = next(iter(members))
    outcome = outcome_of(data, heaviest.settings, parts, blended)
    return Trial(replace(heaviest.job, swept={}), data, f"blend-{candidates[0].key}", outcome, members)
