"""Why a fit is poor, and the setting that mends it. benchmarks/diagnosis.py counts how often that helps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from deltasweep.candidates.baselines import ScoredBaseline
from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.encoding import encode
from deltasweep.candidates.split_dataset import predictions_of
from deltasweep.candidates.trial import Trial
from deltasweep.metrics.definitions import scores
from deltasweep.metrics.predictions import Array
from deltasweep.study.advice import about_the_time_limit, is_still_falling
from deltasweep.support.wording import count, override
from deltasweep.training.diagnostics import measure, sample_of
from deltasweep.training.packing import threads_within
from deltasweep.training.rows import DeviceRows
from deltasweep.training.stack import new_stack

_USUAL_LR = {"gd": 0.3, "momentum": 0.03, "adam": 0.003}
_USUAL_STEPS = 300
_GAIN_LOST = 0.25  # a poor fit loses this share of what the linear baseline gains over guessing,
_BEHIND = 0.03  # and is at least this far behind it
_STUCK = 0.5  # of a layer's units
_VANISHED = 0.01  # the first layer's deltas over the last one's


class Diagnosis(NamedTuple):
    cause: str
    evidence: str
    mend: dict[str, Any]  # settings

    def __str__(self) -> str:
        settings = " ".join(override(key, value) for key, value in self.mend.items())
        return f"This fit is poor because of {self.cause}: {self.evidence}. Try {settings}."


def diagnose(winner: Candidate, rivals: Mapping[str, ScoredBaseline]) -> Diagnosis | None:
    """None for a good fit, and for a poor one without a known cause. The first cause found explains those after it."""
    fit = _Fit(winner, winner.lead, rivals)
    if not (fit.is_behind("cv") or fit.learnt_nothing) or about_the_time_limit(fit.trial):
        return None
    causes = (_equal_units, _heavy_penalty, _stuck_units, _exploding, _vanishing, _too_few_steps)
    found = next(filter(None, (cause(fit) for cause in causes)), None)
    return found and found._replace(cause=found.cause + winner.of_lead)


@dataclass(frozen=True)
class _Fit:
    winner: Candidate
    trial: Trial  # whose networks are looked into
    rivals: Mapping[str, ScoredBaseline]  # empty without folds

    def is_behind(self, rows: str) -> bool:
        """Whether its loss on these rows is well above the linear baseline's in cross-validation."""
        task = self.trial.data.task
        if not self.rivals:
            return self.learnt_nothing
        losses = {name: rival.metrics.get(f"cv_{task.loss}", np.nan) for name, rival in self.rivals.items()}
        linear, guess = next(iter(losses.values())), losses[task.guess]  # the linear baseline comes first
        ours = self.winner.outcome.metrics.get(f"{rows}_{task.loss}", np.nan)
        return ours - linear > max(_GAIN_LOST * (guess - linear), _BEHIND * abs(linear))

    @cached_property
    def learnt_nothing(self) -> bool:
        """On its own training rows, it is hardly better than its mean output."""
        data, outputs = self.winner.data, self.winner.outcome.outputs
        assert outputs
        both = outputs.in_sample, np.broadcast_to(outputs.in_sample.mean(0), outputs.in_sample.shape)
        loss = data.task.loss
        ours, constant = (scores(predictions_of(data.dataset, data.split.train, each), [loss])[loss] for each in both)
        return ours > constant - 0.01 * abs(constant)

    @property
    def underfits(self) -> bool:
        return self.is_behind("train") or self.learnt_nothing

    @property
    def costs(self) -> Array:
        return np.array(self.trial.outcome.train_cost)

    @property
    def usual_lr(self) -> float:
        return _USUAL_LR[self.trial.settings.train.optimizer]

    @property
    def lower_lr(self) -> dict[str, Any]:
        return self.at_the_rate(min(self.trial.settings.train.lr / 10, self.usual_lr))

    def at_the_rate(self, lr: float) -> dict[str, Any]:
        is_quick = self.trial.settings.train.optimizer != "gd"
        return {"train.lr": float(f"{lr:.2g}")} | (self.patience if is_quick else {})

    @property
    def epochs(self) -> int:
        return self.trial.settings.train.epochs_on(len(self.trial.data.split.train))

    @property
    def steps_per_epoch(self) -> int:
        return self.trial.settings.train.steps_on(len(self.trial.data.split.train))

    @property
    def has_low_lr(self) -> bool:
        return self.trial.settings.train.lr < self.usual_lr / 2

    @property
    def is_short(self) -> bool:
        return self.epochs * self.steps_per_epoch < _USUAL_STEPS / 3

    @property
    def usual_steps(self) -> dict[str, Any]:
        """The settings that give it steps of the usual size and number; empty if it has those."""
        mend = self.at_the_rate(self.usual_lr) if self.has_low_lr else {}
        return mend | (self.more_epochs if self.is_short else {})

    @property
    def more_epochs(self) -> dict[str, Any]:
        train, epochs = self.trial.settings.train, max(5 * self.epochs, _USUAL_STEPS // self.steps_per_epoch)
        mend = {"train.epochs": epochs} if epochs > train.epochs else {}
        return mend | ({"train.max_steps": epochs * self.steps_per_epoch} if train.max_steps else {})

    @property
    def patience(self) -> dict[str, Any]:
        """A network that begins to learn quickly would otherwise go on to overfit."""
        train = self.trial.settings.train
        return {"train.patience": 20} if self.rivals and not (train.patience or train.bag) else {}

    @cached_property
    def layers(self) -> dict[str, Array]:
        """The diagnostics of the delivered networks, by layer: one pass forward and one back."""
        data, settings, model = self.trial.data, self.trial.settings, self.trial.outcome.model
        assert model
        arrays = encode(data, settings, data.folds_of(settings)[:1]).arrays
        arrays = replace(arrays, start=model.parts[0].networks.layers)
        configurations = [settings]
        with torch.inference_mode(), threads_within(1):
            rows = DeviceRows(arrays, configurations, "cpu")
            measured = measure(new_stack(rows, configurations), sample_of(rows, configurations))
        return {name: values.mean(0).double().numpy() for name, values in measured.items()}


def _equal_units(fit: _Fit) -> Diagnosis | None:
    model = fit.trial.settings.model
    if model.init != "zeros" or not model.hidden or model.start:
        return None
    return Diagnosis(
        "its start", "hidden units that all start at 0 stay copies of each other", {"model.init": "random"}
    )


def _heavy_penalty(fit: _Fit) -> Diagnosis | None:
    train = fit.trial.settings.train
    mend: dict[str, Any] = {"train.l2_lambda": 1} if train.l2_lambda >= 10 else {}
    if train.weight_decay >= 0.1:
        mend["train.weight_decay"] = 0
    weights = fit.layers["weight"].min()
    if not (mend and fit.underfits and weights < 0.1 and (weights < 0.03 or not is_still_falling(fit.costs))):
        return None
    return Diagnosis("a heavy penalty", f"it holds the weights of a layer at a size of {weights:.1g}", mend)


def _stuck_units(fit: _Fit) -> Diagnosis | None:
    is_fast = fit.trial.settings.train.lr > fit.usual_lr
    for state, where in (("dead", "all"), ("saturated", "nearly all")):
        shares = np.nan_to_num(fit.layers[state])
        layer = int(shares.argmax())
        if shares[layer] >= (_STUCK if is_fast else 1) and (is_fast or state == "dead"):
            evidence = (
                f"{shares[layer]:.0%} of the units of layer {layer + 1} have next to no slope on {where} rows, so "
                "they have stopped learning"
            )
            return Diagnosis(f"{state} units", evidence, fit.lower_lr if is_fast else {"model.activation": "tanh"})
    return None


def _exploding(fit: _Fit) -> Diagnosis | None:
    costs = fit.costs
    rise = costs - np.minimum.accumulate(costs)
    worst = int(rise.argmax())
    lowest = costs[worst] - rise[worst]
    never_recovered = rise[-len(costs) // 4 :].max() > 0.2 * abs(costs.min()) or costs[-1] > costs[0]
    if not (rise[worst] > 0.2 * abs(lowest) and (never_recovered or costs[worst] > 2 * abs(costs[0]))):
        return None
    evidence = (
        f"the steps overshoot, and the training cost rose from {lowest:.3g} to {costs[worst]:.3g} at epoch {worst}"
    )
    return Diagnosis("an exploding gradient", evidence, fit.lower_lr)


def _vanishing(fit: _Fit) -> Diagnosis | None:
    model = fit.trial.settings.model
    first, last = fit.layers["delta"][[0, -1]]
    limit = _VANISHED / 10 if fit.has_low_lr or fit.is_short else _VANISHED  # else those are the plainer cause
    if not (fit.underfits and len(model.hidden) > 1 and first < limit * last):
        return None
    evidence = f"the deltas shrink from {last:.1g} in the last layer to {first:.1g} in the first"
    mend = {"model.activation": "tanh"} if model.activation == "sigmoid" else {"model.hidden": [max(model.hidden)]}
    return Diagnosis("a vanishing gradient", evidence, mend | fit.usual_steps | fit.patience)


def _too_few_steps(fit: _Fit) -> Diagnosis | None:
    settings = fit.trial.settings
    was_stopped = len(fit.costs) <= fit.epochs  # by patience or the target accuracy
    creeps = fit.has_low_lr and fit.costs[-1] < fit.costs[len(fit.costs) // 2]
    if was_stopped or not (fit.is_behind("train") and (creeps or is_still_falling(fit.costs))):
        return None
    if "model.cost" in settings.own_functions and not fit.usual_steps:
        return None  # that cost may just aim at something else than the baseline does
    steps = fit.epochs * fit.steps_per_epoch
    evidence = f"the training cost was still falling after {count(steps, 'step')} at the rate {settings.train.lr:g}"
    return Diagnosis("too few steps", evidence, fit.usual_steps or fit.more_epochs)
