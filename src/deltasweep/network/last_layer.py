"""What a task puts on top of the hidden layers: its units, their output h, and the cost with its delta."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid, one_hot

from deltasweep.errors import UserError
from deltasweep.network.costs import COSTS, Cost
from deltasweep.network.own import own_cost
from deltasweep.portable.networks import LARGEST_Z
from deltasweep.settings import ModelSettings, TrainSettings
from deltasweep.settings.own import Own

_RAREST = 1e-4  # the share of a class that the training rows lack
_STEP = 0.2  # between two periods' weights, against the weights that all share; a step is dearer by its inverse square
_MEANT_FOR = {"cross_entropy": "classes", "squared_error": "classes or a number", "hazard": "the time to an event"}


class Output(NamedTuple):
    h: Callable[[Tensor], Tensor]  # from z of shape (..., unit, row)
    # From (..., ensemble, unit, row), the z whose h is the ensemble's mean h. The cost of that mean stays finite.
    ensemble_logits: Callable[[Tensor], Tensor]
    start: float = 1.0  # times the last weights' random start. Through exp, large ones would wreck the first step.


def _sigmoids(z: Tensor) -> Tensor:
    """One probability for each class. They sum to 1, so independent sigmoids are divided by their sum."""
    if z.shape[-2] == 1:
        return torch.cat([-z, z], dim=-2).sigmoid()
    return logsigmoid(z).softmax(-2)


def _mean_of_sigmoids(z: Tensor) -> Tensor:
    return logsigmoid(z).logsumexp(-3) - logsigmoid(-z).logsumexp(-3)  # log sum h - log sum (1 - h)


def _mean_of_exponentials(z: Tensor) -> Tensor:
    return z.logsumexp(-3) - math.log(z.shape[-3])


OUTPUTS = {
    "sigmoid": Output(_sigmoids, _mean_of_sigmoids),
    "softmax": Output(lambda z: z.softmax(-2), lambda z: z.log_softmax(-2).logsumexp(-3)),
    "linear": Output(lambda z: z, lambda z: z.mean(-3)),
    "exp": Output(lambda z: z.clip(max=LARGEST_Z).exp(), _mean_of_exponentials, start=0.1),
}


class LastLayer(ABC):
    """The defaults suit a target that each fold has coded so that z = 0 is the best guess."""

    classes: tuple[str, ...] = ()  # those that `train.class_weight` may name
    costs: tuple[str, ...]  # that `model.cost` may name, the default first
    kind: str  # of target, as it stands in a sentence

    @property
    def units(self) -> int:
        return 1

    @abstractmethod
    def output(self, model: ModelSettings) -> str:
        """A key of OUTPUTS."""

    def cost(self, model: ModelSettings) -> Cost:
        if isinstance(model.cost, Own):
            return own_cost(model.cost, self.unpack)
        cost = COSTS[self.output(model), model.cost or self.costs[0]]
        if model.cost == "huber":
            return Cost(*(partial(function, c=float(model.huber_c)) for function in cost))
        return cost

    def cost_name(self, model: ModelSettings) -> str:
        """With all that makes its values differ."""
        return f"huber, c = {model.huber_c:g}" if model.cost == "huber" else str(model.cost).replace("_", " ")

    def targets(self, labels: Tensor) -> Tensor:
        """From (..., row) to the y that the cost takes, as (..., row, unit)."""
        return labels[..., None]

    def unpack(self, y: Tensor) -> tuple[Tensor, ...]:
        """What a user's own cost is given after z."""
        return (y,)

    def sharing(self, model: ModelSettings) -> Tensor | None:
        """If the units share weights, the matrix S by which the layer's weights are S W."""
        return None

    def prior(self, model: ModelSettings, labels: NDArray[Any], weights: NDArray[Any]) -> Tensor:
        """The z of each unit that is best when no column is known."""
        return torch.zeros(self.units)

    def penalty_factor(self, model: ModelSettings, coding: Any) -> float:
        """On lambda, where a fold's coding of the target has changed the cost's unit."""
        return 1.0

    def check(self, model: ModelSettings, train: TrainSettings) -> None:
        """Refuses the keys that make no sense for the target."""
        if model.cost not in (None, *self.costs) and not isinstance(model.cost, Own):
            its_kind = _MEANT_FOR.get(str(model.cost), "a target that is a number")
            or_a_number = " If it is a count or an amount, add data.task=regression instead." if self.classes else ""
            raise UserError(
                f"model.cost={model.cost} is for {its_kind}, but the target is {self.kind}. "
                f"Use {' or '.join(self.costs)}.{or_a_number}"
            )
        for key in ("class_weight", "target_accuracy"):
            if getattr(train, key) and not self.classes:
                raise UserError(f"train.{key} is for classes, but the target is {self.kind}. Set it to null.")


@dataclass(frozen=True)
class ClassLayer(LastLayer):
    """Two classes take one sigmoid. More take a unit each, against one-hot labels."""

    classes: tuple[str, ...]
    costs = ("cross_entropy", "squared_error")
    kind = "a class"

    @property
    def units(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def output(self, model: ModelSettings) -> str:
        return "sigmoid" if self.units == 1 else model.output

    def cost_name(self, model: ModelSettings) -> str:
        return super().cost_name(model) + (f", {model.output}" if self.units > 1 else "")

    def targets(self, labels: Tensor) -> Tensor:
        return one_hot(labels.long(), len(self.classes))[..., -self.units :].contiguous()

    def prior(self, model: ModelSettings, labels: NDArray[Any], weights: NDArray[Any]) -> Tensor:
        totals = np.bincount(labels.astype(int), weights, len(self.classes))
        shares = torch.from_numpy(totals / totals.sum()).clip(_RAREST, 1 - _RAREST)
        z = shares.log() if self.output(model) == "softmax" else shares.logit()
        return z[-self.units :]


class NumberLayer(LastLayer):
    """One unit, against the standardised target; under the Poisson cost, against the target over its mean."""

    costs = ("squared_error", "huber", "poisson")
    kind = "a number"

    def output(self, model: ModelSettings) -> str:
        return "exp" if model.cost == "poisson" else "linear"

    def penalty_factor(self, model: ModelSettings, coding: Any) -> float:
        """Dividing the target by its mean divides the Poisson cost by it. Doing the same to R keeps J's minimum."""
        return float(1 / coding.scale) if model.cost == "poisson" else 1.0


@dataclass(frozen=True)
class HazardLayer(LastLayer):
    """A unit for each period of time, which gives the log of its hazard."""

    periods: int
    costs = ("hazard",)
    kind = "the time to an event"

    @property
    def units(self) -> int:
        return self.periods

    def output(self, model: ModelSettings) -> str:
        return "exp"

    def targets(self, labels: Tensor) -> Tensor:
        return labels  # each fold's periods have made e and y of them

    def unpack(self, y: Tensor) -> tuple[Tensor, ...]:
        exposures, events = y.chunk(2, -2)
        return events, exposures

    def sharing(self, model: ModelSettings) -> Tensor:
        """A period has too few events to learn its own weights. So the first row of W serves all periods.

        That is all for one neuron, which makes it proportional hazards. After a hidden layer, each further row is a
        small step in the weights from one period to the next, so that an effect can fade or grow with time.
        """
        from_here_on = torch.ones(self.periods, self.periods, dtype=torch.float64).tril()
        S = (from_here_on - from_here_on.mean(0)) * (_STEP if model.hidden else 0)
        S[:, 0] = 1
        return S
