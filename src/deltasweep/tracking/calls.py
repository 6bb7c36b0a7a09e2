"""The plain values that pass to and from the store's process, and the names of our tags and files."""

import io
import json
import time
from ast import literal_eval
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.settings import TrackingSettings
from deltasweep.support.wording import count, joined
from deltasweep.tracking.location import Location

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from deltasweep.portable.model import Model

KIND = "deltasweep.kind"  # run, sweep, configuration, evaluation or drift
KEY = "deltasweep.key"  # a configuration's fingerprint: its data, settings and code
SEARCH = "deltasweep.search"  # the fingerprint of a search's space; "none" for a grid
NOTES = "deltasweep.notes"  # the fingerprint of a sweep's keys that are the user's own, such as +note
FROM_FRAME = "deltasweep.from_frame"  # the table was a DataFrame, so no data.path leads to it
COHORT = "deltasweep.cohort"  # which of a sweep's splits a child was trained on
BLEND = "deltasweep.blend"  # the child is a blend of its siblings
HOME = "deltasweep.home"  # an experiment's tag: the folder that held the SQLite file when it was last used
REGISTRY = "deltasweep.registry"  # a model's tag: where it was registered, if that is another store
VIEW = "mlflow.sharedViewState."  # with a sweep's id, an experiment's tag: the view that compares its children
PRESET = "preset"
RANKED_BY = "deltasweep.ranked_by"  # the logged name of evaluate.metric, which may name a file of the user's
CHANGED = "deltasweep.changed"  # the keys that were set to other values than the defaults, or than the preset's
DESCRIPTION = "mlflow.note.content"  # in Markdown
REPORT, PREDICTIONS = "report.html", "predictions.csv"
METRICS = "metrics.json"  # all of a run's, of which only the main ones are logged
TRAINING_ROWS = "training_rows.npy"  # their fingerprints, in a model's folder
CONFIGS = "configs"  # a folder, in a run of several networks: the config of each
CONFIG, RESULT, CURVES, OUT_OF_FOLD = "config.yaml", "result.json", "curves.csv", "out_of_fold.npy"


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
    status: str = "FINISHED"  # of a child; RUNNING while it trains
    replaces_metrics: bool = False  # those that the run has are from while it trained, or of an earlier winner
    # These four describe the model among the files.
    model_name: str | None = None
    model_description: str = ""  # its first paragraph is plain text
    input_example: list[dict[str, Any]] = field(default_factory=list)  # rows of JSON values
    output_types: dict[str, str] = field(default_factory=dict)  # by column: double, long, boolean or string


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
    obstacle: Finding | None = None  # why the sweep to resume was not
    elsewhere: frozenset[str] = frozenset()  # the keys that other sweeps and runs of the experiment have finished


class StoredChild(NamedTuple):
    run_id: str
    files: dict[str, bytes]
    model: "Model | None"


class RunFacts(NamedTuple):
    """Of the run that trained a model. For a sweep, they are its winner's."""

    params: dict[str, str]
    tags: dict[str, str]


@dataclass(frozen=True)
class StoredModel:
    """A model and, where the run that trained it is known, what that run says of it."""

    uri: str
    model: "Model"
    training_rows: "NDArray[np.uint64] | None" = None  # their fingerprints
    metrics: dict[str, float] = field(default_factory=dict)
    run_id: str | None = None
    date: str | None = None  # of its training, as 2024-01-31
    facts: RunFacts = RunFacts({}, {})
    experiment_id: str | None = None


class Latest(NamedTuple):
    """A model that a command may take when none is named."""

    uri: str
    model: "Model"
    run_id: str  # a sweep's winners share it
    passed: bool  # its gate, if it had one


class PastRun(NamedTuple):
    """One side of a comparison."""

    name: str  # as it was asked for
    stored: StoredModel | None  # a failed run has no model
    facts: RunFacts
    files: dict[str, bytes]  # PREDICTIONS and OUT_OF_FOLD, where it has them
    won: bool = True  # if not, PREDICTIONS holds those of its sweep's winner
    cohort: str = ""


class Holder(NamedTuple):
    """The registered version that has an alias."""

    uri: str
    stored: StoredModel | None = None  # if it was asked for, and could be loaded
    fault: str = ""  # why it could not


class StoredConfigs(NamedTuple):
    """What it takes to train a run or a sweep again."""

    texts: list[str]  # each configuration's config.yaml
    is_sweep: bool
    tags: dict[str, set[str]]  # the values that each takes among the configurations
    from_frame: bool
    preset: str | None  # None for a sweep or a configuration, unless it is plain
    experiment: str | None  # of the run; None where MLflow's own state names one, which then comes first


class RunSummary(NamedTuple):
    date: str  # ISO 8601, in local time
    kind: str
    status: str
    table: str
    metric: str
    score: float | None
    run_id: str
    winner: str | None  # its name within a sweep
    settings: dict[str, Any]  # the winner's that are not the defaults, and the user's own keys


class Deletion(NamedTuple):
    runs: list[RunSummary]
    configurations: int  # of the sweeps among them
    models: int
    deleted: bool
    left: list[str]  # what a server still keeps

    def describe(self, confirm: str) -> str:
        parts = {"run": len(self.runs), "configuration": self.configurations, "logged model": self.models}
        what = joined([count(number, noun) for noun, number in parts.items() if number] + ["their files"])
        if not self.deleted:
            return f"Nothing is deleted yet. To remove {what} for good, add {confirm}."
        left = f" The server keeps {', and '.join(self.left)}, until its owner runs mlflow gc." if self.left else ""
        return f"Deleted {what}.{left}"


DataSummary = dict[str, Any]  # as in data.json


def value_of(param: str) -> Any:
    """A param is a value as Python prints it."""
    try:
        return json.loads(json.dumps(literal_eval(param), allow_nan=False))
    except (ValueError, SyntaxError, TypeError):
        return param


def npy(array: "NDArray[Any]") -> bytes:
    import numpy as np

    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def training_rows_in(folder: Path) -> "NDArray[np.uint64] | None":
    """The folder of an earlier release has none, nor has one from which they were deleted."""
    import numpy as np

    try:
        return np.asarray(np.load(folder / TRAINING_ROWS))
    except FileNotFoundError:
        return None
    except (ValueError, EOFError):
        raise UserError(f"The model's {TRAINING_ROWS} is damaged. Restore it from a copy, or delete it.") from None


def only_winner(uris: Sequence[str], passed: bool) -> str:
    """The model to take when none is named. Where that would be a guess, the user must name it."""
    if not passed:
        raise UserError(f"The latest model did not meet its gate. Name another, or take it with model={uris[0]}")
    if len(uris) > 1:
        choices = " or ".join(f"model={uri}" for uri in uris[:5])
        raise UserError(f"The latest sweep has a winner for each of its tables or splits. Choose one: {choices}")
    return uris[0]


def now() -> int:
    """As `Record.started` counts time."""
    return int(time.time() * 1000)


class Call(NamedTuple):
    location: Location
    settings: TrackingSettings
    method: str  # such as "Writer.begin"
    arguments: tuple[object, ...]
    named: dict[str, object]
