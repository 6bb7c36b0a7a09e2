"""Whether a fit is poor, why, and the setting that mends it. benchmarks/diagnosis.py counts how often that helps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.findings import Finding, warning

if TYPE_CHECKING:
    from deltasweep.candidates.fit import Fit
    from deltasweep.candidates.trial import Trial

# By the kind of candidate: what follows the name of anything that was measured on its lead trial alone.
OF_LEAD = {"network": "", "blend": " of the leading network"}

_USUAL_LR = {"gd": 0.3, "momentum": 0.03, "adam": 0.003}
_USUAL_STEPS = 300
_STUCK = 0.5  # of a layer's units
_VANISHED = 0.01  # the first layer's deltas over the last one's
_JUMP = 0.05  # a cost that rises by this share has overshot; less may be the noise of mini-batches
_STILL_FALLING = 0.02  # of the cost's whole fall, in the second half of the epochs
_LEVEL = 0.002  # a loss within this share of guessing's is no better than it, and no worse


@check("result")
def wrong_gradient(fit: Fit) -> Iterator[Finding]:
    if not fit.has_right_gradients:
        yield warning("wrong_gradient")


@check("result")
def no_folds(fit: Fit) -> Iterator[Finding]:
    if not fit.baselines:
        would_help = fit.lead.epochs_planned and not fit.candidate.settings.split.folds
        yield warning("no_folds", fix={"split.folds": 5} if would_help else {})


@check("result")
def no_signal(fit: Fit) -> Iterator[Finding]:
    if fit.baselines and not fit.has_signal:
        yield warning("no_signal", fit.data.dataset.target.column, has_cause=bool(diagnose(fit)))


@check("result")
def missed_signal(fit: Fit) -> Iterator[Finding]:
    """A known cause has advice of its own, and so has a winner of the tuned preset."""
    if fit.only_trees_learn:
        trees = fit.baselines["boosting"].metrics
        names = [f"cv_{name}" for name in (*fit.data.task.headline_metrics, fit.loss.name)]
        metric = next(name for name in names if name in trees and name in fit.candidate.outcome.metrics)
        scores: dict[str, Any] = {"ours": fit.candidate.outcome.metrics[metric], "theirs": trees[metric]}
        fix = {"experiment": "tuned"} if _should_try_tuned(fit) else {}
        yield warning("missed_signal", fix=fix, candidate=fit.candidate.kind, metric=metric, **scores)


def _should_try_tuned(fit: Fit) -> bool:
    return fit.only_trees_learn and not _is_a_recipe(fit) and not diagnose(fit)


def _is_a_recipe(fit: Fit) -> bool:
    """Its networks each have settings of their own, so no one rate or penalty is for the user to turn."""
    return fit.lead.job.preset == "tuned"


@check("result")
def broken_fit(fit: Fit) -> Iterator[Finding]:
    if fit.is_broken and not fit.only_trees_learn:
        task, difference = fit.data.task, fit.against_guessing
        scores: dict[str, Any] = {"metric": task.loss, "ours": difference.ours, "theirs": difference.theirs}
        out_of_time = fit.lead.outcome.out_of_time
        yield warning("broken_fit", baseline=task.guess, out_of_time=out_of_time, size=difference.size, **scores)


@check("result")
def behind_a_baseline(fit: Fit) -> Iterator[Finding]:
    """A network can do all that a linear model does, so being behind one has a cause. Trees may just suit the table."""
    better, cause = fit.better_baseline, diagnose(fit)
    if better == "boosting" and not cause and not _should_try_tuned(fit):
        yield warning("trees_win", is_clear=fit.against(better).is_clear)
    if better and better == fit.linear_baseline and not is_poor(fit):
        fix = {"experiment": "single_neuron"} if _is_a_recipe(fit) and not cause else {}
        yield warning("behind_linear", fix=fix, candidate=fit.candidate.kind, baseline=better)
    if cause:
        yield cause


def diagnose(fit: Fit) -> Finding | None:
    """Why the fit is behind a simpler model, if it is and a cause is known. The first cause explains those after it."""
    trial = fit.lead
    if not trial.epochs_planned:  # it was trained elsewhere
        return None
    if trial.outcome.out_of_time:
        is_weak = fit.baselines and (fit.better_baseline or not fit.has_signal)
        return warning("unfinished", done=trial.epochs_done, planned=trial.epochs_planned) if is_weak else None
    causes = []
    if fit.is_far_behind("cv") or fit.learnt_nothing:
        causes += [_equal_units, _heavy_penalty, _stuck_units, _exploding, _vanishing, _too_few_steps]
    if fit.better_baseline not in (None, "boosting") and not _is_a_recipe(fit):  # weaker signs; the last always applies
        causes += [_stray_value, _overshooting, _own_cost, _overfitting, _still_falling, _equal_units, _underfitting]
    return next(filter(None, (cause(fit) for cause in causes)), None)


def is_poor(fit: Fit) -> bool:
    """Whether training went wrong in a way that can be named. Other advice would then only mislead."""
    cause = diagnose(fit)
    return cause is not None and cause.code in _POOR


def _equal_units(fit: Fit) -> Finding | None:
    model = fit.lead.settings.model
    if model.init != "zeros" or not model.hidden or model.start:
        return None
    return warning("equal_units", fix={"model.init": "random"}, candidate=fit.candidate.kind)


def _heavy_penalty(fit: Fit) -> Finding | None:
    train = fit.lead.settings.train
    fix = {"train.l2_lambda": 1} if train.l2_lambda >= 10 else {}
    if train.weight_decay >= 0.1:
        fix["train.weight_decay"] = 0
    weights = float(fit.layers["weight"].min())
    are_held_down = weights < 0.03 or (weights < 0.1 and not _is_still_falling(fit.lead))
    if not (fix and fit.underfits and are_held_down):
        return None
    return warning("heavy_penalty", fix=fix, candidate=fit.candidate.kind, weights=weights)


def _stuck_units(fit: Fit) -> Finding | None:
    """Under a high rate, half of a layer is enough. Otherwise it takes a whole layer of dead units."""
    is_fast = fit.lead.settings.train.lr > _usual_lr(fit.lead)
    for state in ("dead", "saturated") if is_fast else ("dead",):
        shares = np.nan_to_num(fit.layers[state])
        if shares.max() >= (_STUCK if is_fast else 1):
            fix = _lower_lr(fit) if is_fast else {"model.activation": "tanh"}
            layer, share = int(shares.argmax()) + 1, float(shares.max())
            return warning(f"{state}_units", fix=fix, candidate=fit.candidate.kind, layer=layer, share=share)
    return None


def _exploding(fit: Fit) -> Finding | None:
    costs, rise = fit.lead.outcome.train_cost, _above_the_lowest(fit.lead)
    epoch = int(rise.argmax())
    high, low = costs[epoch], float(costs[epoch] - rise[epoch])
    never_recovered = rise[-len(costs) // 4 :].max() > 0.2 * abs(min(costs)) or costs[-1] > costs[0]
    if not (rise[epoch] > 0.2 * abs(low) and (never_recovered or high > 2 * abs(costs[0]))):
        return None
    fix = _lower_lr(fit)
    return warning("exploding_gradient", fix=fix, candidate=fit.candidate.kind, low=low, high=high, epoch=epoch)


def _vanishing(fit: Fit) -> Finding | None:
    model = fit.lead.settings.model
    first, last = fit.layers["delta"][[0, -1]].tolist()
    limit = _VANISHED / 10 if _usual_steps(fit) else _VANISHED  # small or few steps are the plainer cause
    if not (fit.underfits and len(model.hidden) > 1 and first < limit * last):
        return None
    fix = {"model.activation": "tanh"} if model.activation == "sigmoid" else {"model.hidden": [max(model.hidden)]}
    fix = fix | _usual_steps(fit) | _early_stopping(fit)
    return warning("vanishing_gradient", fix=fix, candidate=fit.candidate.kind, first=first, last=last)


def _too_few_steps(fit: Fit) -> Finding | None:
    trial, costs = fit.lead, fit.lead.outcome.train_cost
    creeps = _has_low_lr(trial) and costs[-1] < costs[len(costs) // 2]
    if _stopped_early(trial) or not (fit.is_far_behind("train") and (creeps or _is_still_falling(trial))):
        return None
    if "model.cost" in trial.settings.own_functions and not _usual_steps(fit):
        return None  # that cost may just aim at something else than the baseline does
    fix, steps = _usual_steps(fit) or _more_epochs(trial), trial.epochs_planned * trial.steps_per_epoch
    return warning("too_few_steps", fix=fix, candidate=fit.candidate.kind, steps=steps, lr=trial.settings.train.lr)


def _stray_value(fit: Fit) -> Finding | None:
    if fit.lead.settings.encode.clip or not any(each.code == "stray_value" for each in fit.data.dataset.findings):
        return None
    return warning("hurt_by_stray_value", fix={"encode.scaling": "robust", "encode.clip": 3})


def _overshooting(fit: Fit) -> Finding | None:
    """A jump in the first half does no harm, if the cost comes down again."""
    costs = fit.lead.outcome.train_cost
    has_jumped = _above_the_lowest(fit.lead)[len(costs) // 2 :].max() > _JUMP * abs(costs[0])
    return warning("overshooting") if has_jumped else None


def _own_cost(fit: Fit) -> Finding | None:
    if "model.cost" not in fit.lead.settings.own_functions:
        return None
    return warning("own_cost", fix={"model.cost": None}, metric=fit.loss.name)


def _overfitting(fit: Fit) -> Finding | None:
    assert fit.better_baseline
    score = fit.candidate.outcome.metrics.get(f"train_{fit.loss.name}", np.inf)
    if score >= fit.against(fit.better_baseline).theirs:
        return None
    fix = {} if fit.lead.settings.train.patience else {"train.patience": 20}
    return warning("overfitting", fix=fix, metric=fit.loss.name, score=score)


def _still_falling(fit: Fit) -> Finding | None:
    trial, train = fit.lead, fit.lead.settings.train
    if _stopped_early(trial) or _reached_its_accuracy(trial) or not _is_still_falling(trial):
        return None
    is_capped = train.max_steps and trial.epochs_done < train.epochs
    return warning("still_falling", limit="train.max_steps" if is_capped else "train.epochs")


def _underfitting(fit: Fit) -> Finding:
    trial, train = fit.lead, fit.lead.settings.train
    if train.target_accuracy and (_stopped_early(trial) or _reached_its_accuracy(trial)):
        return warning("underfitting", too_low=["train.target_accuracy"])
    brakes = {"l2_lambda": train.l2_lambda > 1, "weight_decay": train.weight_decay, "dropout": train.dropout > 0.3}
    if strong := [f"train.{key}" for key, is_on in brakes.items() if is_on]:
        return warning("underfitting", too_high=strong)
    if len(trial.settings.model.hidden) > 1:
        return warning("underfitting", fix={"train.optimizer": "adam", "train.lr": 0.01}, is_deep=True)
    if train.l2_lambda:
        return warning("underfitting", too_high=["train.l2_lambda"])
    return warning("underfitting", fix={"experiment": "tuned"})


def _above_the_lowest(trial: Trial) -> np.ndarray:
    """By epoch: how far the training cost lies above the lowest before it."""
    return np.asarray(trial.outcome.train_cost - np.minimum.accumulate(trial.outcome.train_cost))


def _is_still_falling(trial: Trial) -> bool:
    costs = trial.outcome.train_cost
    return costs[trial.epochs_done // 2] - costs[-1] > _STILL_FALLING * (costs[0] - costs[-1])


def _stopped_early(trial: Trial) -> bool:
    return trial.epochs_done < trial.epochs_planned


def _reached_its_accuracy(trial: Trial) -> bool:
    return trial.outcome.metrics.get("train_accuracy", 0) >= (trial.settings.train.target_accuracy or np.inf)


def _usual_lr(trial: Trial) -> float:
    """Of the user's own optimiser none is known, so its rate is never called high or low."""
    train = trial.settings.train
    return _USUAL_LR.get(train.optimizer, train.lr)


