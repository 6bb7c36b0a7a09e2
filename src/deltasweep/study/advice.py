"""Why a network is behind a simpler model, as far as its cost curve and its scores tell, and what would help."""

import numpy as np

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.trial import Trial
from deltasweep.metrics.definitions import METRICS
from deltasweep.support.wording import count, figure

_JUMP = 0.05  # a cost that rises by this share has overshot; less may be the noise of mini-batches
_STILL_FALLING = 0.02  # of the cost's whole fall, in the second half of the epochs


def advice(winner: Candidate, rival_score: float) -> str:
    """`rival_score` is the simpler model's cross-validated value of the task's loss."""
    trial = winner.lead
    train, costs = trial.settings.train, np.array(trial.outcome.train_cost)
    if cut_short := about_the_time_limit(trial):
        return cut_short
    if not trial.settings.encode.clip and any(each.code == "stray_value" for each in trial.data.dataset.findings):
        return (
            "The stray value that a notice names is the likely cause. Make it a gap or, if it is a feature's real "
            "value, add encode.scaling=robust encode.clip=3."
        )
    if _has_overshot(costs):
        return "Its training cost jumps up at times, so its steps are too large. Lower train.lr."

    metric = METRICS[trial.data.task.loss]
    if "model.cost" in trial.settings.own_functions:
        return f"It lowers your own cost, which need not lower the {metric.label}. Compare it with model.cost=null."
    on_training_rows = winner.outcome.metrics.get(f"train_{metric.name}", np.nan)
    if metric.loss(on_training_rows) < metric.loss(rival_score):
        early = "" if train.patience else ", or stop early with train.patience=20"
        return (
            f"It overfits: on its own training rows its {metric.label} is {figure(on_training_rows)}. "
            f"Raise train.l2_lambda{early}."
        )
    if not _stopped_itself(trial) and is_still_falling(costs):
        longer = "train.max_steps" if len(costs) - 1 < train.epochs and train.max_steps else "train.epochs"
        return f"Its training cost was still falling at the end. Raise train.lr or {longer}."
    return f"It underfits, though its training cost has levelled off. {_against_underfitting(trial)}"


def about_the_time_limit(trial: Trial) -> str:
    """Empty, unless the limit ended its training."""
    if not trial.outcome.out_of_time:
        return ""
    done, planned = _epochs(trial)
    return f"The time ran out after {done:,} of {count(planned, 'epoch')}. Raise train.time_limit."


def _epochs(trial: Trial) -> tuple[int, int]:
    """Those done, and those planned."""
    return len(trial.outcome.train_cost) - 1, trial.settings.train.epochs_on(len(trial.data.split.train))


def _stopped_itself(trial: Trial) -> bool:
    """By its patience or its target accuracy."""
    target, (done, planned) = trial.settings.train.target_accuracy, _epochs(trial)
    if target and trial.outcome.metrics.get("train_accuracy", 0) >= target:
        return True
    return done < planned and not trial.outcome.out_of_time


def _has_overshot(costs: np.ndarray) -> bool:
    """A jump in the first half does no harm, if the cost comes down again."""
    above_the_lowest = costs - np.minimum.accumulate(costs)
    return bool((above_the_lowest[len(costs) // 2 :] > _JUMP * np.abs(costs[0])).any())


def is_still_falling(costs: np.ndarray) -> bool:
    return bool(costs[(len(costs) - 1) // 2] - costs[-1] > _STILL_FALLING * (costs[0] - costs[-1]))


def _against_underfitting(trial: Trial) -> str:
    model, train = trial.settings.model, trial.settings.train
    if model.hidden and model.init == "zeros":
        return "With model.init=zeros all its hidden units stay alike. Set model.init=random."
    if train.target_accuracy and _stopped_itself(trial):
        return "Raise train.target_accuracy."
    brakes = {"l2_lambda": train.l2_lambda > 1, "weight_decay": train.weight_decay, "dropout": train.dropout > 0.3}
    if strong := [f"train.{key}" for key, is_on in brakes.items() if is_on]:
        return f"Lower {' or '.join(strong)}."
    if len(model.hidden) > 1:
        return "Try fewer layers in model.hidden, or train.optimizer=adam with train.lr=0.01."
    return "Lower train.l2_lambda." if train.l2_lambda else "Try experiment=tuned."
