"""The questions that a task answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from deltasweep.baselines.base import BaselineFold
from deltasweep.data.targets import target_kind
from deltasweep.errors import UserError
from deltasweep.metrics.predictions import Array, Loss, Predictions, pooled
from deltasweep.metrics.scorecard import Scorecard
from deltasweep.network.last_layer import LastLayer
from deltasweep.portable.model import Model, Rule
from deltasweep.portable.parts import AnyTargetCoding, Part
from deltasweep.portable.schema import Target
from deltasweep.settings import DEFAULTS, Settings
from deltasweep.settings.own import Own
from deltasweep.support.wording import listing, suggest


class EffectKind(NamedTuple):
    """What one neuron's weights mean."""

    name: str  # such as odds ratio
    is_ratio: bool  # whether the effect is the exponential of a weight
    intervals: Callable[..., list[tuple[float, float] | str]]  # from the textbook model that has such effects
    targets: Callable[[NDArray[Any]], NDArray[Any]]  # what that model is fitted to, from the labels
    scale: Callable[[Part, Any], float]  # from a part's weights to that model's coefficients, given the rule


class Task(ABC):
    """The arithmetic of a task. Its findings are in checks/TASK.py, and its figures and captions in report/TASK.py."""

    loss: ClassVar[str]  # the metric that ranks by default
    guess: ClassVar[str]  # the baseline that ignores the columns
    own_keys: ClassVar[tuple[str, ...]]  # that make no sense for the other tasks

    metrics: tuple[str, ...]
    main_metrics: tuple[str, ...]  # those that fit in the terminal
    headline_metrics: tuple[str, ...]  # the three on the report's first screen
    subgroup_metrics: tuple[str, ...]  # what each subgroup is scored by; groups are compared by the first
    row_loss: Loss  # which a blend lowers
    all_baselines: dict[str, Callable[[BaselineFold], Any]]  # the linear one, the trees and the guess, in that order

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    def scorecard_metrics(self) -> tuple[str, ...]:
        """All that `scorecard` may give."""
        return *self.metrics, *self.subgroup_metrics

    def complete(self, settings: Settings) -> Settings:
        """The settings with this task's defaults in place of null. Refuses those that do not fit the target."""
        last_layer = self.last_layer(settings)
        because = f"{self.target.column!r} is {last_layer.kind}"
        values = settings.flat()
        for key in (key for task in Task.__subclasses__() for key in task.own_keys):
            if key not in self.own_keys and values[key] != DEFAULTS[key]:
                raise UserError(f"{key} does not apply, because {because}. Leave it out.")

        metric = settings.evaluate.metric or f"cv_{self.loss}"
        known = [f"{rows}_{name}" for rows in ("cv", "train") for name in self.metrics]
        if metric not in known and not isinstance(metric, Own):
            raise UserError(
                f"evaluate.metric must be one of {listing(known, len(known))}, not {metric!r}, because "
                f"{because}.{suggest(metric, known)}"
            )
        last_layer.check(settings.model, settings.train)
        return replace(
            settings,
            model=replace(settings.model, cost=settings.model.cost or last_layer.costs[0]),
            evaluate=replace(settings.evaluate, metric=metric),
        )

    def fitted_target(self, truth: NDArray[Any], settings: Settings) -> Target:
        """With whatever it takes from the training rows, and shares among all configurations."""
        return self.target

    def most_steps(self, truth: NDArray[Any]) -> int | None:
        """In an epoch under `auto_size`, if these training labels say less than their number suggests."""
        return None

    def predictions(self, *arrays: Any, **named: Any) -> Predictions:
        return Predictions(*arrays, **named)

    def adopt(self, predictions: Predictions) -> Predictions | None:
        """Another model's predictions of the same target, as this task scores them. None if it cannot."""
        return predictions

    def outputs_in(self, table: pd.DataFrame) -> Array | None:
        """A model's outputs, from a table that ends in the columns that it returns. None if those do not tell."""
        return None

    @abstractmethod
    def last_layer(self, settings: Settings) -> LastLayer: ...

    def target_coding(self, truth: NDArray[Any], weights: Array, settings: Settings) -> AnyTargetCoding | None:
        """Fitted on one fold's training rows."""
        return None

    def bounded(self, coding: Any, targets: Array) -> AnyTargetCoding | None:
        """The coding for a baseline that has learnt these coded targets."""
        kept: AnyTargetCoding | None = coding
        return kept

    def keys_of(self, part: Part) -> dict[str, Any]:
        """The settings that go with a stored network of this target, for `model.start`."""
        return {}

    def coding_kept(self, stored: Any, fresh: Any) -> AnyTargetCoding | None:
        """The target's coding for a stored network that goes on, from its own and from that of the present rows."""
        return None

    @abstractmethod
    def rule(self, folds: Sequence[Predictions], settings: Settings) -> tuple[Rule, list[Predictions]]:
        """The model's rule, from the folds' held-out outputs; and those folds as the rule makes them."""

    def out_of_fold(self, folds: Sequence[Predictions], settings: Settings) -> Predictions:
        """All the folds' rows as one set, each under a rule that is fair to it."""
        return pooled(self.rule(folds, settings)[1])

    def under(self, rule: Rule, predictions: Predictions) -> Predictions:
        """Predictions with whatever part of the rule their scores depend on."""
        return predictions

    def to_deliver(self, model: Model, features: pd.DataFrame, out_of_fold: Predictions) -> Model:
        """A winner's model, with what is too slow to work out for every configuration."""
        return model

    def rule_metrics(self, rule: Rule) -> dict[str, float]:
        return {}

    def as_numbers(self, truth: NDArray[Any]) -> Array:
        return target_kind(self.target).as_numbers(truth)

    @abstractmethod
    def ideal_outputs(self, predictions: Predictions) -> Array:
        """Of these rows, if their truth were known. Outputs with any signal rise with them."""

    @abstractmethod
    def scorecard(self, predictions: Predictions) -> Scorecard:
        """Every score of rows that the model has not seen, with its interval."""

    def tables(self, predictions: Predictions) -> dict[str, pd.DataFrame]:
        """The tables of evidence that only this task has."""
        return {}

    @abstractmethod
    def effect_kind(self, settings: Settings) -> EffectKind | None:
        """None if one neuron's weights have no plain meaning."""
