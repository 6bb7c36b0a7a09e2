"""The leaderboard: every job's outcome, ranked within its cohort."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cache
from numbers import Real

import pandas as pd

from deltasweep.errors import UserError
from deltasweep.evaluation.metrics import loss
from deltasweep.settings import METRICS
from deltasweep.study.cohort import Cohort, Cohorts
from deltasweep.study.job import Job, Outcome
from deltasweep.version import source_digest


@dataclass(frozen=True, eq=False)
class Entry:
    key: str
    job: Job
    outcome: Outcome

    @property
    def loss(self) -> float:
        """`evaluate.metric` with lower being better; infinite for a job that failed."""
        metric = self.job.settings.evaluate.metric
        return loss(metric, self.outcome.metrics[metric]) if metric in self.outcome.metrics else math.inf

    def order(self) -> tuple[bool, float, float, str]:
        """Ties go to the lower log loss, and never to the earlier job."""
        return bool(self.outcome.failure), self.loss, self.outcome.metrics.get("cv_log_loss", 0), self.key


class Board:
    def __init__(self, cohorts: Cohorts, jobs: list[Job]) -> None:
        self.cohorts = cohorts
        self.entries: dict[str, Entry] = {}
        self._leaders: dict[Cohort, Entry] = {}
        self.key = cache(self._key)
        rivals = [cohorts[job] for job in jobs]
        for cohort in cohorts.all():
            if not cohort.split.folds and rivals.count(cohort) > 1 and jobs[0].settings.evaluate.metric[:3] == "cv_":
                raise UserError(
                    "A sweep's winner is chosen on the folds. Set split.folds to 2 or more, or rank on the "
                    "training rows with evaluate.metric=train_log_loss."
                )

    def _key(self, job: Job) -> str:
        """Equal for two jobs only if their data, settings and code are equal."""
        parts = [self.cohorts[job].dataset.digest, job.recipe(), job.extras, source_digest()]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]

    def add(self, entry: Entry) -> None:
        """Only each cohort's leader keeps its model in memory."""
        self.entries[entry.key] = entry
        cohort = self.cohorts[entry.job]
        leader, *beaten = sorted({entry, self._leaders.get(cohort, entry)}, key=Entry.order)
        self._leaders[cohort] = leader
        for other in beaten:
            other.outcome.model = other.outcome.out_of_fold = None

    def ranked(self, cohort: Cohort) -> list[Entry]:
        return sorted((entry for entry in self.entries.values() if self.cohorts[entry.job] is cohort), key=Entry.order)

    def table(self) -> pd.DataFrame:
        """One row for each job, under its key. `cohort` numbers the tables and splits, where there are several."""
        rows = {}
        cohorts = self.cohorts.all()
        for number, cohort in enumerate(cohorts, 1):
            for rank, entry in enumerate(self.ranked(cohort), 1):
                place = {"cohort": number} if len(cohorts) > 1 else {}
                metrics = entry.outcome.metrics
                shown = [name for name in metrics if name.removesuffix("_std").partition("_")[2] in METRICS]
                rows[entry.key] = {
                    **place,
                    "rank": None if entry.outcome.failure else rank,
                    **entry.job.swept,
                    **{name: metrics[name] for name in sorted(shown, key=lambda name: name[:3] != "cv_")},
                    "epoch": metrics.get("epoch"),
                    "failure": entry.outcome.failure,
                }
        return pd.DataFrame.from_dict(rows, orient="index").astype({"rank": "Int64", "epoch": "Int64"})


def varied(entries: list[Entry]) -> list[str]:
    """The swept keys that take more than one value among these entries."""
    return [key for key in entries[0].job.swept if len({str(entry.job.swept[key]) for entry in entries}) > 1]


def numbers_of(entries: list[Entry], key: str) -> list[float] | None:
    """The key's distinct values in order, if all are numbers."""
    values = [entry.job.swept[key] for entry in entries]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return sorted(set(values)) if numeric else None


def edge_hints(ranked: list[Entry]) -> list[str]:
    hints = []
    for key in (key for key in varied(ranked) if not key.endswith("seed")):
        values, best = numbers_of(ranked, key), ranked[0].job.swept[key]
        if values and len(values) > (1 if key.startswith("train.") else 2) and best in (values[0], values[-1]) and best:
            direction = "smaller" if best == values[0] else "larger"
            hints.append(f"The winner lies on the grid's edge, at {key}={best:g}. Try {direction} values too.")
    return hints
