"""Which trials train together, and a block of them from encoded rows to outcomes: the unit of work for an executor."""

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from deltasweep.candidates.encoding import Encoded, input_order
from deltasweep.candidates.outcome import Outcome, TrainingRowOutputs, outcome_of
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Trial
from deltasweep.errors import cause_of
from deltasweep.portable.parts import Part
from deltasweep.settings import Settings
from deltasweep.settings.size import Size
from deltasweep.training.fit import Curves, TrainedWeights
from deltasweep.training.loop import OnCurves, train
from deltasweep.training.packing import choose_device, pack, stack_key


@dataclass(frozen=True, eq=False)
class Block:
    trials: list[Trial]  # of one stack
    work: int
    size: Size  # of its largest configuration

    @property
    def encoding(self) -> Hashable:
        """Equal for blocks that train on the same arrays."""
        return _encoding(self.trials[0])

    def by_trial(self, by_place: dict[int, Curves]) -> dict[Trial, Curves]:
        return {self.trials[place]: curves for place, curves in by_place.items()}


def stacks(trials: Iterable[Trial]) -> list[list[Trial]]:
    """`by_member` marks the settings in which the trials of one stack may differ."""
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
    settings = trial.settings
    output = trial.data.task.last_layer(settings).output(settings.model)  # it decides the target's coding
    return trial.data, settings.encode, settings.train.bag, output


def train_block(
    data: SplitDataset,
    encoded: Encoded,
    block: Sequence[Settings],
    deadline: float,
    on_progress: Callable[[float], None] = lambda share_done: None,
    threads: int = 1,
    on_curves: OnCurves = lambda curves: None,
) -> list[Outcome]:
    """A crash fails this block's trials with its cause, and leaves the other blocks alone."""

    def is_out_of_time(share_done: float) -> bool:
        on_progress(share_done)
        return time.time() > deadline

    started = int(time.time() * 1000)
    try:
        device, prune = choose_device(block[0].device), block[0].search.prune
        fits = train(encoded.arrays, block, device, is_out_of_time, prune=prune, threads=threads, on_curves=on_curves)
        outcomes = [_outcome(data, encoded, settings, fit) for settings, fit in zip(block, fits, strict=True)]
    except Exception as error:
        outcomes = [Outcome(failure=cause_of(error)) for _ in block]
    return [replace(outcome, started=started) for outcome in outcomes]


def _outcome(data: SplitDataset, encoded: Encoded, settings: Settings, fit: TrainedWeights) -> Outcome:
    if fit.divergence:
        outcome = Outcome(failure=fit.divergence, diverged=True)
    else:
        places = data.delivered_fits(settings)
        parts = [_part(data, encoded, fit, place, 1 / len(places)) for place in places]
        outcome = outcome_of(data, settings, parts, _outputs(encoded, fit, places))
        outcome.metrics["epoch"] = fit.epoch
        outcome.stopped = fit.pruned
        outcome.out_of_time = fit.out_of_time
    outcome.train_cost, outcome.val_cost = fit.train_cost.tolist(), fit.val_cost.tolist()
    outcome.diagnostics = fit.diagnostics
    return outcome


def _part(data: SplitDataset, encoded: Encoded, fit: TrainedWeights, place: int, weight: float) -> Part:
    encoder = encoded.encoders[place]
    in_the_files_order = fit.networks[place].with_inputs(input_order(data, encoder).argsort())
    return Part(weight, encoder, in_the_files_order, encoded.target_codings[place])


def _outputs(encoded: Encoded, fit: TrainedWeights, delivered: range) -> TrainingRowOutputs:
    out_of_fold = _decoded(encoded, fit.outputs)[encoded.arrays.held_out]
    in_sample = _decoded(encoded, fit.delivered_outputs[: delivered.stop])[delivered.start :].mean(0)
    return TrainingRowOutputs(out_of_fold, in_sample)


def _decoded(encoded: Encoded, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The first folds' outputs, with a number in the target's own units."""
    by_fold = zip(outputs, encoded.target_codings, strict=False)
    return np.stack([coding.decode(each) if coding else each for each, coding in by_fold])
