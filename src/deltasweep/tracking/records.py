"""The plain values that pass to and from the store's process."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from deltasweep.portable.model import Model

KIND = "deltasweep.kind"  # run, sweep, configuration or evaluation
KEY = "deltasweep.key"  # a configuration's fingerprint: its data, settings and code
SEARCH = "deltasweep.search"  # the fingerprint of a search's space; "none" for a grid
FROM_FRAME = "deltasweep.from_frame"  # the table was a DataFrame, so no data.path leads to it
COHORT = "deltasweep.cohort"  # which of a sweep's splits a child was trained on
BLEND = "deltasweep.blend"  # the child is a blend of its siblings
TRAINING_ROWS = "training_rows.npy"  # fingerprints, with the top run; of several splits, training_rows/COHORT.npy
CONFIG, RESULT, CURVES, OUT_OF_FOLD = "config.yaml", "result.json", "curves.csv", "out_of_fold.npy"
LONGEST_VALUE = 6000  # MLflow's limit for params and tags; config.yaml has the whole value


@dataclass
class Record:
    """What is added to a run."""

    name: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, dict[int, float]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    started: int | None = None  # when the work on a new run began, in milliseconds since 1970
    # These three describe the model among the files.
    model_name: str | None = None
    input_example: list[dict[str, Any]] = field(default_factory=list)  # rows of JSON values
    output_types: dict[str, str] = field(default_factory=dict)  # by column: double, long, boolean or string

    @property
    def status(self) -> str:
        return "FAILED" if "failure" in self.tags else "FINISHED"


class Outline(NamedTuple):
    """What a sweep is going to train, which decides whether it can take up an earlier one."""

    values: dict[str, set[str]]  # that each param or tag takes among the jobs
    keys: set[str] | None  # of all jobs; a search cannot know them
    cohorts: int


class Begun(NamedTuple):
    """A run, once it exists."""

    experiment_id: str
    run_id: str
    stored: frozenset[str] = frozenset()  # the keys of the children that a resumed sweep already has
    notice: str | None = None


class StoredChild(NamedTuple):
    files: dict[str, bytes]
    model: "Model | None"


@dataclass(frozen=True)
class StoredModel:
    """A model and, where the run that trained it is known, what that run says of it."""

    uri: str
    model: "Model"
    training_rows: bytes | None = None
    metrics: dict[str, float] = field(default_factory=dict)


class StoredConfigs(NamedTuple):
    """What it takes to train a run or a sweep again."""

    texts: list[str]  # each configuration's config.yaml
    is_sweep: bool
    data_hashes: set[str]
    from_frame: bool


class RunSummary(NamedTuple):
    date: str  # ISO 8601, in local time
    kind: str
    status: str
    table: str
    metric: str
    score: float | None
    run_id: str


DataSummary = dict[str, Any]  # as in data.json


def now() -> int:
    """As `Record.started` counts time."""
    return int(time.time() * 1000)
