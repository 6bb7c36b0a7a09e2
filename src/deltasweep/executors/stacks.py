"""Which trials train together, and in which order."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from deltasweep.settings.size import Size
from deltasweep.training.packing import choose_device, pack, stack_key
from deltasweep.trials import Trial


@dataclass(frozen=True, eq=False)
class Block:
    trials: list[Trial]  # of one stack
    work: int
    size: Size  # of its largest configuration

    @property
    def encoding(self) -> Hashable:
        """Equal for blocks that train on the same arrays."""
        return _encoding(self.trials[0])


def stacks(trials: Iterable[Trial]) -> list[list[Trial]]:
    """settings/network.py marks the settings in which the trials of one stack may differ."""
    found: dict[Hashable, list[Trial]] = {}
    for trial in trials:
        found.setdefault((_encoding(trial), stack_key(trial.settings)), []).append(trial)
    return list(found.values())


def queue_of(trials: Iterable[Trial], workers: int, device: str | None = None) -> list[Block]:
    """The blocks of all stacks, the longest first, so that no worker is left with a long one at the end.

    Blocks with one encoding stay together, so that few encodings are in memory at once.
    """
    sizes = {trial: trial.data.size(trial.settings) for trial in trials}
    all_work = sum(size.work for size in sizes.values())
    blocks = []
    for stack in stacks(sizes):
        settings = stack[0].settings
        largest = max((sizes[trial] for trial in stack), key=lambda size: size.bytes)
        its_workers = max(1, round(workers * sum(sizes[trial].work for trial in stack) / all_work))
        parts = pack(len(stack), largest, settings, device or choose_device(settings.device), its_workers).blocks
        if settings.search.prune:  # halving compares within a block, so each gets a cross-section of the stack
            parts = [slice(n, None, len(parts)) for n in range(len(parts))]
        blocks += [Block(stack[part], sum(sizes[trial].work for trial in stack[part]), largest) for part in parts]

    blocks.sort(key=lambda block: -block.work)
    encodings = {encoding: n for n, encoding in enumerate(dict.fromkeys(block.encoding for block in blocks))}
    return sorted(blocks, key=lambda block: encodings[block.encoding])


def _encoding(trial: Trial) -> Hashable:
    return trial.data, trial.settings.encode, trial.settings.train.bag
