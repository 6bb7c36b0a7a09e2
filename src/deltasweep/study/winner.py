"""What is known about the winner on one table and split."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.leaderboard import Ranking
from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.portable.model import Model
from deltasweep.study.effects import effects
from deltasweep.training.check import GradientError


@dataclass
class Sentences:
    """A verdict, by the question that each part answers."""

    alarms: list[str] = field(default_factory=list)  # why the rest may be beside the point
    compared: list[str] = field(default_factory=list)
    how_good: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    is_broken: bool = False  # whether an alarm says that the model is worse than guessing
    is_poor: bool = False  # whether one names a cause of a poor fit, such as dead units

    def all(self) -> list[str]:
        return [*self.alarms, *self.compared, *self.how_good, *self.cautions]


@dataclass(frozen=True)
class Winner:
    ranking: Ranking
    model: Model  # the one to deliver; each ScoredRows holds the one that it scored
    metrics: dict[str, float]  # the winner's, with test scores, intervals and baselines
    sentences: Sentences
    test: ScoredRows | None
    out_of_fold: ScoredRows | None
    shown: ScoredRows  # the rows that figures draw: the test set, or else the best that there is
    gradients: list[GradientError]
    by_group: pd.DataFrame = field(default_factory=pd.DataFrame)  # where each fold holds out one group
    learning_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    refit: SplitDataset | None = None  # all the rows, if `model` was trained again on them

    @cached_property
    def ranked(self) -> list[Candidate]:
        return self.ranking.candidates

    @property
    def candidate(self) -> Candidate:
        return self.ranked[0]

    @property
    def is_broken(self) -> bool:
        """Whether the verdict says that the fit is worse than guessing."""
        return self.sentences.is_broken

    @property
    def trials(self) -> list[Trial]:
        """The best first."""
        return self.ranking.trials

    @property
    def data(self) -> SplitDataset:
        return self.candidate.data

    @property
    def training_rows(self) -> NDArray[np.uint64] | None:
        """The fingerprints of the rows that the model was trained on."""
        return (self.refit or self.data).training_rows

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The evidence, by name. It is worked out when it is first read."""
        by_layer = self.candidate.lead.outcome.diagnostics
        return self.shown.tables | self.brief_tables | ({"diagnostics": pd.DataFrame(by_layer)} if by_layer else {})

    @property
    def brief_tables(self) -> dict[str, pd.DataFrame]:
        """Those that a command prints, or gives as JSON."""
        tables = {
            "by_group": self.by_group,
            "subgroups": self.shown.subgroups,
            "effects": self.effects,
            "learning_curve": self.learning_curve,
        }
        return {name: table for name, table in tables.items() if not table.empty}

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Empty, unless the winner is one neuron."""
        trial, *others = self.candidate.ingredients
        if others:
            return pd.DataFrame()
        return effects(self.refit or self.data, trial.settings, self.model)
