"""The questions that a task answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.evaluation.baselines import Baseline
from deltasweep.evaluation.effects import Family
from deltasweep.evaluation.predictions import Array, Loss, Predictions, pooled
from deltasweep.evaluation.scorecard import Scorecard
from deltasweep.network.last_layer import LastLayer
from deltasweep.portable.parts import Part
from deltasweep.portable.rules import Coding, Rule
from deltasweep.portable.schema import Target
from deltasweep.settings import Settings
from deltasweep.support.wording import listing, suggest


class EffectKind(NamedTuple):
    """What one neuron's weights mean."""

    name: str  # such as odds ratio
    is_ratio: bool  # whether the effect is the exponential of a weight
    family: Family  # the textbook model that has such effects
    targets: Callable[[NDArray[Any]], NDArray[Any]]  # what that model is fitted to, from the labels
    scale: Callable[[Part, Any], float]  # from a part's weights to that model's coefficients, given the rule


@dataclass(frozen=True)
class Task(ABC):
    target: Target

    metrics: ClassVar[tuple[str, ...]]
    main_metrics: ClassVar[tuple[str, ...]]  # those that fit in the terminal
    headline_metrics: ClassVar[tuple[str, ...]]  # the three on the report's first screen
    loss: ClassVar[str]  # the metric that ranks by default
    row_loss: ClassVar[Loss]  # which a blend lowers
    guess: ClassVar[str]  # the baseline that ignores the columns
    foreign_keys: ClassVar[tuple[str, ...]]  # that make no sense for this task

    def complete(self, settings: Settings) -> Settings:
        """The settings with this task's defaults in place of null. Refuses those that do not fit the target."""
        last_layer = self.last_layer(settings)
        because = f"{self.target.column!r} is {last_layer.kind}"
        values, defaults = settings.flat(), Settings().flat()
        for key in self.foreign_keys:
            if values[key] != defaults[key]:
                raise UserError(f"{key} does not apply, because {because}. Leave it out.")

        metric = settings.evaluate.metric or f"cv_{self.loss}"
        known = [f"{rows}_{name}" for rows in ("cv", "train") for name in self.metrics]
        if metric not in known:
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

    def baselines(self, settings: Settings) -> dict[str, Baseline]:
        """The two that every verdict needs, and those that `evaluate.baselines` adds."""
        left_out = {"boosting"} - set(settings.evaluate.baselines)
        return {name: baseline for name, baseline in self.all_baselines.items() if name not in left_out}

    @property
    @abstractmethod
    def all_baselines(self) -> dict[str, Baseline]:
        """The plain guess learns the labels as they are. The others learn them as the networks do."""

    @abstractmethod
    def last_layer(self, settings: Settings) -> LastLayer: ...

    def target_coding(self, truth: NDArray[Any], settings: Settings) -> Coding | None:
        """Fitted on one fold's training rows."""
        return None

    @abstractmethod
    def rule(self, folds: Sequence[Predictions], settings: Settings) -> tuple[Rule, list[Predictions]]:
        """The model's rule, from the folds' held-out outputs; and those folds as the rule makes them."""

    def out_of_fold(self, folds: Sequence[Predictions], settings: Settings) -> Predictions:
        """All the folds' rows as one set, each under a rule that is fair to it."""
        return pooled(self.rule(folds, settings)[1])

    @abstractmethod
    def under(self, rule: Rule, predictions: Predictions) -> Predictions:
        """Predictions with whatever part of the rule their scores depend on."""

    def rule_metrics(self, rule: Rule) -> dict[str, float]:
        return {}

    @abstractmethod
    def as_numbers(self, truth: NDArray[Any]) -> Array:
        """Shape (row, number): what the coding of a date or a text learns to predict, by least squares."""

    @abstractmethod
    def ideal_outputs(self, predictions: Predictions) -> Array:
        """Of these rows, if their truth were known. Outputs with any signal rise with them."""

    @abstractmethod
    def scorecard(self, predictions: Predictions) -> Scorecard:
        """Every score of rows that the model has not seen, with its interval."""

    @abstractmethod
    def tables(self, predictions: Predictions) -> dict[str, pd.DataFrame]:
        """The tables of evidence that only this task has."""

    @abstractmethod
    def subgroup_metrics(self) -> tuple[str, ...]:
        """What each subgroup is scored by. Groups are compared by the first."""

    @abstractmethod
    def effect_kind(self, settings: Settings) -> EffectKind | None:
        """None if one neuron's weights have no plain meaning."""

    @abstractmethod
    def how_good(self, card: Scorecard, rows: str) -> str:
        """One sentence that leads with what matters on this table."""

    @abstractmethod
    def cautions(self, card: Scorecard, rule: Rule) -> list[str]:
        """What the scores of these rows should make the user watch out for."""

    def advice(self, card: Scorecard, settings: Settings) -> list[str]:
        """What would help against those cautions, where that depends on how the model was trained."""
        return []

    @abstractmethod
    def prediction_in_words(self) -> tuple[str, str]:
        """What the reasons explain: for an axis, and for a sentence."""

    @abstractmethod
    def about_scores(self, card: Scorecard) -> list[str]:
        """How to read them."""

    @abstractmethod
    def about_costs(self, settings: Settings, validated: bool) -> list[str]:
        """How to read the cost curves."""

    @abstractmethod
    def about_settings(self, settings: Settings, rule: Rule) -> list[str]:
        """What the user should know about the way in which the model was made."""