def _has_low_lr(trial: Trial) -> bool:
    return trial.settings.train.lr < _usual_lr(trial) / 2


# Each of the rest gives settings, for a `fix`.


def _usual_steps(fit: Fit) -> dict[str, Any]:
    """Those that give it steps of the usual size and number. Empty if it has such steps."""
    trial = fit.lead
    fix = _with_lr(fit, _usual_lr(trial)) if _has_low_lr(trial) else {}
    is_short = trial.epochs_planned * trial.steps_per_epoch < _USUAL_STEPS / 3
    return fix | (_more_epochs(trial) if is_short else {})


def _more_epochs(trial: Trial) -> dict[str, Any]:
    train, epochs = trial.settings.train, max(5 * trial.epochs_planned, _USUAL_STEPS // trial.steps_per_epoch)
    fix = {"train.epochs": epochs} if epochs > train.epochs else {}
    return fix | ({"train.max_steps": epochs * trial.steps_per_epoch} if train.max_steps else {})


def _lower_lr(fit: Fit) -> dict[str, Any]:
    return _with_lr(fit, min(fit.lead.settings.train.lr / 10, _usual_lr(fit.lead)))


def _with_lr(fit: Fit, lr: float) -> dict[str, Any]:
    learns_quickly = fit.lead.settings.train.optimizer != "gd"
    return {"train.lr": float(f"{lr:.2g}")} | (_early_stopping(fit) if learns_quickly else {})


def _early_stopping(fit: Fit) -> dict[str, Any]:
    """A network that begins to learn quickly would otherwise go on to overfit. It takes folds."""
    train = fit.lead.settings.train
    return {"train.patience": 20} if fit.data.split.folds and not (train.patience or train.bag) else {}


def _no_signal(found: Finding) -> str:
    start = "No signal was found: in cross-validation, no model predicts {column} clearly better than chance."
    return fill(start if found.values["has_cause"] else f"{start} More rows or other columns may help.", found)


def _missed_signal(found: Finding) -> str:
    words = (
        "This {candidate} did not learn, though boosted trees find a signal: their {metric} is {theirs:figure}, "
        "against its {ours:figure}."
    )
    return fill(words + " Try {fix}, with no model or train keys." if found.fix else words, found)


def _broken_fit(found: Finding) -> str:
    what = "unfinished" if found.values["out_of_time"] else "broken"
    how = "no better" if found.values["size"] < _LEVEL else "worse"
    scores = fill("Its cv_{metric} is {ours:figure}, against {theirs:figure} for {baseline:label}.", found)
    return f"This fit is {what}: it is {how} than guessing. {scores}"


def _poor_fit(found: Finding) -> str:
    cause, evidence = _POOR[found.code]
    return fill(
        f"This fit is poor because of {cause}{OF_LEAD[found.values['candidate']]}: {evidence}. Try {{fix}}.", found
    )


def _against_underfitting(found: Finding) -> str:
    if "too_low" in found.values:
        return f"Raise {' or '.join(found.values['too_low'])}."
    if "too_high" in found.values:
        return f"Lower {' or '.join(found.values['too_high'])}."
    if "is_deep" in found.values:
        return "Try fewer layers in model.hidden, or train.optimizer=adam with train.lr=0.01."
    return fill("Try {fix}.", found)


_NO_SLOPE = "{share:.0%} of the units of layer {layer} have next to no slope on"
_POOR = {  # each cause, and the evidence for it
    "equal_units": ("its start", "hidden units that all start at 0 stay copies of each other"),
    "heavy_penalty": ("a heavy penalty", "it holds the weights of a layer at a size of {weights:.1g}"),
    "dead_units": ("dead units", f"{_NO_SLOPE} all rows, so they have stopped learning"),
    "saturated_units": ("saturated units", f"{_NO_SLOPE} nearly all rows, so they have stopped learning"),
    "exploding_gradient": (
        "an exploding gradient",
        "the steps overshoot, and the training cost rose from {low:.3g} to {high:.3g} at epoch {epoch}",
    ),
    "vanishing_gradient": (
        "a vanishing gradient",
        "the deltas shrink from {last:.1g} in the last layer to {first:.1g} in the first",
    ),
    "too_few_steps": (
        "too few steps",
        "the training cost was still falling after {steps:count step} at the rate {lr:g}",
    ),
}
ALARMS: Sentences = {  # these come first, as they make the rest of a verdict beside the point
    "wrong_gradient": "The gradient check failed, so training is not to be trusted. See deltasweep check-gradients.",
    "no_signal": _no_signal,
    "missed_signal": _missed_signal,
    "broken_fit": _broken_fit,
    **dict.fromkeys(_POOR, _poor_fit),
}
ADVICE: Sentences = {  # these follow the alarm or the comparison that they explain
    "no_folds": lambda found: (
        "Without folds there is no baseline to compare with." + (" Set split.folds=5 to get one." if found.fix else "")
    ),
    "behind_linear": lambda found: fill(
        "The {candidate} should not be behind {baseline:label}."
        + (" For a linear model, add {fix}." if found.fix else ""),
        found,
    ),
    "trees_win": lambda found: (
        f"Boosted trees {'win' if found.values['is_clear'] else 'are far ahead'} on this table, so CatBoost or "
        "LightGBM may serve you better."
    ),
    "unfinished": "The time ran out after {done:,} of {planned:count epoch}. Raise train.time_limit.",
    "hurt_by_stray_value": "The stray value that a notice names is the likely cause. Make it a missing value or, if it "
    "is a feature's real value, add {fix}.",
    "overshooting": "Its training cost jumps up at times, so its steps are too large. Lower train.lr.",
    "own_cost": "It lowers your own cost, which need not lower the {metric:label}. Compare it with {fix}.",
    "overfitting": lambda found: fill(
        "It overfits: on its own training rows its {metric:label} is {score:figure}. Raise train.l2_lambda"
        + (", or stop early with {fix}." if found.fix else "."),
        found,
    ),
    "still_falling": "Its training cost was still falling at the end. Raise train.lr or {limit}.",
    "underfitting": lambda found: (
        f"It underfits, though its training cost has levelled off. {_against_underfitting(found)}"
    ),
}
SENTENCES = ALARMS | ADVICE
