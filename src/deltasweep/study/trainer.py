"""The train stage: fuses jobs into stacks, cuts those into blocks, and trains the blocks side by side."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from threading import Event

import torch

from deltasweep.study.blocks import encode_rows, train_block
from deltasweep.study.cohort import Cohort, Cohorts
from deltasweep.study.job import Job, Outcome, Results
from deltasweep.training.packing import choose_device, cores, pack, threads_within

Progress = Callable[[float], object]  # told of each further share of a job that is done


def stacks(cohorts: Cohorts, jobs: Iterable[Job]) -> list[tuple[Cohort, list[Job]]]:
    """Jobs that differ only in learning rate, lambda and scoring share a stack. Equal encodings are adjacent."""
    found: dict[object, dict[object, list[Job]]] = {}
    for job in jobs:
        settings = job.settings
        shape = (settings.model, replace(settings.train, lr=1, l2_lambda=0), settings.seed, settings.device)
        found.setdefault((cohorts[job], settings.encode), {}).setdefault(shape, []).append(job)
    return [(cohorts[stack[0]], stack) for shapes in found.values() for stack in shapes.values()]


class Trainer:
    """Trains on this machine."""

    def __init__(self, cohorts: Cohorts, progress: Progress = lambda share: None) -> None:
        self._cohorts, self._progress = cohorts, progress
        self._rows = lru_cache(maxsize=2)(encode_rows)

    def train(self, jobs: Sequence[Job]) -> Results:
        for cohort, stack in stacks(self._cohorts, jobs):
            yield from self._train_stack(cohort, stack)

    def _train_stack(self, cohort: Cohort, stack: list[Job]) -> Results:
        settings = stack[0].settings
        rows = self._rows(cohort, settings.encode)
        packing = pack(len(stack), cohort.size(settings), settings, choose_device(settings.device), cores(settings))
        stop = Event()

        def work(block: list[Job]) -> list[tuple[Job, Outcome]]:
            left = epochs = settings.train.epochs_on(len(rows.labels))

            def on_epoch() -> None:
                nonlocal left
                if stop.is_set():
                    raise InterruptedError
                left -= 1
                self._progress(len(block) / epochs)

            torch.set_flush_denormal(True)  # for this thread; decayed weights would slow some processors down
            outcomes = train_block(cohort, rows, [job.settings for job in block], on_epoch)
            self._progress(len(block) * left / epochs)
            return list(zip(block, outcomes, strict=True))

        pool = ThreadPoolExecutor(packing.side_by_side)
        try:
            with threads_within(packing.threads_within):
                # A few blocks ahead of the reader, so that finished models do not pile up in memory.
                ahead = 2 * packing.side_by_side
                running = [pool.submit(work, stack[block]) for block in packing.blocks[:ahead]]
                for block in packing.blocks[ahead:]:
                    yield running.pop(0).result()
                    running.append(pool.submit(work, stack[block]))
                while running:
                    yield running.pop(0).result()
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
