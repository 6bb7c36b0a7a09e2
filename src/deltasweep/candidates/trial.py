"""A trial is a job on its split table, and what came of it."""

import hashlib
import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.evaluation.metrics import METRICS, Metric
from deltasweep.portable.model import Model
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job
from deltasweep.settings.size import sized
from deltasweep.version import source_digest


@dataclass(frozen=True)
class TrainingRowOutputs:
    """What the networks said about the training rows, before the model's rule."""

    out_of_fold: NDArray[np.float64]  # in the order of `SplitDataset.held_out`
    in_sample: NDArray[np.float64]  # from the delivered networks


@dataclass
class Outcome:
    failure: str | None = None  # the cause, if there is no model
    diverged: bool = False
    stopped: bool = False  # by successive halving; it cannot win
    started: int | None = None  # when its block began to train, in milliseconds since 1970
    metrics: dict[str, float] = field(default_factory=dict)
    fold_scores: dict[str, list[float]] = field(default_factory=dict)  # NaN where a fold cannot give one
    train_cost: list[float] = field(default_factory=list)
    val_cost: list[float] = field(default_factory=list)
    outputs: TrainingRowOutputs | None = None
    model: Model | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    job: Job
    data: SplitDataset
    key: str  # equal for two trials only if their data, settings and code are equal
    outcome: Outcome = field(default_factory=Outcome)
    members: "dict[Trial, float]" = field(default_factory=dict)  # of a blend, with their weights, the heaviest first

    @classmethod
    def of(cls, job: Job, data: SplitDataset) -> "Trial":
        rows, columns = int(data.split.training[-1].sum()), len(data.dataset.schema.columns)
        job = replace(job, settings=sized(data.task.complete(job.settings), rows, columns))
        identity = [data.dataset.digest, job.recipe(), job.extras, source_digest()]
        text = json.dumps(identity, sort_keys=True, default=str)
        return cls(job, data, hashlib.sha256(text.encode()).hexdigest()[:32])

    def ending_in(self, outcome: Outcome) -> "Trial":
        return replace(self, outcome=outcome)

    @property
    def name(self) -> str:
        return "blend" if self.members else self.job.name

    @property
    def settings(self) -> Settings:
        return self.job.settings

    def changed(self) -> dict[str, Any]:
        """The settings of its recipe that are not the defaults."""
        defaults = self.data.task.complete(Settings()).flat()
        return {key: value for key, value in self.job.recipe().items() if value != defaults[key]}

    @property
    def ranked_by(self) -> str:
        """Such as cv_log_loss."""
        return str(self.settings.evaluate.metric)

    @property
    def metric(self) -> Metric:
        return METRICS[self.ranked_by.partition("_")[2]]

    @property
    def mishap(self) -> str:
        """Why it cannot win, in a word."""
        if self.outcome.failure:
            return "diverged" if self.outcome.diverged else "failed"
        return "stopped" if self.outcome.stopped else ""

    @property
    def can_win(self) -> bool:
        return not self.mishap

    @property
    def loss(self) -> float:
        """`evaluate.metric` with lower being better; infinite for a trial that has none."""
        score = self.outcome.metrics.get(self.ranked_by)
        return math.inf if score is None else self.metric.loss(score)
