"""Trains on this machine: cuts each stack into blocks, and trains the blocks side by side."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Event

import torch

from deltasweep.executors.base import Blocks, Executor, Progress
from deltasweep.executors.blocks import encode_rows, train_block
from deltasweep.executors.stacks import stacks
from deltasweep.training.packing import choose_device, cores, pack, threads_within
from deltasweep.trials import Trial


class ThreadExecutor(Executor):
    def __init__(self) -> None:
        self._rows = lru_cache(maxsize=2)(encode_rows)

    def train(self, trials: Sequence[Trial], progress: Progress) -> Blocks:
        for stack in stacks(trials):
            yield from self._train_stack(stack, progress)

    def _train_stack(self, stack: list[Trial], progress: Progress) -> Blocks:
        settings, data = stack[0].settings, stack[0].data
        rows = self._rows(data, settings.encode)
        packing = pack(len(stack), data.size(settings), settings, choose_device(settings.device), cores(settings))
        stop = Event()

        def work(block: list[Trial]) -> list[Trial]:
            left = epochs = settings.train.epochs_on(len(rows.labels))

            def on_epoch() -> None:
                nonlocal left
                if stop.is_set():
                    raise InterruptedError
                left -= 1
                progress(len(block) / epochs)

            torch.set_flush_denormal(True)  # for this thread; decayed weights would slow some processors down
            outcomes = train_block(data, rows, [trial.settings for trial in block], on_epoch)
            progress(len(block) * left / epochs)
            return list(map(Trial.ending_in, block, outcomes))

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
