"""Sends jobs to where they train (here, a cluster or a Hydra launcher), and their outcomes to board and logbook."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from deltasweep.pipeline import Losses, Plan, terminal
from deltasweep.pipeline.logbook import Logbook
from deltasweep.study.board import Board, Entry
from deltasweep.study.cluster import ClusterTrainer
from deltasweep.study.job import Job
from deltasweep.study.trainer import Trainer


@contextmanager
def training(plan: Plan, board: Board, logbook: Logbook) -> Iterator[Losses]:
    settings = plan.jobs[0].settings
    with ExitStack() as resources:
        bar = resources.enter_context(terminal.progress_bar(settings.search.trials if plan.search else len(plan.jobs)))

        def progress(share: float) -> None:
            logbook.check()  # a store that has failed ends a long training at once
            bar(share)

        if plan.launch:
            results = plan.launch
        elif settings.cluster.address:
            cluster = ClusterTrainer(board.cohorts, settings.cluster.address, progress)
            results = resources.enter_context(closing(cluster)).train
        else:
            results = Trainer(board.cohorts, progress).train

        def train(jobs: list[Job]) -> list[float]:
            keys = {job: board.key(job) for job in jobs}
            new = {key: job for job, key in keys.items() if key not in board.entries}
            for entry in logbook.stored(new):
                board.add(entry)
                del new[entry.key]
            progress(len(jobs) - len(new))
            for block in results(list(new.values())):
                entries = [Entry(keys[job], job, outcome) for job, outcome in block]
                logbook.add(entries)
                for entry in entries:
                    board.add(entry)
                progress(len(block) if plan.launch else 0)
            return [board.entries[keys[job]].loss for job in jobs]

        yield train
