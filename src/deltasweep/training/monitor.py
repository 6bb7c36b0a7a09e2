"""What happens between two epochs.

The `Scorer` measures the costs, and `EarlyStopping` says which configurations are done and which weights were best.
The `Monitor` records the curves, and takes those configurations out of the stack.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deltasweep.training.diagnostics import Recorder
from deltasweep.training.fit import (
    SAMPLE,
    Curves,
    TrainedWeights,
    divergence,
    networks_of,
    outputs_of,
    sample_cost,
    with_held_out,
)
from deltasweep.training.rows import HELD_OUT, TRAINING, Batch, DeviceRows
from deltasweep.training.stack import Stack

_ASK_EVERY = 16  # epochs; on a GPU, asking who has stopped makes the host wait for the device
_RUNGS = (1 / 4, 1 / 2, 3 / 4)  # the shares of the epochs at which pruning halves the stack


class Monitor:
    def __init__(self, stack: Stack, rows: DeviceRows, whole: bool, prune: bool) -> None:
        self.stack = stack  # the configurations that are still training
        self.fits: dict[int, TrainedWeights] = {}  # by place in the stack as it started
        self._rows, self._whole = rows, whole
        self._places = list(range(stack.shape[1]))
        self._start_cost = sample_cost(stack, rows)
        self._scorer = Scorer(rows, stack, whole)
        self._stopping = EarlyStopping(stack, rows)
        folds, configurations, _ = stack.shape
        scored_folds = folds if stack.configurations[0].train.bag else 1
        self._train_costs = rows.like.new_empty(self.epochs + 1, scored_folds, configurations)
        self._val_costs = rows.like.new_empty(self.epochs + 1, folds, configurations)
        self._recorder = Recorder(stack, rows) if stack.configurations[0].train.diagnostics else None
        self._rungs = {math.ceil(share * self.epochs) for share in _RUNGS if prune}

    @property
    def epochs(self) -> int:
        """Of the longest configuration that is still training."""
        return max(self._stopping.epochs)

    def review(self, epoch: int, z: Tensor | None, out_of_time: bool) -> bool:
        """Looks at the stack after `epoch` epochs, and says whether any configuration goes on."""
        measured = self._scorer.measure(z)
        self._train_costs[epoch], self._val_costs[epoch] = measured.train_cost, measured.val_cost
        self._stopping.observe(epoch, self.stack, measured)
        if self._recorder:
            self._recorder.observe(epoch)
        everyone = list(range(len(self._places)))
        stopped = everyone if out_of_time else self._stopping.stopped(epoch, measured)
        pruned = []
        if epoch in self._rungs:
            pruned = worse_half(self._val_costs[1 : epoch + 1], [n for n in everyone if n not in stopped])
        leaving = stopped + pruned
        if not leaving:
            return True
        self._collect(leaving, pruned, epoch, out_of_time)
        staying = [n for n in everyone if n not in leaving]
        if staying:
            self._keep(staying)
        return bool(staying)

    def curves(self, epoch: int) -> dict[int, Curves]:
        """So far, of the configurations that are still training, by place in the stack as it started."""
        found = {}
        for place, first_place in enumerate(self._places):
            train_cost, val_cost = self._curves_of(place, epoch)
            with np.errstate(all="ignore"):
                means = {"train_cost": train_cost.mean(1), "val_cost": self._over_validated_folds(val_cost)}
            found[first_place] = {name: mean.tolist() for name, mean in means.items()}
        return found

    def _over_validated_folds(self, val_cost: np.ndarray) -> np.ndarray:
        validated = self._rows.arrays.held_out.any(1)
        return val_cost[:, validated].mean(1) if validated.any() else np.empty(0, np.float32)

    def _keep(self, places: list[int]) -> None:
        self.stack = self.stack.of_configurations(places)
        self._places = [self._places[n] for n in places]
        self._scorer = Scorer(self._rows, self.stack, self._whole)
        self._stopping.keep(places)
        if self._recorder:
            self._recorder.keep(self.stack, places)
        self._train_costs, self._val_costs = self._train_costs[:, :, places], self._val_costs[:, :, places]

    def _collect(self, leaving: list[int], pruned: list[int], epoch: int, out_of_time: bool) -> None:
        stack = self.stack.of_configurations(leaving)
        bag = stack.configurations[0].train.bag
        delivered, scored = self._stopping.delivered, self._stopping.scored
        if delivered:
            stack = stack.with_parameters(delivered.parameters[:, leaving])
        networks = networks_of(stack)
        outputs = delivered_outputs = outputs_of(stack, self._rows.x)
        if bag and scored:  # the held-out rows chose the delivered weights, so those would flatter them
            outputs = with_held_out(outputs, stack.with_parameters(scored.parameters[:, leaving]), self._rows)
        end_cost = sample_cost(stack, self._rows)
        for n, place in enumerate(leaving):
            train_cost, val_cost = self._curves_of(place, epoch)
            start_cost = self._start_cost[:, self._places[place]]
            with np.errstate(all="ignore"):
                self.fits[self._places[place]] = TrainedWeights(
                    networks=networks[n],
                    outputs=outputs[:, n],
                    delivered_outputs=delivered_outputs[:, n],
                    train_cost=train_cost.mean(1),
                    val_cost=self._over_validated_folds(val_cost),
                    epoch=min(self._stopping.chosen_epoch(place, epoch, bag), len(train_cost) - 1),
                    divergence=divergence(start_cost, end_cost[:, n], [train_cost, val_cost]),
                    pruned=place in pruned,
                    out_of_time=out_of_time and self._stopping.would_go_on(place, epoch),
                    diagnostics=self._recorder.finished(place, len(train_cost) - 1) if self._recorder else {},
                )

    def _curves_of(self, place: int, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """Both have the shape (epoch, fold). They end where the configuration stopped, or first overflowed."""
        end = self._stopping.last_epoch(place, epoch) + 1
        train_cost = self._train_costs[:end, :, place].cpu().numpy()
        val_cost = self._val_costs[:end, :, place].cpu().numpy()
        finite = np.isfinite(np.hstack([train_cost, val_cost])).all(1)
        if not finite.all():
            end = int(finite.argmin()) + 1
        return train_cost[:end], val_cost[:end]


class EpochCosts(NamedTuple):
    train_cost: Tensor  # fold, configuration; outside a bag, the final fit is the only fold
    val_cost: Tensor  # fold, configuration; 0 for a fold that holds nothing out
    z: Tensor | None  # the logits of all rows, if they were computed

    def finite(self) -> Tensor:
        return (self.train_cost.sum(0) + self.val_cost.sum(0)).isfinite()


class Scorer:
    """Scores no more rows than the curves need."""

    def __init__(self, rows: DeviceRows, stack: Stack, whole: bool) -> None:
        configurations = stack.configurations
        train = configurations[0].train
        self._stack = stack
        self._rows = rows
        self._needs_all_rows = whole or bool(train.target_accuracy)
        folds = rows.folds if train.bag else range(1)
        if self._needs_all_rows or not (train.bag or train.steps_per_epoch):
            self._training = rows.everything(configurations, TRAINING, folds)
        else:
            x, y, share, _ = rows.only(configurations, TRAINING, SAMPLE)
            self._training = Batch(x[: len(folds)], y[: len(folds)], share[: len(folds)], folds)
        self._validates = rows.arrays.held_out.any()
        self._held_out = rows.only(configurations, HELD_OUT)
        index, _ = rows.numbers(HELD_OUT)
        self._held_out_index = torch.from_numpy(index).to(rows.like.device)[:, None, None]

    def measure(self, z: Tensor | None) -> EpochCosts:
        """`z` is that of a forward pass over all rows, if one is at hand."""
        if z is not None:
            z = self._stack.by_fold(z)
        elif self._needs_all_rows:
            z = self._stack.logits(self._rows.x)
        return EpochCosts(self._train_cost(z), self._val_cost(z), z)

    def _train_cost(self, z: Tensor | None) -> Tensor:
        batch = self._training
        stack = self._stack.of_folds(batch.folds)
        z = stack.logits(batch.x) if z is None else z[: len(batch.folds)]
        return stack.J(z, batch).mean(2)

    def _val_cost(self, z: Tensor | None) -> Tensor:
        """The cost of each ensemble's mean prediction."""
        stack = self._stack
        if not self._validates:
            return self._rows.like.new_zeros(stack.shape[:2])
        z = stack.logits(self._held_out.x) if z is None else z.gather(4, self._held_out_index.expand(*z.shape[:4], -1))
        mean_z = z if stack.shape[2] == 1 else stack.output.ensemble_logits(z).unsqueeze(2)
        return stack.mean_cost(mean_z, self._held_out).squeeze(2)


