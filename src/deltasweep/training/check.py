"""The gradient check: the gradients that the loop uses, against finite differences and autograd, in float64."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from deltasweep.network import deltas
from deltasweep.settings import ModelSettings, TrainSettings
from deltasweep.training.arrays import Batches, FoldArrays
from deltasweep.training.stack import Stack

TOLERANCE = 1e-5
_STEP = 1e-6
_ROWS = 32


@dataclass(frozen=True)
class GradientError:
    """Relative errors |g - reference| / (|g| + |reference|) of one layer's weights and biases together."""

    layer: int
    units: int
    inputs: int
    finite_differences: float
    autograd: float

    @property
    def worst(self) -> float:
        return max(self.finite_differences, self.autograd)


def check_gradients(
    rows: FoldArrays, model: ModelSettings, settings: TrainSettings, seed: int, samples: int = 16
) -> list[GradientError]:
    """Check a random start on a few rows. Finite differences take `samples` entries of each tensor."""
    random = np.random.default_rng(seed)
    some = random.permutation(len(rows.labels))[:_ROWS]
    x = rows.x[:1, some, : rows.widths[0]]
    rows = FoldArrays(x, rows.widths[:1], rows.held_out[:1, some], rows.labels[some], rows.classes)
    like = torch.empty(0, dtype=torch.float64)
    stack = Stack.start(rows, replace(model, ensemble=1), 1, seed, like)
    for _, b in stack.layers:  # biases of 0, or a lambda of 0, would hide a wrong penalty
        b += torch.from_numpy(random.normal(0, 0.5, b.shape))
    batches = Batches(rows, replace(settings, batch_size=None), 1, seed, like)
    batch, lambda_over_m = batches.everything, (settings.l2_lambda or 1) / batches.m

    def J() -> Tensor:
        data = stack.row_costs(stack.forward(batch.x)[1], batch.y).flatten() @ batch.share.flatten()
        return data + deltas.penalty(stack.layers, lambda_over_m).sum()

    def slope(tensor: Tensor, entry: int) -> float:
        values, start = tensor.view(-1), float(tensor.view(-1)[entry])
        values[entry] = start + _STEP
        above = float(J())
        values[entry] = start - _STEP
        below = float(J())
        values[entry] = start
        return (above - below) / (2 * _STEP)

    ours = [g.flatten().numpy() for g in stack.gradients(*stack.forward(batch.x), batch, lambda_over_m)]
    entries = [random.permutation(len(g))[:samples] for g in ours]
    sampled = [g[chosen] for g, chosen in zip(ours, entries, strict=True)]
    slopes = [[slope(t, entry) for entry in chosen] for t, chosen in zip(stack.parameters, entries, strict=True)]
    for tensor in stack.parameters:
        tensor.requires_grad_()
    with torch.enable_grad():
        automatic = [g.flatten().numpy() for g in torch.autograd.grad(J(), stack.parameters)]

    errors = []
    for n, (W, _) in enumerate(stack.layers):
        both = slice(2 * n, 2 * n + 2)
        by_differences = _relative(np.concatenate(sampled[both]), np.concatenate(slopes[both]))
        by_autograd = _relative(np.concatenate(ours[both]), np.concatenate(automatic[both]))
        errors.append(GradientError(n + 1, W.shape[1], W.shape[2], by_differences, by_autograd))
    return errors


def _relative(ours: np.ndarray, reference: np.ndarray) -> float:
    # The floor keeps rounding in the differences from counting where the gradient itself vanishes.
    return float(np.linalg.norm(ours - reference) / max(float(np.linalg.norm(ours) + np.linalg.norm(reference)), 1e-3))
