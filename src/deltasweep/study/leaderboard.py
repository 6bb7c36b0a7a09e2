"""The leaderboard: every trial, ranked among those on the same table and split."""

from collections.abc import Sequence

import pandas as pd

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.evaluation.metrics import METRICS
from deltasweep.settings.jobs import Jobs


class Leaderboard:
    """It keeps every trial's model and out-of-fold predictions, until they outgrow `memory_mb`.

    A blend needs them all, whatever their size.
    """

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
        if self._bytes > trial.settings.memory_mb * 2**20 and not self.jobs.blend:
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
                    "rank": rank if trial.can_win else None,
                    "name": trial.name,
                    **trial.job.swept,
                    **_scores(outcome.metrics),
                    "epoch": outcome.metrics.get("epoch"),
                    "failure": outcome.failure,
                    **({"stopped": outcome.stopped} if self.jobs.budget.prune else {}),
                }
        return pd.DataFrame.from_dict(rows, orient="index").astype({"rank": "Int64", "epoch": "Int64"})

    def _forget_the_beaten(self) -> None:
        for _, *beaten in filter(None, self.rankings()):
            for trial in beaten:
                trial.outcome.model = trial.outcome.outputs = None
        self._bytes = 0


def _order(trial: Trial) -> tuple[bool, bool, float, float, str]:
    """Ties go to the task's own loss, and never to the earlier job."""
    own_loss = trial.outcome.metrics.get(f"cv_{trial.data.task.loss}", 0)
    return bool(trial.outcome.failure), trial.outcome.stopped, trial.loss, own_loss, trial.key


def _scores(metrics: dict[str, float]) -> dict[str, float]:
    """The cross-validated ones first."""
    names = [name for name in metrics if name.removesuffix("_std").partition("_")[2] in METRICS]
    return {name: metrics[name] for name in sorted(names, key=lambda name: not name.startswith("cv_"))}


def _bytes_of(trial: Trial) -> int:
    model, outputs = trial.outcome.model, trial.outcome.outputs
    if not model or not outputs:
        return 0
    weights = sum(W.nbytes for part in model.parts for W, _ in part.networks.layers)
    return weights + outputs.out_of_fold.nbytes + outputs.in_sample.nbytes
