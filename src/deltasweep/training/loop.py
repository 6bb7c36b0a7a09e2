"""The one training loop. It calls the deltas directly, and builds no graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.network import costs, deltas
from deltasweep.settings import ModelSettings, TrainSettings
from deltasweep.training.arrays import Batches, FoldArrays
from deltasweep.training.optimizers import OPTIMIZERS, schedule
from deltasweep.training.packing import keep_freed_memory
from deltasweep.training.stack import Stack
from deltasweep.training.stopping import Patience, TargetAccuracy

DIVERGED_AT = 10  # times the cost of the random start
_GPU_ASKS_EVERY = 16  # epochs; asking whether all have stopped makes the host wait for the device


@dataclass(frozen=True)
class Fit:
    """One configuration after training. Curves start at epoch 0, the random start."""

    layers: list[tuple[NDArray[np.float32], NDArray[np.float32]]]  # the final fit's W and b, ensemble first
    probabilities: NDArray[np.float64]  # fold, row, class; the ensemble's mean
    train_cost: NDArray[np.float32]  # the final fit's J, with the penalty
    val_cost: NDArray[np.float32]  # the mean over the folds, without the penalty; empty without folds
    epoch: int  # the epoch that the weights are from
    divergence: str | None


@torch.inference_mode()
def train(
    rows: FoldArrays,
    model: ModelSettings,
    configurations: Sequence[TrainSettings],
    seed: int,
    device: str = "cpu",
    on_epoch: Callable[[], None] = lambda: None,
) -> list[Fit]:
    """Train configurations that differ in `lr` and `l2_lambda` alone, each on every fold, as one stack."""
    settings = replace(configurations[0], epochs=configurations[0].epochs_on(len(rows.labels)))
    keep_freed_memory()
    like = torch.from_numpy(rows.x[:0]).to(device)
    stack = Stack.start(rows, model, len(configurations), seed, like)
    batches = Batches(rows, settings, int(np.prod(stack.shape)), seed, like)
    lr = stack.per_member([each.lr for each in configurations])
    lambda_over_m = stack.per_member([each.l2_lambda for each in configurations]) / batches.m
    step = OPTIMIZERS[settings.optimizer](stack.parameters, settings)
    watch = _Watch(stack, batches, settings, lambda_over_m)

    for epoch in range(settings.epochs + 1):
        # In batch descent, the pass that measures the costs also serves the step.
        x = batches.everything.x
        a, z = stack.forward(x) if batches.whole else ([], stack.logits(x))
        if watch.finished(epoch, z):
            break
        rate = lr * schedule(settings, epoch) * watch.training
        for batch in batches:
            if not batches.whole:
                a, z = stack.forward(batch.x)
            step(stack.gradients(a, z, batch, lambda_over_m), rate, batch.active)
        on_epoch()

    return watch.fits(rows, model)


class _Watch:
    """Records every member's costs, decides when to stop, and hands out the results."""

    def __init__(self, stack: Stack, batches: Batches, settings: TrainSettings, lambda_over_m: Tensor) -> None:
        self._stack, self._batches, self._lambda_over_m = stack, batches, lambda_over_m
        self._epochs = settings.epochs
        self._shares = torch.cat([batches.everything.share, batches.val_share], 2)[:, 0].mT
        self._costs = lambda_over_m.new_empty(settings.epochs + 1, *stack.shape, 2)  # training, validation
        accuracy, patience = settings.target_accuracy, settings.patience
        self._target = TargetAccuracy(stack, batches, accuracy) if accuracy else None
        self._patience = Patience(stack, patience) if patience else None
        self.training = self._target.training if self._target else torch.ones_like(lambda_over_m)

    def finished(self, epoch: int, z: Tensor) -> bool:
        stack, now = self._stack, self._costs[epoch]
        both = now.view(stack.shape[0], -1, 2)
        torch.bmm(stack.row_costs(z, self._batches.everything.y), self._shares, out=both)
        both.view(-1, 2, 1)[:, :1].add_(deltas.penalty(stack.layers, self._lambda_over_m))
        if self._target:
            self._target.observe(epoch, z)
        if self._patience and epoch:  # the random start is no model
            self._patience.observe(epoch, now[1:, :, :, 1].mean((0, 2)))
        if epoch == self._epochs:
            return True
        if z.is_cuda and epoch % _GPU_ASKS_EVERY:
            return False
        return bool(self._target and not self.training.any()) or bool(
            self._patience and not self._patience.waiting.any()
        )

    def fits(self, rows: FoldArrays, model: ModelSettings) -> list[Fit]:
        stack = self._stack
        last = chosen = torch.full((stack.shape[1],), self._epochs)
        if self._target:
            last, chosen = self._target.last_epoch().cpu(), self._target.final_fit_epoch().cpu()
        if self._patience:
            self._patience.restore()
            last = last.minimum(self._patience.last_epoch.cpu())
            chosen = chosen.minimum(self._patience.best_epoch.cpu())
        z = stack.logits(self._batches.everything.x).unflatten(0, stack.shape).cpu()
        recorded = self._costs.cpu().numpy()
        final = [(W.unflatten(0, stack.shape)[0].cpu(), b.unflatten(0, stack.shape)[0].cpu()) for W, b in stack.layers]
        fits = []
        for n in range(stack.shape[1]):
            curves = recorded[: int(last[n]) + 1, :, n]  # epoch, fold, ensemble, 2
            layers = [(W[n].numpy(), b[n, :, :, 0].numpy().copy()) for W, b in final]
            layers[0] = (layers[0][0][:, :, : rows.widths[0]], layers[0][1])
            with np.errstate(all="ignore"):
                fits.append(
                    Fit(
                        [(W.copy(), b) for W, b in layers],
                        costs.probabilities(z[:, n].double(), model.output).mean(1).mT.numpy(),
                        curves[:, 0, :, 0].mean(1),
                        curves[:, 1:, :, 1].mean((1, 2)) if stack.shape[0] > 1 else np.empty(0, np.float32),
                        int(chosen[n]),
                        _divergence(curves[..., 0], int(chosen[n]) if self._patience else 0),
                    )
                )
        return fits


def _divergence(train_costs: NDArray[np.float32], chosen: int) -> str | None:
    """Judge the epoch that early stopping chose or, if it chose none, the last one."""
    bad = ~(train_costs <= DIVERGED_AT * train_costs[0]).all((1, 2))  # NaN compares as false
    judged = chosen or len(bad) - 1
    if not bad[judged]:
        return None
    how = f"passed {DIVERGED_AT} times its start" if np.isfinite(train_costs[judged]).all() else "overflowed"
    return f"diverged from epoch {int(bad.argmax())}: the training cost {how}. Lower train.lr."
