"""A block of configurations, from encoded rows to outcomes. This is the unit of work for a thread or a worker."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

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
    threads: int = 1,
) -> list[Outcome]:
    """A crash fails this block's trials with its cause, and leaves the other blocks alone."""

    def is_out_of_time(share_done: float) -> bool:
        on_progress(share_done)
        return time.time() > deadline

    started = int(time.time() * 1000)
    try:
        device = choose_device(block[0].device)
        fits = train(encoded.arrays, block, device, is_out_of_time, prune=block[0].search.prune, threads=threads)
        outcomes = [_outcome(data, encoded, settings, fit) for settings, fit in zip(block, fits, strict=True)]
    except Exception as error:
        outcomes = [Outcome(failure=cause_of(error)) for _ in block]
    return [replace(outcome, started=started) for outcome in outcomes]


def _outcome(data: SplitDataset, encoded: Encoded, settings: Settings, fit: Fit) -> Outcome:
    if fit.divergence:
        outcome = Outcome(failure=fit.divergence, diverged=True)
    else:
        parts = _delivered_parts(data, encoded, settings, fit)
        outcome = outcome_of(data, settings, parts, _outputs(encoded, fit, len(parts)))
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


def _outputs(encoded: Encoded, fit: Fit, delivered_folds: int) -> Outputs:
    out_of_fold = _decoded(encoded, fit.outputs)[encoded.arrays.held_out]
    in_sample = _decoded(encoded, fit.delivered_outputs[:delivered_folds]).mean(0)
    return Outputs(out_of_fold, in_sample)


def _decoded(encoded: Encoded, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The first folds' outputs, with a number in the target's own units."""
    by_fold = zip(outputs, encoded.target_codings, strict=False)
    return np.stack([coding.decode(each) if coding else each for each, coding in by_fold])
