"""The train stage: sends the trials to the executor, and their outcomes to the leaderboard and the listeners."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.blend import blend_of
from deltasweep.candidates.leaderboard import Leaderboard
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.checks import sentence
from deltasweep.executors.base import Executor, Work
from deltasweep.executors.threads import finished
from deltasweep.findings import Finding, note, warning
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.listener import TRAINING, Listener, announce
from deltasweep.study.splitting import Splits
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

    def notice(finding: Finding) -> None:
        leaderboard.findings.append(finding)
        for listener in listeners:
            listener.notice(sentence(finding))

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
            notice(note("equal_jobs", jobs=len(trials) - len(new)))

        for trial in recall(list(new.values())) if recall else ():
            leaderboard.add(trial)
            del new[trial.key]
        progress(len(trials) - len(new))

        baselines = _sure_to_be_needed(leaderboard, trials)
        for block in executor.train(Work(list(new.values()), baselines, deadline, progress, show)):
            for listener in listeners:
                listener.trained(block)
            for trial in block:
                leaderboard.add(trial)
        if time.time() > deadline:
            begun = sum(len(ranking.trials) for ranking in leaderboard.rankings())
            notice(warning("time_limit", seconds=jobs.time_limit, begun=begun, jobs=len(jobs)))
            raise _OutOfTime
        return [leaderboard[trial.key].loss for trial in trials]

    if any(job.settings.device == "auto" for job in jobs.listed) and (fault := gpu_fault()):
        notice(warning("gpu_unusable", cause=fault))
    announce(listeners, TRAINING)
    with suppress(_OutOfTime):
        jobs.deal_to(train_round)

    if jobs.blend:
        _add_blends(leaderboard, listeners)
        if not leaderboard.blends:
            notice(note("no_blend"))
    return leaderboard


def _sure_to_be_needed(leaderboard: Leaderboard, trials: Sequence[Trial]) -> list[BaselineFits]:
    """The baselines that take long, where it does not matter to them which trial wins."""
    choices: dict[SplitDataset, dict[Hashable, Settings]] = defaultdict(dict)
    for trial in trials:
        choices[trial.data][BaselineFits.key(trial.data, trial.settings)] = trial.settings
    settled = {data: each for data, by_key in choices.items() if len(by_key) == 1 for each in by_key.values()}
    return [leaderboard.baselines(data, each) for data, each in settled.items() if each.evaluate.baselines]


def _add_blends(leaderboard: Leaderboard, listeners: Sequence[Listener]) -> None:
    announce(listeners, "Blending")
    for ranking in leaderboard.rankings():
        baselines = {}
        if leaderboard.blends_baselines and ranking.trials and (best := ranking.trials[0]).can_win:
            baselines = finished(leaderboard.baselines(best.data, best.settings)).fitted
        # A model has one set of columns, so only those with the best one's formulas can join.
        if blend := blend_of([trial for trial in ranking.trials if trial.data is ranking.trials[0].data], baselines):
            leaderboard.blends.append(blend)
            for listener in listeners:
                listener.blended(blend)
