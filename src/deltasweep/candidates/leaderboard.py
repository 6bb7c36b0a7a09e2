"""The leaderboard: every candidate, ranked among those on the same table and split."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real

import pandas as pd

from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.blend import Blend
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.findings import Finding
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Jobs


@dataclass(frozen=True)
class Ranking:
    """The candidates on one table and split. Each list has the best first."""

    trials: list[Trial]
    blends: list[Blend]  # one, or none

    @property
    def candidates(self) -> list[Candidate]:
        return sorted([*self.trials, *self.blends], key=_order)

    @property
    def numeric_grid(self) -> dict[str, list[float]]:
        """The values that were tried, of each key that was varied over numbers."""
        return {key: values for key in varied(self.trials) if (values := numbers_of(self.trials, key))}


class Leaderboard:
    """It keeps every trial's model and out-of-fold predictions, until they outgrow `memory_mb`.

    A blend needs them all, whatever their size.
    """

    def __init__(self, splits: Sequence[SplitDataset], jobs: Jobs) -> None:
        self.cohorts = len({data.cohort for data in splits})
        self.jobs = jobs
        self._trials: dict[str, Trial] = {}
        self.blends: list[Blend] = []
        self.findings: list[Finding] = []  # about the training as a whole
        self.blends_baselines = jobs.blend and len(jobs) > 1 and jobs.listed[0].settings.evaluate.blend_baselines
        self._baselines: dict[Hashable, BaselineFits] = {}
        self._bytes = 0

    def __contains__(self, key: str) -> bool:
        return key in self._trials

    def __getitem__(self, key: str) -> Trial:
        return self._trials[key]

    def add(self, trial: Trial) -> None:
        self._trials[trial.key] = trial
        self._bytes += _bytes_of(trial)
        if self._bytes > trial.settings.memory_mb * 2**20 and not self.jobs.blend:
            self._forget_the_beaten()

    def baselines(self, data: SplitDataset, settings: Settings) -> BaselineFits:
        """Each is fitted only once, for the blend and for the verdict."""
        key = BaselineFits.key(data, settings)
        if key not in self._baselines:
            self._baselines[key] = BaselineFits(data, settings, to_deliver=self.blends_baselines)
        return self._baselines[key]

    def rankings(self) -> list[Ranking]:
        """One for each table and split."""
        return [
            Ranking(
                trials=sorted((trial for trial in self._trials.values() if trial.data.cohort == cohort), key=_order),
                blends=[blend for blend in self.blends if blend.data.cohort == cohort],
            )
            for cohort in range(1, self.cohorts + 1)
        ]

    def table(self) -> pd.DataFrame:
        """A row for each candidate, under its key. `cohort` numbers the tables and splits, if there are several."""
        rows = {}
        for number, ranking in enumerate(self.rankings(), 1):
            cohort = {"cohort": number} if self.cohorts > 1 else {}
            for rank, candidate in enumerate(ranking.candidates, 1):
                outcome = candidate.outcome
                rows[candidate.key] = {
                    **cohort,
                    "rank": rank if candidate.can_win else None,
                    "name": candidate.name,
                    **candidate.swept,
                    **_scores(candidate),
                    "epoch": outcome.metrics.get("epoch"),
                    "failure": outcome.failure,
                    **({"stopped": outcome.stopped} if self.jobs.budget.prune else {}),
                }
        return pd.DataFrame.from_dict(rows, orient="index").astype({"rank": "Int64", "epoch": "Int64"})

    def _forget_the_beaten(self) -> None:
        for ranking in self.rankings():
            for trial in ranking.trials[1:]:
                trial.outcome.model = trial.outcome.outputs = None
        self._bytes = 0


def varied(trials: Sequence[Trial]) -> list[str]:
    """The swept keys that take more than one value among these trials."""
    return [key for key in trials[0].swept if len({str(trial.swept[key]) for trial in trials}) > 1]


def numbers_of(trials: Sequence[Trial], key: str) -> list[float] | None:
    """The key's distinct values in order, if all are numbers."""
    values = [trial.swept[key] for trial in trials]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return sorted(set(values)) if numeric else None


def _order(candidate: Candidate) -> tuple[bool, bool, float, float, str]:
    """Ties go to the task's own loss, and never to the earlier job."""
    outcome = candidate.outcome
    own_loss = outcome.metrics.get(f"cv_{candidate.data.task.loss}", 0)
    return bool(outcome.failure), outcome.stopped, candidate.ranking_loss, own_loss, candidate.lead.tie_break


def _scores(candidate: Candidate) -> dict[str, float]:
    """The cross-validated ones first."""
    metrics, known = candidate.outcome.metrics, candidate.metrics
    names = [name for name in metrics if name.removesuffix("_std").removesuffix("_folds").partition("_")[2] in known]
    return {name: metrics[name] for name in sorted(names, key=lambda name: not name.startswith("cv_"))}


def _bytes_of(trial: Trial) -> int:
    model, outputs = trial.outcome.model, trial.outcome.outputs
    if not model or not outputs:
        return 0
    weights = sum(W.nbytes for networks in model.networks for W, _ in networks.layers)
    return weights + outputs.out_of_fold.nbytes + outputs.in_sample.nbytes