class EarlyStopping:
    """Follows the configurations of a stack. One that has stopped stays as it was, however late it is asked about."""

    def __init__(self, stack: Stack, rows: DeviceRows) -> None:
        trains = [each.train for each in stack.configurations]
        held_out, accuracy = rows.arrays.held_out, trains[0].target_accuracy
        self.epochs = [train.epochs_on(rows.count) for train in trains]
        self._on_cpu = rows.like.is_cpu
        self._target = TargetAccuracy(stack, rows, accuracy) if accuracy else None
        self.delivered: BestWeights | None = None  # the weights for the model, unless those are the latest
        self.scored: BestWeights | None = None  # the weights for the held-out rows; its patience ends the training
        own_fold = np.eye(len(held_out), dtype=bool)
        patience = [train.patience or math.inf for train in trains]
        if trains[0].bag:  # one fold's cost is too noisy to stop by, so it only chooses among the epochs that are run
            endless = [math.inf] * len(trains)
            self.delivered = BestWeights(stack, rows, own_fold, endless)
            self.scored = BestWeights(stack, rows, other_folds(held_out), patience)
        elif any(train.patience for train in trains):
            self.delivered = self.scored = BestWeights(stack, rows, np.ones_like(own_fold), patience)
        self._best = {best for best in (self.delivered, self.scored) if best}
        self._stops_early = bool(self._target or self._best)
        self._running = rows.like.new_ones(len(trains), dtype=torch.bool)
        self._last_epoch = rows.like.new_zeros(len(trains))

    def observe(self, epoch: int, stack: Stack, measured: EpochCosts) -> None:
        if epoch == 0 or not self._stops_early:  # the start is no model
            return
        self._last_epoch.masked_fill_(self._running, epoch)
        for best in self._best:
            best.observe(epoch, stack.members.parameters, measured.val_cost, self._running)
        if self.scored:
            self._running &= self.scored.waiting.any(0)
        if self._target and measured.z is not None:
            self._target.observe(epoch, stack, measured.z)
            self._running &= self._target.moving.any(2).any(0)
        self._running &= measured.finite()

    def stopped(self, epoch: int, measured: EpochCosts) -> list[int]:
        """The places of the configurations that have reached their end, stopped early or overflowed."""
        due = epoch % _ASK_EVERY == 0 or epoch in self.epochs or (self._stops_early and self._on_cpu)
        if epoch == 0 or not due:
            return [n for n, epochs in enumerate(self.epochs) if not epochs]
        running = (self._running & measured.finite()).tolist()
        return [n for n, epochs in enumerate(self.epochs) if epoch == epochs or not running[n]]

    def would_go_on(self, place: int, epoch: int) -> bool:
        return epoch < self.epochs[place] and bool(self._running[place])

    def last_epoch(self, place: int, epoch: int) -> int:
        return int(self._last_epoch[place]) if self._stops_early else epoch

    def chosen_epoch(self, place: int, epoch: int, bag: bool) -> int:
        """The epoch of the final fit's weights, or the median of a bag's."""
        epochs = torch.full((1,), epoch, device=self._running.device)
        if self.delivered:
            epochs = self.delivered.epoch[:, place]
        if self._target:
            epochs = epochs.minimum(self._target.epoch[:, place].amax(1))
        return int(epochs.median() if bag else epochs[0])

    def keep(self, places: list[int]) -> None:
        self.epochs = [self.epochs[n] for n in places]
        self._running = self._running[places]
        self._last_epoch = self._last_epoch[places]
        for best in self._best:
            best.keep(places)
        if self._target:
            self._target.keep(places)


