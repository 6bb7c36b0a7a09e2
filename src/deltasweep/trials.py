"""A trial is a job on its split table, and what came of it."""

import hashlib
import json
import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.evaluation.metrics import loss
from deltasweep.jobs import Job
from deltasweep.portable.model import Model
from deltasweep.settings import Settings
from deltasweep.version import source_digest


@dataclass
class Outcome:
    failure: str | None = None  # the cause, if there is no model
    diverged: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    fold_scores: dict[str, list[float]] = field(default_factory=dict)  # NaN where a fold cannot give one
    train_cost: list[float] = field(default_factory=list)
    val_cost: list[float] = field(default_factory=list)
    out_of_fold: NDArray[np.float64] | None = None  # the outputs for each fold's held-out rows, fold after fold
    model: Model | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    job: Job
    data: SplitDataset
    key: str  # equal for two trials only if their data, settings and code are equal
    outcome: Outcome = field(default_factory=Outcome)

    @classmethod
    def of(cls, job: Job, data: SplitDataset) -> "Trial":
        identity = [data.dataset.digest, job.recipe(), job.extras, source_digest()]
        text = json.dumps(identity, sort_keys=True, default=str)
        return cls(job, data, hashlib.sha256(text.encode()).hexdigest()[:32])

    def ending_in(self, outcome: Outcome) -> "Trial":
        return replace(self, outcome=outcome)

    @property
    def settings(self) -> Settings:
        return self.job.settings

    @property
    def loss(self) -> float:
        """`evaluate.metric` with lower being better; infinite for a trial that failed."""
        metric = self.settings.evaluate.metric
        return loss(metric, self.outcome.metrics[metric]) if metric in self.outcome.metrics else math.inf
