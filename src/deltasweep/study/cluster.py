"""Trains blocks on a Dask cluster. Workers return outcomes; only the driver writes to MLflow."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from deltasweep.errors import UserError, cause_of
from deltasweep.settings import Settings
from deltasweep.study.blocks import encode_rows, train_block
from deltasweep.study.cohort import Cohort, Cohorts
from deltasweep.study.job import Job, Outcome, Results
from deltasweep.study.trainer import Progress, stacks
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.packing import pack
from deltasweep.version import source_digest

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("cluster.address needs Dask. In deltasweep's folder, run: pip install '.[dask]'") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({cause_of(error)}). Check cluster.address.") from None


class ClusterTrainer:
    def __init__(self, cohorts: Cohorts, client: Any, progress: Progress) -> None:
        self._cohorts, self._client, self._progress = cohorts, client, progress
        self._shared: dict[object, Any] = {}

    def train(self, jobs: Sequence[Job]) -> Results:
        from distributed import KilledWorker, wait

        blocks = {}
        for cohort, stack in stacks(self._cohorts, jobs):
            settings = stack[0].settings
            shared = self._share(cohort, settings)
            for part in pack(len(stack), cohort.size(settings), settings, "cpu", self._threads()).blocks:
                work = partial(_work, source_digest(), [job.settings for job in stack[part]])
                blocks[self._client.submit(work, *shared, pure=False)] = stack[part]
        while blocks:
            try:
                finished = wait(list(blocks), _CONNECT_SECONDS, return_when="FIRST_COMPLETED").done
            except TimeoutError:
                self._threads()  # gives up if every worker is gone
                continue
            for future in finished:
                block = blocks.pop(future)
                try:
                    outcomes = future.result()
                except KilledWorker as error:  # the scheduler has tried this block on several workers
                    outcomes = [Outcome(failure=cause_of(error)) for _ in block]
                self._progress(len(block))
                yield list(zip(block, outcomes, strict=True))

    def _threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise UserError(
                f"The cluster has had no worker for {_WORKER_SECONDS} s. Start one with dask worker."
            ) from None
        return int(sum(self._client.nthreads().values()))

    def _share(self, cohort: Cohort, settings: Settings) -> tuple[Any, Any]:
        """Futures of the table and its encoding. As a task, unlike scattered data, the table outlives its worker."""
        if cohort not in self._shared:
            with warnings.catch_warnings(action="ignore"):  # that the task is large
                self._shared[cohort] = self._client.submit(partial(_table, cohort), pure=False)
        if (key := (cohort, settings.encode)) not in self._shared:
            encode = partial(encode_rows, settings=settings.encode)
            self._shared[key] = self._client.submit(encode, self._shared[cohort], pure=False)
        return self._shared[cohort], self._shared[key]


def _table(cohort: Cohort) -> Cohort:
    return cohort


def _work(digest: str, block: list[Settings], cohort: Cohort, rows: FoldArrays) -> list[Outcome]:
    if digest != source_digest():
        raise UserError("A worker runs another version of deltasweep. Install the same one everywhere.")
    torch.set_num_threads(1)  # a worker's own threads train blocks side by side
    return train_block(cohort, rows, block)