class BestWeights:
    """Each fold's weights from the epoch at which its judges' summed validation cost was lowest.

    `judges` has the shape (fold, fold): row n marks the folds that judge fold n. One without judges keeps the
    latest weights, as does a configuration that asks for neither patience nor a bag.
    """

    def __init__(self, stack: Stack, rows: DeviceRows, judges: NDArray[np.bool_], patience: list[float]) -> None:
        trains = [each.train for each in stack.configurations]
        judges = judges & rows.arrays.held_out.any(1)
        choosing = np.array([bool(train.patience or train.bag) for train in trains])
        self._judges = rows.tensor(judges)
        self._takes_latest = rows.tensor(~np.outer(judges.any(1), choosing)).bool()
        self._patience = rows.tensor(patience)
        self.parameters = stack.members.parameters.clone()
        # These have the shape (fold, configuration).
        self._lowest = torch.full_like(self._takes_latest, torch.inf, dtype=rows.like.dtype)
        self.epoch = torch.zeros_like(self._lowest)
        self.waiting = torch.ones_like(self._takes_latest)

    def observe(self, epoch: int, parameters: Tensor, val_cost: Tensor, running: Tensor) -> None:
        cost = self._judges @ val_cost
        better = (cost < self._lowest) | self._takes_latest | (epoch == 1)  # the start is no model
        better &= self.waiting & running
        self._lowest = torch.where(better, cost, self._lowest)
        self.epoch.masked_fill_(better, epoch)
        self.waiting &= epoch - self.epoch < self._patience
        torch.where(better[:, :, None, None], parameters, self.parameters, out=self.parameters)

    def keep(self, places: list[int]) -> None:
        self._takes_latest = self._takes_latest[:, places]
        self._patience = self._patience[places]
        self.parameters = self.parameters[:, places]
        self._lowest = self._lowest[:, places]
        self.epoch = self.epoch[:, places]
        self.waiting = self.waiting[:, places]


