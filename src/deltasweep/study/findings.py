"""What is known about the winner on one table and split."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.portable.model import Model
from deltasweep.study.effects import effects
from deltasweep.study.scored_rows import ScoredRows
from deltasweep.training.check import GradientError


@dataclass
class Sentences:
    """A verdict, by the question that each part answers."""

    alarms: list[str] = field(default_factory=list)  # why the rest may be beside the point
    compared: list[str] = field(default_factory=list)
    how_good: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def all(self) -> list[str]:
        return [*self.alarms, *self.compared, *self.how_good, *self.cautions]


@dataclass(frozen=True)
class WinnerFindings:
    ranked: list[Trial]  # the winner first
    model: Model  # the one to deliver; each assessment holds the one that it scored
    metrics: dict[str, float]  # the winner's, with test scores, intervals and baselines
    sentences: Sentences
    test: ScoredRows | None
    out_of_fold: ScoredRows | None
    shown: ScoredRows  # the rows that figures draw: the test set, or else the best that there is
    gradients: list[GradientError]
    by_group: pd.DataFrame = field(default_factory=pd.DataFrame)  # where each fold holds out one group
    learning_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    refit: SplitDataset | None = None  # all the rows, if `model` was trained again on them

    @property
    def winner(self) -> Trial:
        return self.ranked[0]

    @property
    def data(self) -> SplitDataset:
        return self.winner.data

    @cached_property
    def training_rows(self) -> NDArray[np.uint64]:
        """The fingerprints of the rows that the model was trained on."""
        return (self.refit or self.data).training_rows()

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The evidence, by name. It is worked out when it is first read."""
        return self.shown.tables | self.brief_tables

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
        winner = self.winner
        if winner.members:
            return pd.DataFrame()
        return effects(self.refit or self.data, winner.settings, int(winner.outcome.metrics["epoch"]))

    @property
    def singles(self) -> list[Trial]:
        """The ranking without the blend."""
        return [trial for trial in self.ranked if not trial.members]
