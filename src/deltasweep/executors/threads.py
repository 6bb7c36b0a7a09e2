"""Trains on this machine: the cores take blocks from one queue."""

import math
import sys
import time
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event, Lock

import torch

from deltasweep.candidates.blocks import Block, queue_of, train_block
from deltasweep.candidates.encoding import Encoded, encode
from deltasweep.candidates.trial import Trial
from deltasweep.executors.base import Executor, Finished, OnTrials, Show, show_nothing
from deltasweep.settings import limits
from deltasweep.training.fit import Curves
from deltasweep.training.packing import choose_device, cores, pack, threads_within


class ThreadExecutor(Executor):
    def train(
        self, trials: Sequence[Trial], progress: OnTrials, deadline: float = math.inf, show: Show = show_nothing
    ) -> Finished:
        if not trials:
            return
        settings = trials[0].settings
        queue = deque(queue_of(trials, cores(settings)))
        largest = max((block.size for block in queue), key=lambda size: size.bytes)
        workers = min(cores(settings), _room_for(queue))
        packing = pack(len(trials), largest, settings, choose_device(settings.device), workers)
        encodings, aborted = _Encodings(queue), Event()

        def work(block: Block) -> list[Trial]:
            done = 0.0

            def on_progress(share_done: float) -> None:
                nonlocal done
                if aborted.is_set():
                    raise InterruptedError
                progress(len(block.trials) * (share_done - done))
                done = share_done

            def on_curves(by_place: dict[int, Curves]) -> None:
                show(block.by_trial(by_place))

            torch.set_flush_denormal(True)  # for this thread; decayed weights would slow some processors down
            configurations = [trial.settings for trial in block.trials]
            with threads_within(packing.threads_within):
                data, encoded = block.trials[0].data, encodings.take(block)
                threads = packing.threads_across
                outcomes = train_block(data, encoded, configurations, deadline, on_progress, threads, on_curves)
            on_progress(1)
            return list(map(Trial.ending_in, block.trials, outcomes))

        pool = ThreadPoolExecutor(packing.side_by_side)
        running: set[Future[list[Trial]]] = set()

        def start_more() -> None:
            while queue and len(running) < packing.side_by_side:
                running.add(pool.submit(work, queue.popleft()))

        try:
            start_more()
            while running:
                finished = wait(running, return_when=FIRST_COMPLETED).done
                running -= finished
                if time.time() < deadline:
                    start_more()  # before the reader gets the finished ones, so that no core waits for it
                yield from (future.result() for future in finished)
        finally:
            aborted.set()
            pool.shutdown(wait=False)


def _room_for(blocks: Sequence[Block]) -> int:
    """How many blocks may train at once, where each may bring encoded rows of its own."""
    if len({block.encoding for block in blocks}) == 1:
        return sys.maxsize
    return limits.CONFIGURATION_BYTES // max(block.size.peak for block in blocks)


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