def other_folds(held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The folds that hold out none of this fold's held-out rows. With repeats, that is not all the others."""
    marks = held_out.astype(np.float32)
    disjoint: NDArray[np.bool_] = marks @ marks.T == 0
    return disjoint


class TargetAccuracy:
    """Freezes each member once it classifies that share of its own training rows correctly."""

    def __init__(self, stack: Stack, rows: DeviceRows, target: float) -> None:
        self._y = rows.everything(stack.configurations, TRAINING).y
        self._training = rows.tensor(rows.arrays.training)[:, None, None]
        self._needed = rows.tensor([math.ceil(m * target - 1e-9) for m in rows.m])[:, None, None]
        self.moving = rows.like.new_ones(stack.shape, dtype=torch.bool)
        self.epoch = rows.like.new_zeros(stack.shape)  # the last one in which the member moved

    def observe(self, epoch: int, stack: Stack, z: Tensor) -> None:
        one_output = z.shape[3] == 1
        right = (z > 0).eq(self._y > 0).squeeze(3) if one_output else z.argmax(3) == self._y.argmax(3)
        self.epoch.masked_fill_(self.moving, epoch)
        self.moving &= (right * self._training).sum(-1) < self._needed
        stack.members.lr.mul_(self.moving[..., None])

    def keep(self, places: list[int]) -> None:
        self.moving = self.moving[:, places]
        self.epoch = self.epoch[:, places]


def worse_half(val_cost: Tensor, places: list[int]) -> list[int]:
    """Of these places, those whose lowest validation cost so far is highest. Takes (epoch, fold, configuration)."""
    lowest = val_cost.sum(1).amin(0).nan_to_num(math.inf).tolist()
    ranked = sorted(places, key=lowest.__getitem__)
    if not ranked:
        return []
    last_to_stay = ranked[(len(ranked) - 1) // 2]
    return [n for n in ranked if lowest[n] > lowest[last_to_stay]]
