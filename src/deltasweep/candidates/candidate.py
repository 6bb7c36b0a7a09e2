"""A candidate is anything that can win a study: a trial, or a blend of trials."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.metrics.definitions import METRICS, BuiltInMetric
from deltasweep.metrics.own import OwnMetric, own_metric
from deltasweep.settings import Settings

if TYPE_CHECKING:
    from deltasweep.candidates.trial import Trial


class Candidate(ABC):
    """What the leaderboard, the report and the store may ask of it."""

    data: SplitDataset
    key: str  # names its run in the store
    outcome: Outcome  # its out-of-fold predictions, its scores and its model

    noun: ClassVar[str]  # what a sentence calls it
    of_lead: ClassVar[str]  # follows the name of anything that was measured on `lead` alone
    flattered_by_winning: ClassVar[bool]  # whether it was picked on the very scores that it shows

    @property
    @abstractmethod
    def name(self) -> str:
        """Empty for the only configuration of a run."""

    @property
    @abstractmethod
    def swept(self) -> Mapping[str, Any]:
        """Its values of the keys that the sweep varies."""

    @property
    @abstractmethod
    def ingredients(self) -> "dict[Trial, float]":
        """The trials whose networks make up its model, with their weights, the heaviest first."""

    @property
    @abstractmethod
    def sources(self) -> "Sequence[Trial]":
        """The trials that must train to get it again."""

    @abstractmethod
    def place(self, rank: int) -> str:
        """The first cell of its line in the printed leaderboard."""

    @abstractmethod
    def title(self) -> str:
        """What follows `Winner:`."""

    @abstractmethod
    def in_words(self, tried: int) -> str:
        """What follows `The model is`, when it is the best of that many configurations."""

    @property
    def lead(self) -> "Trial":
        """It stands for the candidate wherever one network is needed, as in the gradient check."""
        return next(iter(self.ingredients))

    @property
    def settings(self) -> Settings:
        return self.lead.job.settings

    @property
    def ranked_by(self) -> str:
        """Such as cv_log_loss."""
        own = own_metric(self.settings.evaluate.metric)
        return f"cv_{own.name}" if own else str(self.settings.evaluate.metric)

    @property
    def metric(self) -> BuiltInMetric | OwnMetric:
        return self.metrics[self.ranked_by.partition("_")[2]]

    @property
    def metrics(self) -> Mapping[str, BuiltInMetric | OwnMetric]:
        """All that it may be scored by."""
        own = own_metric(self.settings.evaluate.metric)
        return {**METRICS, own.name: own} if own else METRICS

    @property
    def loss(self) -> float:
        """`evaluate.metric` with lower being better; infinite for a candidate that has none."""
        score = self.outcome.metrics.get(self.ranked_by)
        return math.inf if score is None else self.metric.loss(score)

    @property
    def ranking_loss(self) -> float:
        """What the leaderboard is sorted by."""
        return self.loss

    @property
    def mishap(self) -> str:
        """Why it cannot win, in a word."""
        if self.outcome.failure:
            return "diverged" if self.outcome.diverged else "failed"
        return "stopped" if self.outcome.stopped else ""

    @property
    def can_win(self) -> bool:
        return not self.mishap
