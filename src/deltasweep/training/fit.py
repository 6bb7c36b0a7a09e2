"""What training hands back for each configuration."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.network.own import table_for
from deltasweep.network.products import Rows
from deltasweep.portable.networks import Networks, StoredEmbedding
from deltasweep.training.rows import HELD_OUT, TRAINING, DeviceRows
from deltasweep.training.stack import Stack

SAMPLE = 256  # training rows of each fold, where scoring them all would cost more than the training
DIVERGED_AT = 10  # times the cost of the start
_TINY_COST = 0.01  # a start can be right by chance; ten times next to nothing is no divergence

Array = NDArray[np.float32]
Curves = dict[str, list[float]]  # such as train_cost and val_cost, by epoch
Diagnostics = dict[str, list[float]]  # the columns of a table that has a row for each epoch and layer


@dataclass(frozen=True)
class TrainedWeights:
    """One configuration after training. Curves start at epoch 0, the start weights.

    In a bag, a fold's `outputs` on its held-out rows come from the epoch that the other folds chose. With
    mini-batches in a bag or under `steps_per_epoch`, `train_cost` is taken on a fixed sample of the training rows.
    """

    networks: list[Networks]  # for each fold, cut to its width, with the scales multiplied in
    outputs: NDArray[np.float64]  # fold, row, class: the ensemble's mean probabilities, or its one standardised value
    delivered_outputs: NDArray[np.float64]  # the same, but by `networks` on a bag's held-out rows too
    train_cost: Array  # J with the penalty, averaged over the ensemble: the final fit's, or the mean of a bag's folds
    val_cost: Array  # the ensemble's cost without the penalty, averaged over the folds; empty without held-out rows
    epoch: int  # the epoch that the weights are from; in a bag, the folds' median
    divergence: str | None
    pruned: bool = False  # stopped by successive halving
    out_of_time: bool = False  # stopped by the time limit, and by nothing else
    diagnostics: Diagnostics = field(default_factory=dict)


def networks_of(stack: Stack) -> list[list[Networks]]:
    """By configuration, then by fold. As a stored model holds them: with nothing of the user's code but its name."""
    arrays = stack.arrays

    def on_numpy(tensor: Tensor) -> Array:
        return torch.unflatten(tensor, 0, stack.shape).cpu().numpy()

    Ws, bs = zip(*[(on_numpy(W), on_numpy(b[..., 0])) for W, b in stack.plain_layers()], strict=True)
    norms = [(on_numpy(gain[..., 0]), on_numpy(shift[..., 0])) for gain, shift in stack.norms]
    embedded = [on_numpy(tensor.squeeze(-1)) for tensor in stack.embedding or ()]

    def of_fold(fold: int, n: int) -> Networks:
        model, embedding = stack.configurations[n].model, None
        if embedded and model.frequency_scale:
            numbers = np.array(arrays.numbers[fold], np.int64)
            embedding = StoredEmbedding(model.frequency_scale, numbers, *(each[fold, n].copy() for each in embedded))
        cut = [Ws[0][..., : stack.embedded + arrays.widths[fold]], *Ws[1:]]
        return Networks(
            layers=[(W[fold, n].copy(), b[fold, n].copy()) for W, b in zip(cut, bs, strict=True)],
            activation=str(model.activation),
            output=arrays.last_layer.output(model),
            table=table_for(model.activation),
            embedding=embedding,
            norms=[(gain[fold, n].copy(), shift[fold, n].copy()) for gain, shift in norms],
            skip=model.skip,
        )

    return [[of_fold(fold, n) for fold in range(stack.shape[0])] for n in range(stack.shape[1])]


def outputs_of(stack: Stack, x: Rows) -> NDArray[np.float64]:
    """Shape (fold, configuration, row, class)."""
    z = stack.logits(x).cpu().double()
    return stack.output.h(z).mean(2).mT.numpy()


def with_held_out(outputs: NDArray[np.float64], stack: Stack, rows: DeviceRows) -> NDArray[np.float64]:
    """A copy that has this stack's outputs on each fold's held-out rows."""
    outputs = outputs.copy()
    scored = outputs_of(stack, rows.only(stack.configurations, HELD_OUT).x)
    for fold, held_out in enumerate(rows.arrays.held_out):
        outputs[fold][:, held_out] = scored[fold, :, : held_out.sum()]
    return outputs


def sample_cost(stack: Stack, rows: DeviceRows) -> Array:
    """Shape (fold, configuration, ensemble): J on some of the training rows, by which divergence is judged."""
    sample = rows.only(stack.configurations, TRAINING, SAMPLE)
    return stack.J(stack.logits(sample.x), sample).cpu().numpy()


def divergence(start: Array, end: Array, curves: Sequence[Array]) -> str | None:
    """Judges the delivered weights by each member's `sample_cost`. The curves, by epoch and fold, say since when."""
    if (end <= DIVERGED_AT * start.clip(min=_TINY_COST)).all():  # NaN compares as false
        return None
    costs = np.hstack(curves)
    bad = ~(costs <= DIVERGED_AT * costs[0]).all(1)
    since = bad.argmax() if bad.any() else len(bad) - 1
    how = f"passed {DIVERGED_AT} times its start" if np.isfinite(end).all() else "overflowed"
    return f"diverged from epoch {since}: the training cost {how}. Lower train.lr."
