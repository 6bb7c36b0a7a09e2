"""The batches in which a stack meets its rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from deltasweep.settings import Settings
from deltasweep.training.rows import TRAINING, Batch, DeviceRows

_VALUES_PER_COPY = 2**19  # shuffled rows are copied for several steps at once, about this many values

Steps = Iterator[tuple[int, Batch]]  # each batch with the number of its step within the epoch


class _Deck:
    """One fold's training rows, shuffled anew whenever they run out."""

    def __init__(self, rows: NDArray[np.intp], seed: int, fold: int) -> None:
        self._rows = rows
        self._left = rows[:0]
        self._random = np.random.default_rng([seed, fold, 0])

    def deal(self, count: int) -> NDArray[np.intp]:
        shuffles = math.ceil((count - len(self._left)) / len(self._rows))
        rows = np.concatenate([self._left, *(self._random.permutation(self._rows) for _ in range(shuffles))])
        self._left = rows[count:]
        return rows[:count]


class Batches:
    """Deals out each epoch. The order of a fold's rows comes from the seed and the fold, never from its neighbours."""

    def __init__(self, rows: DeviceRows, configurations: Sequence[Settings]) -> None:
        train = configurations[0].train
        self._rows = rows
        self.size = min(train.batch_size or rows.count, rows.count)
        self.steps = train.steps_on(rows.count)
        # The rows that each fold meets in an epoch.
        self._dealt = np.full_like(rows.m, self.steps * self.size) if train.steps_per_epoch else rows.m
        self._decks: dict[int, list[_Deck]] = {}
        self.serve(configurations)

    def serve(self, configurations: Sequence[Settings]) -> None:
        """Deal to these configurations from here on."""
        self.whole = self._rows.everything(configurations, TRAINING) if self.size == self._rows.count else None
        self._groups = _groups(configurations)
        seeds = set() if self.whole else {each.seed for each in configurations}
        self._decks = {seed: self._decks.get(seed) or self._new_decks(seed) for seed in seeds}

    def epoch(self, parts: int) -> list[Steps]:
        """The epoch in up to this many parts. Each has other folds, so they can train side by side."""
        if self.whole:
            return [enumerate([self.whole] * self.steps)]
        index, share = self._shuffle()
        parts = min(parts, len(index))
        edges = [len(index) * n // parts for n in range(parts + 1)]
        return [self._steps(index, share, range(*pair)) for pair in pairwise(edges)]

    def _steps(self, index: NDArray[np.int64], share: NDArray[np.float64], among: range) -> Steps:
        """A fold that has run out of rows sits the last steps out."""
        for steps, folds in self._stretches(among):
            part = np.s_[folds.start : folds.stop, :, steps.start * self.size : steps.stop * self.size]
            x = self._rows.gather_inputs(index[part], folds)
            y, shares = self._rows.gather_targets(index[part], share[part], folds)
            pieces = zip(
                steps, x.split(self.size, -1), y.split(self.size, -1), shares.split(self.size, -1), strict=True
            )
            for step, step_x, step_y, step_share in pieces:
                yield step, Batch(step_x, step_y, step_share, folds)

    def _new_decks(self, seed: int) -> list[_Deck]:
        arrays = self._rows.arrays
        return [
            _Deck(np.flatnonzero(rows), seed, fold) for rows, fold in zip(arrays.training, arrays.folds, strict=True)
        ]

    def _shuffle(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The epoch's row numbers and their shares of their batches, both of shape (fold, group, row)."""
        index = np.zeros((len(self._dealt), len(self._groups), self._dealt.max()), np.int64)
        share = np.zeros(index.shape)
        for fold, count in enumerate(self._dealt.tolist()):
            orders = {seed: decks[fold].deal(count) for seed, decks in self._decks.items()}
            for group, settings in enumerate(self._groups):
                order = orders[settings.seed]
                index[fold, group, :count] = order
                share[fold, group, :count] = self._rows.weights(settings, TRAINING)[fold][order]
            in_full_batches = count - count % self.size
            share[fold, :, :in_full_batches] /= self.size
            share[fold, :, in_full_batches:count] /= max(1, count % self.size)
        return index, share

    def _stretches(self, among: range) -> Iterator[tuple[range, range]]:
        """Cuts the epoch into runs of steps, each with a run of folds that all have rows for those steps."""
        steps_by_fold = [math.ceil(count / self.size) for count in self._dealt.tolist()]
        step_values = len(among) * len(self._groups) * self.size * self._rows.x.shape[1]
        most = max(1, _VALUES_PER_COPY // step_values)
        start = 0
        for stop in sorted({*steps_by_fold, *range(most, max(steps_by_fold), most)}):
            for folds in _runs([fold in among and steps >= stop for fold, steps in enumerate(steps_by_fold)]):
                yield range(start, stop), folds
            start = stop


def _groups(configurations: Sequence[Settings]) -> Sequence[Settings]:
    """The first of each group. Groups are equally large, and agree within in seed and class weights."""
    runs = groupby(configurations, lambda each: (each.seed, each.train.class_weight))
    size = math.gcd(*(len(list(run)) for _, run in runs))
    return configurations[::size]


def _runs(flags: Sequence[bool]) -> Iterator[range]:
    """The stretches of true flags."""
    for flag, run in groupby(range(len(flags)), flags.__getitem__):
        if flag:
            places = list(run)
            yield range(places[0], places[-1] + 1)
