"""Trains on this machine: the cores take blocks from one queue, and the baselines' folds from another."""

import math
import sys
import time
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event, Lock
from typing import Any, NamedTuple

import torch

from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.blocks import Block, queue_of, train_block
from deltasweep.candidates.encoding import Encoded, encode
from deltasweep.candidates.trial import Trial
from deltasweep.executors.base import Executor, Finished, Work
from deltasweep.settings import limits
from deltasweep.training.fit import Curves
from deltasweep.training.packing import Packing, choose_device, cores, pack, threads_within


class _Use(NamedTuple):
    cores: int
    bytes: int
    is_block: bool


class ThreadExecutor(Executor):
    def train(self, work: Work) -> Finished:
        """Small networks compete for Python's lock, and trees do not. So each gets half the cores while both last."""
        trials, deadline = work.trials, work.deadline
        baselines = [fits for fits in work.baselines if fits.waiting]
        folds = deque((fits, fold) for fits in baselines for fold in fits.waiting)
        if not trials and not folds:
            return
        settings = trials[0].settings if trials else baselines[0].settings
        queue = deque(queue_of(trials, cores(settings)))
        largest = max((block.size for block in queue), key=lambda size: size.bytes, default=None)
        workers, device = min(cores(settings), _room_for(queue, baselines)), choose_device(settings.device)
        encodings, aborted = _Encodings(queue), Event()

        def train_one(block: Block, packing: Packing) -> list[Trial]:
            done = 0.0

            def on_progress(share_done: float) -> None:
                nonlocal done
                if aborted.is_set():
                    raise InterruptedError
                work.progress(len(block.trials) * (share_done - done))
                done = share_done

            def on_curves(by_place: dict[int, Curves]) -> None:
                work.show(block.by_trial(by_place))

            torch.set_flush_denormal(True)  # for this thread; decayed weights would slow some processors down
            configurations = [trial.settings for trial in block.trials]
            with threads_within(packing.threads_within):
                data, encoded = block.trials[0].data, encodings.take(block)
                threads = packing.threads_across
                outcomes = train_block(data, encoded, configurations, deadline, on_progress, threads, on_curves)
            on_progress(1)
            return list(map(Trial.ending_in, block.trials, outcomes))

        pool = ThreadPoolExecutor(workers)
        running: dict[Future[Any], _Use] = {}

        def start_a_fold(most: int) -> bool:
            begun, used = sum(not use.is_block for use in running.values()), sum(use.bytes for use in running.values())
            if not folds or begun >= most or (begun and used + folds[0][0].bytes > settings.memory_mb * 2**20):
                return False
            its_deadline = time.time() + (deadline - time.time()) / math.ceil(len(folds) / most)  # an equal share
            fits, fold = folds.popleft()
            fits.waiting.remove(fold)
            running[pool.submit(fits.fit, fold, aborted.is_set, its_deadline)] = _Use(1, fits.bytes, is_block=False)
            return True

        def start_a_block() -> bool:
            if not (queue and largest):
                return False
            blocks = sum(use.is_block for use in running.values())
            packing = pack(len(trials), largest, settings, device, workers - (len(running) - blocks))
            if blocks >= packing.side_by_side:
                return False
            block, threads = queue.popleft(), packing.threads_within * packing.threads_across
            running[pool.submit(train_one, block, packing)] = _Use(threads, block.size.bytes * len(block.trials), True)
            return True

        def start_more() -> None:
            while sum(use.cores for use in running.values()) < workers:
                if not (start_a_fold(workers // 2) or start_a_block() or start_a_fold(workers)):
                    return

        try:
            start_more()
            while running:
                done = wait(running, return_when=FIRST_COMPLETED).done
                for future in done:
                    del running[future]
                if time.time() > deadline:
                    queue.clear()
                start_more()  # before the reader gets the finished ones, so that no core waits for it
                yield from filter(None, (future.result() for future in done))
        finally:
            aborted.set()
            pool.shutdown(wait=False)


def finished(baselines: BaselineFits) -> BaselineFits:
    """With any folds that are still waiting fitted here and now."""
    list(ThreadExecutor().train(Work([], [baselines])))
    return baselines


def _room_for(blocks: Sequence[Block], baselines: Sequence[BaselineFits]) -> int:
    """How many blocks and folds may train at once, where each may bring encoded rows of its own."""
    if len({block.encoding for block in blocks}) == 1 and not baselines:
        return sys.maxsize
    peaks = [block.size.peak for block in blocks] + [fits.bytes for fits in baselines]
    return max(1, limits.CONFIGURATION_BYTES // max(peaks))


class _Encodings:
    """Encodes when the first block asks, and lets go when the last one has."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._waiting = Counter(block.encoding for block in blocks)
        self._locks = {encoding: Lock() for encoding in self._waiting}
        self._made: dict[Hashable, Encoded] = {}

    def take(self, block: Block) -> Encoded:
        key, trial = block.encoding, block.trials[0]
        with self._locks[key]:
            encoded = self._made.pop(key, None) or encode(trial.data, trial.settings)
            self._waiting[key] -= 1
            if self._waiting[key]:
                self._made[key] = encoded
            return encoded
