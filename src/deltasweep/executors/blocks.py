"""A block of configurations, from encoded rows to outcomes. This is the unit of work for a thread or a worker."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from deltasweep.errors import cause_of
from deltasweep.executors.encoding import Encoded
from deltasweep.executors.scoring import outcome_of
from deltasweep.portable.model import Part
from deltasweep.portable.networks import Networks
from deltasweep.settings import Settings
from deltasweep.split_dataset import SplitDataset
from deltasweep.training.loop import Fit, train
from deltasweep.training.packing import choose_device
from deltasweep.trials import Outcome, Outputs


def train_block(
    data: SplitDataset,
    encoded: Encoded,
    block: Sequence[Settings],
    deadline: float,
    on_progress: Callable[[float], None] = lambda share_done: None,
) -> list[Outcome]:
    """A crash fails this block's trials with its cause, and leaves the other blocks alone."""

    def is_out_of_time(share_done: float) -> bool:
        on_progress(share_done)
        return time.time() > deadline

    started = int(time.time() * 1000)
    try:
        device = choose_device(block[0].device)
        fits = train(encoded.arrays, block, device, is_out_of_time, prune=block[0].search.prune)
        outcomes = [_outcome(data, encoded, settings, fit) for settings, fit in zip(block, fits, strict=True)]
    except Exception as error:
        outcomes = [Outcome(failure=cause_of(error)) for _ in block]
    return [replace(outcome, started=started) for outcome in outcomes]


def _outcome(data: SplitDataset, encoded: Encoded, settings: Settings, fit: Fit) -> Outcome:
    if fit.divergence:
        outcome = Outcome(failure=fit.divergence, diverged=True)
    else:
        parts = _delivered_parts(data, encoded, settings, fit)
        outcome = outcome_of(data, settings, parts, _outputs(encoded, fit, parts))
        outcome.metrics["epoch"] = fit.epoch
        outcome.stopped = fit.pruned
    outcome.train_cost, outcome.val_cost = fit.train_cost.tolist(), fit.val_cost.tolist()
    return outcome


def _delivered_parts(data: SplitDataset, encoded: Encoded, settings: Settings, fit: Fit) -> list[Part]:
    """Every fold of a bag, or else the final fit, which comes first."""
    count = len(fit.layers) if settings.train.bag else 1
    activation, output = settings.model.activation, data.task.output(settings)
    return [
        Part(1 / count, encoded.encoders[n], Networks(fit.layers[n], activation, output), encoded.target_codings[n])
        for n in range(count)
    ]


def _outputs(encoded: Encoded, fit: Fit, parts: list[Part]) -> Outputs:
    arrays = encoded.arrays
    outputs = np.array(fit.outputs)
    for n, coding in enumerate(encoded.target_codings):
        if coding:
            outputs[n] = coding.decode(outputs[n])
    out_of_fold = outputs[arrays.held_out]
    # A bag's held-out rows were predicted at an epoch that was chosen without them, not at the delivered one.
    for n, part in enumerate(parts):
        held = arrays.held_out[n]
        if held.any():
            outputs[n, held] = part.outputs(arrays.x[n, held, : arrays.widths[n]])
    return Outputs(out_of_fold, outputs[: len(parts)].mean(0))
