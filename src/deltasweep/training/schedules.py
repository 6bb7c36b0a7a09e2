"""The factor on each configuration's learning rate at each step."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from deltasweep.settings import Settings
from deltasweep.training.rows import DeviceRows


class Schedules:
    def __init__(self, rows: DeviceRows, configurations: Sequence[Settings]) -> None:
        trains = [each.train for each in configurations]
        self._rows = rows
        self._steps = trains[0].steps_on(rows.count)
        self._epochs = np.array([train.epochs_on(rows.count) for train in trains])
        self._warmup = np.array([train.warmup_steps for train in trains])
        self._by_epoch = np.array([train.schedule == "cosine" for train in trains])
        self._by_step = np.array([train.schedule == "cosine_by_step" for train in trains])
        self._constant = all(train.schedule == "constant" and not train.warmup_steps for train in trains)

    def factors(self, epoch: int) -> Sequence[Tensor | None]:
        """For each step after `epoch` finished epochs, a tensor of shape (configuration, 1, 1). None stands for 1."""
        if self._constant:
            return [None] * self._steps
        step = epoch * self._steps + np.arange(self._steps)[:, None]
        warm = ((step + 1) / self._warmup.clip(min=1)).clip(max=1)
        after_warmup = (step - self._warmup).clip(min=0) / (self._epochs * self._steps - self._warmup).clip(min=1)
        done = self._by_epoch * epoch / self._epochs + self._by_step * after_warmup  # 0 for a constant rate
        factors = warm * (1 + np.cos(np.pi * done)) / 2
        return self._rows.tensor(factors[:, :, None, None]).unbind()
