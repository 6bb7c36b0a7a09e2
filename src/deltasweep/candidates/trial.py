"""A trial is a job on its split table, and what came of it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job
from deltasweep.settings.size import sized
from deltasweep.version import code_version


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

    noun = "network"
    of_lead = ""
    flattered_by_winning = True

    @classmethod
    def of(cls, job: Job, data: SplitDataset) -> "Trial":
        rows, columns = int(data.split.training[-1].sum()), len(data.dataset.schema.columns)
        most_steps = data.task.most_steps(data.dataset.labels[data.split.train])
        job = replace(job, settings=sized(data.task.complete(job.settings), rows, columns, most_steps))
        identity = [hashes_of(job, data), job.recipe(), job.extras]
        text = json.dumps(identity, sort_keys=True, default=str)
        return cls(job, data, hashlib.sha256(text.encode()).hexdigest()[:32])

    @property
    def hashes(self) -> dict[str, str]:
        return hashes_of(self.job, self.data)

    def ending_in(self, outcome: Outcome) -> "Trial":
        return replace(self, outcome=outcome)

    def changed(self) -> dict[str, Any]:
        """The settings of its recipe that are not the defaults."""
        defaults = self.data.task.complete(Settings()).flat()
        return {key: value for key, value in self.job.recipe().items() if value != defaults[key]}

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def swept(self) -> Mapping[str, Any]:
        return self.job.swept

    @property
    def ingredients(self) -> "dict[Trial, float]":
        return {self: 1.0}

    @property
    def sources(self) -> "Sequence[Trial]":
        return [self]

    def place(self, rank: int) -> str:
        return self.mishap or str(rank)

    def title(self) -> str:
        return self.name or "the only one"

    def in_words(self, tried: int) -> str:
        model = self.settings.model
        networks = model.ensemble * (self.data.split.folds if self.settings.train.bag else 1)
        what = f"the mean of {networks} networks, each" if networks > 1 else "one network"
        units = f"{' + '.join(map(str, model.hidden))} {model.activation} units" if model.hidden else "no hidden layer"
        chosen = f": the best of {tried} tried ({self.name})" if tried > 1 else ""
        return f"{what} with {units}{chosen}"
