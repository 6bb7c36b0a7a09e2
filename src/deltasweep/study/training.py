"""The train stage: sends the trials to the executor, and their outcomes to the leaderboard and the listeners."""

from collections.abc import Sequence

from deltasweep.executors.base import Executor
from deltasweep.jobs import Job, Jobs
from deltasweep.study.leaderboard import Leaderboard
from deltasweep.study.listener import TRAINING, Listener, announce, notify
from deltasweep.study.splitting import Splits
from deltasweep.wording import count


def train(splits: Splits, jobs: Jobs, executor: Executor, listeners: Sequence[Listener]) -> Leaderboard:
    leaderboard = Leaderboard(splits.all(), jobs)

    def progress(trials: float) -> None:
        for listener in listeners:
            listener.progressed(trials)

    def train_round(round_jobs: list[Job]) -> list[float]:
        trials = [splits.trial_of(job) for job in round_jobs]
        new = {trial.key: trial for trial in trials if trial.key not in leaderboard}
        if len(new) < len(trials) and not jobs.search:
            notify(
                listeners,
                f"Left out {count(len(trials) - len(new), 'job')} with the same data and settings as another.",
            )

        for listener in listeners:
            for trial in listener.recall(list(new.values())):
                leaderboard.add(trial)
                del new[trial.key]
        progress(len(trials) - len(new))

        for block in executor.train(list(new.values()), progress):
            for listener in listeners:
                listener.trained(block)
            for trial in block:
                leaderboard.add(trial)
        return [leaderboard[trial.key].loss for trial in trials]

    announce(listeners, TRAINING)
    jobs.deal_to(train_round)
    return leaderboard
