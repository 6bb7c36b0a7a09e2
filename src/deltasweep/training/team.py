"""Threads that share the folds of one stack.

They meet once in an epoch, where PyTorch's own threads would meet in every operation.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import torch

from deltasweep.training.packing import threads_within

Part = TypeVar("Part")


class Team(ThreadPoolExecutor):
    def __init__(self, size: int) -> None:
        super().__init__(size, initializer=partial(torch.set_flush_denormal, True))
        self.size = size

    def run(self, work: Callable[[Part], None], parts: Sequence[Part]) -> None:
        """Returns when every part is done. The calling thread takes the first, so a single part starts no thread."""
        others = [self.submit(_on_one_core, work, part) for part in parts[1:]]
        work(parts[0])
        for other in others:
            other.result()


def _on_one_core(work: Callable[[Part], None], part: Part) -> None:
    with threads_within(1):
        work(part)
