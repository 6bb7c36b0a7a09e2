"""Watches a stack between its epochs: records the curves, lets configurations leave, and collects their fits."""

import numpy as np
from torch import Tensor

from deltasweep.training.curves import Curves, Scorer
from deltasweep.training.fit import Fit, divergence, layers_of, outputs_of, sample_cost, with_held_out
from deltasweep.training.rows import DeviceRows
from deltasweep.training.stack import Stack
from deltasweep.training.stopping import Stopping, rungs, worse_half


class Watch:
    def __init__(self, stack: Stack, rows: DeviceRows, whole: bool, prune: bool) -> None:
        self.stack = stack  # the configurations that are still training
        self.fits: dict[int, Fit] = {}  # by place in the stack as it started
        self._rows, self._whole = rows, whole
        self._places = list(range(stack.shape[1]))
        self._start_cost = sample_cost(stack, rows)
        self._scorer = Scorer(rows, stack, whole)
        self._stopping = Stopping(stack, rows)
        self._curves = Curves(self.epochs)
        self._rungs = rungs(self.epochs) if prune else set()

    @property
    def epochs(self) -> int:
        """Of the longest configuration that is still training."""
        return max(self._stopping.epochs)

    def review(self, epoch: int, z: Tensor | None, out_of_time: bool) -> bool:
        """Looks at the stack after `epoch` epochs, and says whether any configuration goes on."""
        check = self._scorer.check(z)
        self._curves.record(epoch, check)
        self._stopping.observe(epoch, self.stack, check)
        everyone = list(range(len(self._places)))
        stopped = everyone if out_of_time else self._stopping.stopped(epoch, check)
        pruned = []
        if epoch in self._rungs:
            pruned = worse_half(self._curves.val_cost[1 : epoch + 1], [n for n in everyone if n not in stopped])
        leaving = stopped + pruned
        if not leaving:
            return True
        self._collect(leaving, pruned, epoch)
        staying = [n for n in everyone if n not in leaving]
        if staying:
            self._keep(staying)
        return bool(staying)

    def _keep(self, places: list[int]) -> None:
        self.stack = self.stack.of_configurations(places)
        self._places = [self._places[n] for n in places]
        self._scorer = Scorer(self._rows, self.stack, self._whole)
        self._stopping.keep(places)
        self._curves.keep(places)

    def _collect(self, leaving: list[int], pruned: list[int], epoch: int) -> None:
        stack = self.stack.of_configurations(leaving)
        bag = stack.configurations[0].train.bag
        best = self._stopping.best_parameters(leaving)
        if best:
            stack = stack.with_parameters(best[0])
        layers = layers_of(stack)
        outputs = delivered_outputs = outputs_of(stack, self._rows.x)
        if bag:  # the held-out rows chose the delivered weights, so those would flatter them
            outputs = with_held_out(outputs, stack.with_parameters(best[1]), self._rows)
        end_cost = sample_cost(stack, self._rows)
        validated = self._rows.arrays.held_out.any(1)
        for n, place in enumerate(leaving):
            train_cost, val_cost = self._curves_of(place, epoch)
            start_cost = self._start_cost[:, self._places[place]]
            with np.errstate(all="ignore"):
                self.fits[self._places[place]] = Fit(
                    layers=layers[n],
                    outputs=outputs[:, n],
                    delivered_outputs=delivered_outputs[:, n],
                    train_cost=train_cost.mean(1) if bag else train_cost[:, 0].copy(),
                    val_cost=val_cost[:, validated].mean(1) if validated.any() else np.empty(0, np.float32),
                    epoch=min(self._stopping.chosen_epoch(place, epoch, bag), len(train_cost) - 1),
                    divergence=divergence(start_cost, end_cost[:, n], [train_cost, val_cost]),
                    pruned=place in pruned,
                )

    def _curves_of(self, place: int, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """Both have the shape (epoch, fold). They end where the configuration stopped, or first overflowed."""
        end = self._stopping.last_epoch(place, epoch) + 1
        train_cost = self._curves.train_cost[:end, :, place].cpu().numpy()
        val_cost = self._curves.val_cost[:end, :, place].cpu().numpy()
        finite = np.isfinite(np.hstack([train_cost, val_cost])).all(1)
        if not finite.all():
            end = int(finite.argmin()) + 1
        return train_cost[:end], val_cost[:end]
