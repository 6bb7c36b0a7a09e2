"""What a study is asked to train: each job is one configuration."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

from deltasweep.errors import UserError, redact
from deltasweep.settings import AUTO, Settings
from deltasweep.settings.size import gains_nothing

PLAIN, TUNED = "plain", "tuned"  # what experiment=auto chooses between; plain changes no key
OWN_NETWORK = "a Network trained in Python"  # the `model.start` of a run that scores one
_ABOUT_THE_NETWORK = re.compile(r"(model|train|encode|auto_size)\b")
_FOR_ANY_NETWORK = ("train.time_limit", "train.refit", "train.class_weight", "encode.min_count")
_SHARED_GROUPS = ("tracking", "cluster", "search")  # these and the next have one value in a whole sweep
_SHARED_KEYS = (
    "model.start",
    "evaluate.metric",
    "evaluate.blend",
    "evaluate.blend_baselines",
    "evaluate.blend_prior",
    "evaluate.horizons",
    "train.time_limit",
    "evaluate.require",
    "fail_on",
)
_NO_PART_OF_THE_RESULT = (
    "tracking.",
    "cluster.",
    "evaluate.require",
    "fail_on",
    "report.vector",
    "search.trials",
    "search.round_size",
    "device",
    "threads",
    "memory_mb",
    "overwrite",
)


def shapes_the_network(key: str) -> bool:
    """Such a key makes experiment=auto mean plain."""
    return bool(_ABOUT_THE_NETWORK.match(key)) and not key.startswith(_FOR_ANY_NETWORK)


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else redact(str(value))


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    config: Mapping[str, Any] = field(default_factory=dict)  # as Hydra resolved it
    swept: Mapping[str, Any] = field(default_factory=dict)  # the hyperparameters that set it apart in its sweep
    overrides: Sequence[str] = ()  # from which Hydra composed it
    preset: str | None = None  # the choice of `experiment`
    choices: Mapping[str, str | None] = field(default_factory=dict)  # of each config group

    @classmethod
    def of(
        cls,
        config: Mapping[str, Any],
        swept: Mapping[str, Any] | None = None,
        overrides: Sequence[str] = (),
        preset: str | None = None,
    ) -> "Job":
        """Validate a config. A plain top-level value of the user's own (`+note=...`) is only recorded."""
        if isinstance(config.get("experiment"), Mapping):
            raise UserError("A preset's file must begin with the line: # @package _global_")
        ours = {key: value for key, value in config.items() if _is_a_setting(key, value)}
        apart = {key: redact(value) if isinstance(value, str) else value for key, value in (swept or {}).items()}
        return cls(Settings.of(ours), config, apart, overrides, PLAIN if preset == AUTO else preset)

    def with_keys(self, keys: Mapping[str, Any]) -> "Job":
        """Its config gets them too, so that a rerun does not decide them anew."""
        config = dict(self.config)
        for key, value in keys.items():
            group, name = key.split(".")
            config[group] = {**config.get(group, {}), name: value}
        return replace(self, settings=self.settings.with_keys(keys), config=config) if keys else self

    @cached_property
    def typed_keys(self) -> set[str]:
        """Those that its overrides set."""
        return {line.partition("=")[0].lstrip("+") for line in self.overrides}

    @property
    def extras(self) -> dict[str, Any]:
        return {key: value for key, value in self.config.items() if not _is_a_setting(key, value)}

    @property
    def name(self) -> str:
        """`lr=0.1 l2_lambda=3`"""
        short = [key.rpartition(".")[2] for key in self.swept]
        keys = short if len(set(short)) == len(short) else list(self.swept)
        return " ".join(f"{key}={shown(value)}" for key, value in zip(keys, self.swept.values(), strict=True))

    def recipe(self) -> dict[str, Any]:
        """The settings that decide the result, as against where it is computed and stored."""
        return {key: value for key, value in self.settings.flat().items() if not key.startswith(_NO_PART_OF_THE_RESULT)}


def _is_a_setting(key: str, value: object) -> bool:
    return isinstance(value, Mapping) or any(item.name == key for item in fields(Settings))


Losses = Callable[[list[Job]], list[float]]  # trains jobs and returns their losses, lower being better


class Jobs:
    """One run, a grid or a search, with the settings that belong to all of it."""

    def __init__(
        self, listed: Sequence[Job], *, is_sweep: bool = False, search: Callable[[Losses], None] | None = None
    ) -> None:
        self.listed = list(listed)  # of a search, the corners of its space
        self.search = search
        shared = self.listed[0].settings
        self.tracking = shared.tracking
        self.cluster = shared.cluster
        self.budget = shared.search
        self.blend = shared.evaluate.blend
        self.time_limit = shared.train.time_limit
        self.is_sweep = is_sweep or len(self.listed) > 1 or bool(self.tracking.resume)
        self.is_one_run = False  # the jobs are a preset's way to one model, and no sweep that the user asked for
        self.has_networks_for_any_size = False  # as tuned lists them, where the user has named none
        self.why = ""  # tells the user what was chosen for them
        self.fallback: Callable[[UserError], Jobs] | None = None  # the jobs for a table that refuses these

        for key in (*_SHARED_GROUPS, *_SHARED_KEYS):
            value_of = attrgetter(key)
            if any(value_of(job.settings) != value_of(shared) for job in self.listed):
                name = f"Each {key} key" if key in _SHARED_GROUPS else key
                raise UserError(f"{name} belongs to a whole sweep. Give it one value.")

    def __len__(self) -> int:
        return self.budget.trials if self.search else len(self.listed)

    @property
    def preset(self) -> str | None:
        """The one that they all share."""
        first, *others = {job.preset for job in self.listed}
        return None if others else first

    def as_one_run(self) -> "Jobs":
        """Unless it is to be resumed, which takes a run for each job."""
        self.is_one_run = not self.tracking.resume
        return self

    def for_rows(self, rows: int) -> "Jobs":
        """These, or those of tuned's networks that suit the table."""
        if not self.has_networks_for_any_size or self.search:
            return self
        fewer = copy(self)
        fewer.listed = [job for job in self.listed if job.swept.get("model") not in gains_nothing(rows)] or self.listed
        return fewer

    def deal_to(self, train: Losses) -> None:
        """A grid trains in one round. A search proposes each round from the losses of those before."""
        if self.search:
            self.search(train)
        else:
            train(self.listed)
