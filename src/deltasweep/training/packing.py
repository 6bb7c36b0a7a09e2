"""How work is laid onto a machine: which configurations share a block, then the device, the memory and the threads."""

import math
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from threading import Lock, local
from typing import NamedTuple, TypeVar

import torch

from deltasweep.errors import UserError, cause_of
from deltasweep.settings import Settings
from deltasweep.settings.rules import shared_values
from deltasweep.settings.size import Size

# Activations in one step of one block. Fewer leave the time to Python, and many more fall out of cache.
_VALUES_PER_STEP = 500_000
# Under this many, a step is too short for a second thread to gain anything.
_WORTH_A_THREAD = 60_000


class Packing(NamedTuple):
    blocks: list[slice]
    side_by_side: int  # blocks that train at once, each in a thread of its own
    threads_within: int  # PyTorch's threads inside each operation
    threads_across: int  # threads that share the folds of one block


def stack_key(settings: Settings) -> Hashable:
    """Equal for configurations that can share a stack, given the same arrays. Seeds may differ."""
    model = settings.model
    return shared_values(model), bool(model.frequency_scale), shared_values(settings.train), settings.device


def pack(configurations: int, size: Size, settings: Settings, device: str, workers: int) -> Packing:
    """Cut a stack into even blocks. A configuration's members stay together, as early stopping needs them."""
    if device == "cpu":
        workers = max(1, min(workers, configurations * size.step_values // _WORTH_A_THREAD))
        budget = settings.memory_mb * 2**20
        side_by_side = max(1, min(workers, configurations, budget // size.bytes))
        most = min(budget // side_by_side // size.bytes, _VALUES_PER_STEP // size.step_values)
    else:
        side_by_side, most = 1, torch.cuda.mem_get_info(device)[0] // 2 // size.bytes
    count = min(configurations, side_by_side * math.ceil(configurations / max(1, most) / side_by_side))
    edges = [configurations * n // count for n in range(count + 1)]
    blocks = [slice(*pair) for pair in pairwise(edges)]
    per_block = workers // side_by_side if device == "cpu" else 1
    if size.step_values > 2 * _VALUES_PER_STEP:
        return Packing(blocks, side_by_side, threads_within=per_block, threads_across=1)
    return Packing(blocks, side_by_side, threads_within=1, threads_across=per_block)


def choose_device(name: str) -> str:
    if name == "auto":
        return "cuda" if torch.cuda.is_available() and not gpu_fault() else "cpu"
    if name != "cpu" and int(name.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise UserError(f"PyTorch finds no device {name} on this machine. Use device=auto.")
    return name


def gpu_fault() -> str | None:
    """Why a GPU that PyTorch finds cannot be used, as when it is too old for this build."""
    try:
        if torch.cuda.is_available():
            torch.ones(1, device="cuda").add_(1).item()
    except Exception as error:
        return cause_of(error)
    return None


def cores(settings: Settings) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return settings.threads or usable or 1


@cache
def keep_freed_memory() -> None:
    """Lets each step reuse the last one's buffers, so that the derivation needs no `out=` arguments.

    glibc hands large freed blocks back to the system, and the next step pays a page fault for every 4 KB. Freeing
    one block raises that threshold to its size, up to 32 MB (see mallopt(3)). It is never written, so it costs nothing.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


class _ThreadCount:
    """PyTorch's thread count belongs to the calling thread, but the last one set is also what new threads start with.

    So calls that overlap all go back to the count that the first of them found.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._callers = 0
        self._found = 1
        self._within = local()

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        outer = getattr(self._within, "count", None)
        with self._lock:
            current = torch.get_num_threads()  # a thread's first call fixes its count, so it must come before ours
            if not self._callers:
                self._found = current
            self._callers += 1
            self._within.count = count
            torch.set_num_threads(count)
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                self._within.count = outer
                torch.set_num_threads(outer or self._found)


# On small tensors PyTorch's own threads gain nothing, and beside a busy process they cost a great deal.
threads_within = _ThreadCount()


Share = TypeVar("Share")


class Team(ThreadPoolExecutor):
    """The threads that share the folds of one block."""

    def __init__(self, size: int) -> None:
        super().__init__(size, initializer=partial(torch.set_flush_denormal, True))
        self.size = size

    def run(self, work: Callable[[Share], None], parts: Sequence[Share]) -> None:
        """Returns when every part is done. The calling thread takes the first, so a single part starts no thread."""
        others = [self.submit(_on_one_core, work, part) for part in parts[1:]]
        work(parts[0])
        for other in others:
            other.result()


def _on_one_core(work: Callable[[Share], None], part: Share) -> None:
    with threads_within(1):
        work(part)
