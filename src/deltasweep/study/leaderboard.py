"""The leaderboard: every trial, ranked among those on the same table and split."""

from collections.abc import Sequence

import pandas as pd

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.jobs import Jobs
from deltasweep.settings import METRICS
from deltasweep.trials import Trial


class Leaderboard:
    """It keeps every trial's model and out-of-fold predictions, until they outgrow `memory_mb`."""

    def __init__(self, splits: Sequence[SplitDataset], jobs: Jobs) -> None:
        self.splits = list(splits)
        self.jobs = jobs
        self._trials: dict[str, Trial] = {}
        self._bytes = 0

    def __contains__(self, key: str) -> bool:
        return key in self._trials

    def __getitem__(self, key: str) -> Trial:
        return self._trials[key]

    def add(self, trial: Trial) -> None:
        self._trials[trial.key] = trial
        self._bytes += _bytes_of(trial)
        if self._bytes > trial.settings.memory_mb * 2**20:
            self._forget_the_beaten()

    def ranked(self, data: SplitDataset) -> list[Trial]:
        return sorted((trial for trial in self._trials.values() if trial.data is data), key=_order)

    def rankings(self) -> list[list[Trial]]:
        """One for each table and split, with its winner first."""
        return [self.ranked(data) for data in self.splits]

    def table(self) -> pd.DataFrame:
        """One row for each trial, under its key. `cohort` numbers the tables and splits, where there are several."""
        rows = {}
        for number, ranked in enumerate(self.rankings(), 1):
            cohort = {"cohort": number} if len(self.splits) > 1 else {}
            for rank, trial in enumerate(ranked, 1):
                outcome = trial.outcome
                rows[trial.key] = {
                    **cohort,
                    "rank": None if outcome.failure else rank,
                    **trial.job.swept,
                    **_scores(outcome.metrics),
                    "epoch": outcome.metrics.get("epoch"),
                    "failure": outcome.failure,
                }
        return pd.DataFrame.from_dict(rows, orient="index").astype({"rank": "Int64", "epoch": "Int64"})

    def _forget_the_beaten(self) -> None:
        for _, *beaten in filter(None, self.rankings()):
            for trial in beaten:
                trial.outcome.model = trial.outcome.out_of_fold = None
        self._bytes = 0


def _order(trial: Trial) -> tuple[bool, float, float, str]:
    """Ties go to the lower log loss, and never to the earlier job."""
    return bool(trial.outcome.failure), trial.loss, trial.outcome.metrics.get("cv_log_loss", 0), trial.key


def _scores(metrics: dict[str, float]) -> dict[str, float]:
    """The cross-validated ones first."""
    names = [name for name in metrics if name.removesuffix("_std").partition("_")[2] in METRICS]
    return {name: metrics[name] for name in sorted(names, key=lambda name: not name.startswith("cv_"))}


def _bytes_of(trial: Trial) -> int:
    model, out_of_fold = trial.outcome.model, trial.outcome.out_of_fold
    weights = sum(W.nbytes for W, _ in model.networks.layers) if model else 0
    return weights + (0 if out_of_fold is None else out_of_fold.nbytes)
