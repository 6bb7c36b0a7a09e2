"""The one training loop. It calls the deltas directly, and builds no graph."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from deltasweep.settings import Settings
from deltasweep.training.batches import Batches, Steps
from deltasweep.training.fit import Curves, TrainedWeights
from deltasweep.training.monitor import Monitor
from deltasweep.training.optimizers import Schedules
from deltasweep.training.packing import Team, keep_freed_memory, stack_key
from deltasweep.training.rows import DeviceRows, FoldArrays
from deltasweep.training.stack import Forward, Stack, new_stack

OnEpoch = Callable[[float], object]
OnCurves = Callable[[dict[int, Curves]], None]  # by configuration

CURVE_SECONDS = 3.0


@torch.inference_mode()
def train(
    arrays: FoldArrays,
    configurations: Sequence[Settings],
    device: str = "cpu",
    on_progress: OnEpoch = lambda share_done: False,
    *,
    prune: bool = False,
    threads: int = 1,
    on_curves: OnCurves = lambda curves: None,
) -> list[TrainedWeights]:
    """Train configurations with one `stack_key`, each on every fold, as one stack.

    After each epoch `on_progress` is told the share that is done, from 0 to 1. If it returns True, training ends
    there with the best weights so far. With `prune`, the worse half of the configurations stops at a few rungs.
    With mini-batches, the folds are shared out among `threads`. `on_curves` gets the curves every few seconds.
    """
    if len({stack_key(each) for each in configurations}) != 1:
        raise ValueError("These configurations cannot share a stack. Group them by stack_key.")
    for each in configurations:
        arrays.last_layer.check(each.model, each.train)
    keep_freed_memory()
    order = sorted(range(len(configurations)), key=lambda n: configurations[n].seed)  # equal seeds share batches
    configurations = [configurations[n] for n in order]

    rows = DeviceRows(arrays, configurations, device)
    stack = new_stack(rows, configurations)
    batches = Batches(rows, configurations)
    schedules = Schedules(rows, configurations)
    monitor = Monitor(stack, rows, batches.whole is not None, prune)
    epochs = monitor.epochs
    out_of_time = False
    last_shown = time.monotonic()

    with Team(threads) as team:
        for epoch in range(epochs + 1):
            # In batch descent without dropout, the pass that measures the costs also serves the step.
            forward = stack.forward(batches.whole.x, 0) if batches.whole and not stack.members.masks else None
            if not monitor.review(epoch, forward.kept.z if forward else None, out_of_time):
                break
            if monitor.stack is not stack:  # some configurations have left
                stack, forward = monitor.stack, None
                batches.serve(stack.configurations)
                schedules = Schedules(rows, stack.configurations)
            if time.monotonic() - last_shown > CURVE_SECONDS:
                on_curves({order[place]: curves for place, curves in monitor.curves(epoch).items()})
                last_shown = time.monotonic()

            descend = partial(_descend, stack, schedules.factors(epoch), epoch * batches.steps, forward)
            team.run(descend, batches.epoch(team.size))
            out_of_time = bool(on_progress((epoch + 1) / epochs))

    return [monitor.fits[place] for place in sorted(monitor.fits, key=order.__getitem__)]


@torch.inference_mode()
def _descend(
    stack: Stack, factors: Sequence[Tensor | None], steps_done: int, forward: Forward | None, steps: Steps
) -> None:
    """Forward, backward and update, for each batch. `forward` is the first batch's pass, if that is at hand."""
    for step, batch in steps:
        part = stack.of_folds(batch.folds)
        forward = forward or part.forward(batch.x, steps_done + step)
        part.update(part.gradient(forward, batch), factors[step])
        forward = None
