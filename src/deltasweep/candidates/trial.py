"""A candidate is anything that can win a study. The plain one is a trial: a job on its split table, and its outcome."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from deltasweep.baselines import BASELINE_LABELS
from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.metrics.comparison import paired_p_value
from deltasweep.metrics.definitions import METRICS, BuiltInMetric
from deltasweep.metrics.own import OwnMetric, own_metric
from deltasweep.settings import AUTO, AUTO_KEYS, Settings
from deltasweep.settings.jobs import Job
from deltasweep.settings.size import sized
from deltasweep.version import code_version


class Candidate(ABC):
    """What the leaderboard, the report and the store may ask of it."""

    data: SplitDataset
    key: str  # names its run in the store
    outcome: Outcome  # its out-of-fold predictions, its scores and its model

    kind: ClassVar[str]  # network or blend
    flattered_by_winning: ClassVar[bool]  # whether it was picked on the very scores that it shows

    @property
    @abstractmethod
    def ingredients(self) -> "dict[Trial, float]":
        """The trials whose networks make up its model, with their weights, the heaviest first."""

    @property
    def baseline_weights(self) -> Mapping[str, float]:
        """The baselines that are in its model too, by name."""
        return {}

    @property
    def members(self) -> list[tuple[str, float]]:
        """All that its model holds, as the user knows it, with the weights; the heaviest first."""
        networks = [(trial.name, weight) for trial, weight in self.ingredients.items() if weight]
        others = [(BASELINE_LABELS[name], weight) for name, weight in self.baseline_weights.items()]
        return sorted(networks + others, key=lambda member: -member[1])

    @property
    def name(self) -> str:
        """Empty for the only configuration of a run."""
        return self.lead.job.name

    @property
    def swept(self) -> Mapping[str, Any]:
        """Its values of the keys that the sweep varies."""
        return self.lead.job.swept

    @property
    def sources(self) -> "Sequence[Trial]":
        """The trials that must train to get it again."""
        return list(self.ingredients)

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

    def p_value_against(self, others: Mapping[str, Sequence[float]], metric: str) -> float:
        """Of the difference between its fold scores and those."""
        split = self.data.split
        held_out_share = split.held_out[1:].sum() / (split.held_out[1:].sum() + split.training[1:].sum())
        return paired_p_value(self.outcome.fold_scores[metric], others[metric], float(held_out_share))

    @property
    def mishap(self) -> str:
        """Why it cannot win, in a word."""
        if self.outcome.failure:
            return "diverged" if self.outcome.diverged else "failed"
        return "stopped" if self.outcome.stopped else ""

    @property
    def can_win(self) -> bool:
        return not self.mishap


def hashes_of(job: Job, data: SplitDataset) -> dict[str, str]:
    """All that decides a result besides the settings. Runs keep them as tags, and resume and rerun compare them."""
    hashes = {"data_hash": data.dataset.digest, "split_hash": data.split_digest, "code_version": code_version()}
    if data.start:
        hashes["model.start_hash"] = data.start.digest
    return hashes | {f"{key}_hash": own.digest for key, own in job.settings.own_functions.items()}


@dataclass(frozen=True, eq=False)
class Trial(Candidate):
    job: Job
    data: SplitDataset
    key: str  # equal for two trials only if their settings and their hashes are equal
    outcome: Outcome = field(default_factory=Outcome)

    kind = "network"
    flattered_by_winning = True

    @classmethod
    def of(cls, job: Job, data: SplitDataset) -> "Trial":
        rows, columns = int(data.split.training[-1].sum()), len(data.dataset.schema.columns)
        most_steps = data.task.most_steps(data.dataset.labels[data.split.train])
        job = replace(job, settings=sized(data.task.complete(job.settings), rows, columns, most_steps))
        # A blend is made after its trials have trained, so its keys change none of them.
        recipe = {key: value for key, value in job.recipe().items() if not key.startswith("evaluate.blend")}
        text = json.dumps([hashes_of(job, data), recipe], sort_keys=True, default=str)
        return cls(job, data, hashlib.sha256(text.encode()).hexdigest()[:32])

    @property
    def hashes(self) -> dict[str, str]:
        return hashes_of(self.job, self.data)

    @cached_property
    def tie_break(self) -> str:
        """An order among equals. That of the key would change with the code's version, and with a file's name."""
        return str(self.job.recipe())

    @property
    def epochs_planned(self) -> int:
        return self.settings.train.epochs_on(len(self.data.split.train))

    @property
    def epochs_done(self) -> int:
        return len(self.outcome.train_cost) - 1

    @property
    def steps_per_epoch(self) -> int:
        return self.settings.train.steps_on(len(self.data.split.train))

    def ending_in(self, outcome: Outcome) -> "Trial":
        return replace(self, outcome=outcome)

    def changed(self) -> dict[str, Any]:
        """The settings of its recipe that are not the defaults."""
        defaults = self.data.task.complete(Settings()).flat() | dict.fromkeys(self.job.typed_keys & {*AUTO_KEYS}, AUTO)
        return {key: value for key, value in self.job.recipe().items() if value != defaults[key]}

    @property
    def ingredients(self) -> "dict[Trial, float]":
        return {self: 1.0}
