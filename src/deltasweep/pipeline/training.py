"""Sends jobs to where they train (here, a cluster or a Hydra launcher), and their outcomes to board and logbook."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from deltasweep.pipeline import Losses, Plan, terminal
from deltasweep.pipeline.logbook import Logbook
from deltasweep.study.board import Board, Entry
from deltasweep.study.cluster import ClusterTrainer
from deltasweep.study.job import Job
from deltasweep.study.trainer import Trainer
from deltasweep.wording import count


@contextmanager
def training(plan: Plan, board: Board, logbook: Logbook, cluster: Any) -> Iterator[Losses]:
    if not plan.search and (equal := len(plan.jobs) - len({board.key(job) for job in plan.jobs})):
        terminal.say(f"Left out {count(equal, 'job')} with the same data and settings as another.")
    with terminal.progress_bar(plan.jobs[0].settings.search.trials if plan.search else len(plan.jobs)) as bar:

        def progress(share: float) -> None:
            logbook.check()  # a store that has failed ends a long training at once
            bar(share)

        trainer = ClusterTrainer(board.cohorts, cluster, progress) if cluster else Trainer(board.cohorts, progress)
        results = plan.launch or trainer.train

        def train(jobs: list[Job]) -> list[float]:
            new = {board.key(job): job for job in jobs if board.key(job) not in board.entries}
            for entry in logbook.stored(new):
                board.add(entry)
                del new[entry.key]
            progress(len(jobs) - len(new))
            for block in results(list(new.values())):
                entries = [Entry(board.key(job), job, outcome) for job, outcome in block]
                logbook.add(entries)
                for entry in entries:
                    board.add(entry)
                progress(len(block) if plan.launch else 0)
            return [board.entries[board.key(job)].loss for job in jobs]

        yield train
