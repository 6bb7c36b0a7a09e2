"""The train stage: sends the trials to the executor, and their outcomes to the leaderboard and the listeners."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from deltasweep.candidates.blend import blend_of
from deltasweep.candidates.leaderboard import Leaderboard
from deltasweep.candidates.trial import Trial
from deltasweep.executors.base import Executor
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.listener import TRAINING, Listener, announce, notify
from deltasweep.study.splitting import Splits
from deltasweep.support.wording import count
from deltasweep.training.fit import Curves
from deltasweep.training.packing import gpu_fault

# Which of these trials has an earlier study finished? They come back with their outcomes, and do not train again.
Recall = Callable[[Sequence[Trial]], list[Trial]]


class _OutOfTime(Exception):
    """Ends a search between two rounds."""


def train(
    splits: Splits, jobs: Jobs, executor: Executor, listeners: Sequence[Listener], recall: Recall | None = None
) -> Leaderboard:
    leaderboard = Leaderboard(splits.all(), jobs)
    deadline = time.time() + (jobs.time_limit or math.inf)

    def progress(trials: float) -> None:
        for listener in listeners:
            listener.progressed(trials)

    def show(curves: dict[Trial, Curves]) -> None:
        for listener in listeners:
            listener.curves_grew(curves)

    def train_round(round_jobs: list[Job]) -> list[float]:
        trials = [splits.trial_of(job) for job in round_jobs]
        new = {trial.key: trial for trial in trials if trial.key not in leaderboard}
        if len(new) < len(trials) and not jobs.search:
            equal = count(len(trials) - len(new), "job")
            notify(listeners, f"Left out {equal} with the same data and settings as another.")

        for trial in recall(list(new.values())) if recall else ():
            leaderboard.add(trial)
            del new[trial.key]
        progress(len(trials) - len(new))

        for block in executor.train(list(new.values()), progress, deadline, show):
            for listener in listeners:
                listener.trained(block)
            for trial in block:
                leaderboard.add(trial)
        if time.time() > deadline:
            notify(listeners, _out_of_time(jobs, leaderboard))
            raise _OutOfTime
        return [leaderboard[trial.key].loss for trial in trials]

    if any(job.settings.device == "auto" for job in jobs.listed) and (fault := gpu_fault()):
        notify(listeners, f"PyTorch cannot use this machine's GPU ({fault}), so device=auto is the CPU here.")
    announce(listeners, TRAINING)
    with suppress(_OutOfTime):
        jobs.deal_to(train_round)

    if jobs.blend:
        _add_blends(leaderboard, listeners)
    return leaderboard


def _add_blends(leaderboard: Leaderboard, listeners: Sequence[Listener]) -> None:
    announce(listeners, "Blending")
    for ranking in leaderboard.rankings():
        if blend := blend_of(ranking.trials):
            leaderboard.blends.append(blend)
            for listener in listeners:
                listener.blended(blend)
    if not leaderboard.blends:
        notify(listeners, "There is no blend: that takes two trained configurations, and two folds.")


def _out_of_time(jobs: Jobs, leaderboard: Leaderboard) -> str:
    begun = sum(len(ranking.trials) for ranking in leaderboard.rankings())
    how_many = f" {begun} of {len(jobs)} configurations had begun." if begun < len(jobs) else ""
    return f"Training stopped at train.time_limit={jobs.time_limit:g}, with the best weights so far.{how_many}"
