"""Trains blocks on a Dask cluster. Workers return outcomes; only the command writes to MLflow."""

import time
from contextlib import closing
from functools import partial
from typing import Any

import torch

from deltasweep.candidates.blocks import Block, queue_of, train_block
from deltasweep.candidates.encoding import Encoded, encode
from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.errors import UserError, cause_of
from deltasweep.executors.base import Executor, Finished, Work
from deltasweep.settings import Settings
from deltasweep.support.process import quiet
from deltasweep.training.fit import Curves
from deltasweep.version import source_digest

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


class DaskExecutor(Executor):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UserError("cluster.address needs Dask. In deltasweep's folder, run: pip install '.[dask]'") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = cause_of(error)
            raise UserError(f"No Dask scheduler answers at {address} ({cause}). Check cluster.address.") from None
        self._shared: dict[object, Any] = {}

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def train(self, work: Work) -> Finished:
        from distributed import KilledWorker, Queue

        blocks = queue_of(work.trials, self._threads(), "cpu")
        with closing(Queue(client=self._client)) as curves:
            running = {}
            for place, block in enumerate(blocks):
                configurations = [trial.settings for trial in block.trials]
                task = partial(_work, source_digest(), configurations, work.deadline, queue=curves.name, place=place)
                running[self._client.submit(task, *self._share(block), pure=False, priority=-place)] = block.trials
            while running:
                finished = self._finished(list(running))
                for place, by_place in curves.get(batch=True):
                    work.show(blocks[place].by_trial(dict(by_place)))
                for future in finished:
                    its_trials = running.pop(future)
                    try:
                        outcomes = future.result()
                    except KilledWorker as error:  # the scheduler has tried this block on several workers
                        outcomes = [Outcome(failure=cause_of(error)) for _ in its_trials]
                    work.progress(len(its_trials))
                    yield list(map(Trial.ending_in, its_trials, outcomes))

    def _finished(self, futures: list[Any]) -> list[Any]:
        from distributed import wait

        try:
            with self._client.as_current():
                return list(wait(futures, 1, return_when="FIRST_COMPLETED").done)
        except TimeoutError:
            self._threads()  # gives up if every worker is gone
            return []

    def _threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise UserError(
                f"The cluster has had no worker for {_WORKER_SECONDS} s. Start one with dask worker."
            ) from None
        return int(sum(self._client.nthreads().values()))

    def _share(self, block: Block) -> tuple[Any, Any]:
        """Futures of the table and its encoding. As a task, unlike scattered data, the table outlives its worker."""
        trial = block.trials[0]
        if trial.data not in self._shared:
            with quiet("Sending large graph"):
                self._shared[trial.data] = self._client.submit(partial(_table, trial.data), pure=False)
        table = self._shared[trial.data]
        if block.encoding not in self._shared:
            self._shared[block.encoding] = self._client.submit(
                partial(encode, settings=trial.settings), table, pure=False
            )
        return table, self._shared[block.encoding]


def _table(data: SplitDataset) -> SplitDataset:
    return data


def _work(
    digest: str, block: list[Settings], deadline: float, data: SplitDataset, encoded: Encoded, *, queue: str, place: int
) -> list[Outcome]:
    from distributed import Queue

    if digest != source_digest():
        raise UserError("A worker runs another version of deltasweep. Install the same one everywhere.")
    if time.time() > deadline and place > 0:
        return []
    torch.set_num_threads(1)  # a worker's own threads train blocks side by side

    def on_curves(by_place: dict[int, Curves]) -> None:
        with closing(Queue(queue)) as curves:
            curves.put((place, list(by_place.items())))

    return train_block(data, encoded, block, deadline, on_curves=on_curves)
