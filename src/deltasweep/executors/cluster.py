"""Trains blocks on a Dask cluster. Workers return outcomes; only the command writes to MLflow."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.errors import UserError, cause_of
from deltasweep.executors.base import Blocks, Executor, Progress
from deltasweep.executors.blocks import encode_rows, train_block
from deltasweep.executors.stacks import stacks
from deltasweep.settings import Settings
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.packing import pack
from deltasweep.trials import Outcome, Trial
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

    def close(self) -> None:
        self._client.close()

    def train(self, trials: Sequence[Trial], progress: Progress) -> Blocks:
        from distributed import KilledWorker

        blocks = {}
        for stack in stacks(trials):
            settings, data = stack[0].settings, stack[0].data
            shared = self._share(data, settings)
            for part in pack(len(stack), data.size(settings), settings, "cpu", self._threads()).blocks:
                work = partial(_work, source_digest(), [trial.settings for trial in stack[part]])
                blocks[self._client.submit(work, *shared, pure=False)] = stack[part]
        while blocks:
            for future in self._finished(list(blocks)):
                block = blocks.pop(future)
                try:
                    outcomes = future.result()
                except KilledWorker as error:  # the scheduler has tried this block on several workers
                    outcomes = [Outcome(failure=cause_of(error)) for _ in block]
                progress(len(block))
                yield list(map(Trial.ending_in, block, outcomes))

    def _finished(self, futures: list[Any]) -> list[Any]:
        from distributed import wait

        try:
            with self._client.as_current():
                return list(wait(futures, _CONNECT_SECONDS, return_when="FIRST_COMPLETED").done)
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

    def _share(self, data: SplitDataset, settings: Settings) -> tuple[Any, Any]:
        """Futures of the table and its encoding. As a task, unlike scattered data, the table outlives its worker."""
        if data not in self._shared:
            with warnings.catch_warnings(action="ignore"):  # that the task is large
                self._shared[data] = self._client.submit(partial(_table, data), pure=False)
        encoding = (data, settings.encode)
        if encoding not in self._shared:
            encode = partial(encode_rows, settings=settings.encode)
            self._shared[encoding] = self._client.submit(encode, self._shared[data], pure=False)
        return self._shared[data], self._shared[encoding]


def _table(data: SplitDataset) -> SplitDataset:
    return data


def _work(digest: str, block: list[Settings], data: SplitDataset, rows: FoldArrays) -> list[Outcome]:
    if digest != source_digest():
        raise UserError("A worker runs another version of deltasweep. Install the same one everywhere.")
    torch.set_num_threads(1)  # a worker's own threads train blocks side by side
    return train_block(data, rows, block)
