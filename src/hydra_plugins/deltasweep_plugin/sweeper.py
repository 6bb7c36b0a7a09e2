"""Hands a whole multirun to its task at once, instead of job by job."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class FusedSweeper(Sweeper):
    """A task takes a whole multirun if it has `take_sweep`. Any other gets Hydra's own sweeper."""

    def __init__(self, max_batch_size: int | None = None, params: dict[str, str] | None = None) -> None:
        self.max_batch_size, self.params = max_batch_size, params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.context, self.task, self.master = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> Any:
        # Hydra imports this module at the start of every app, so the imports wait until here.
        from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

        from deltasweep.config.sweeps import Multirun

        if take_sweep := getattr(self.task, "take_sweep", None):
            return take_sweep(Multirun(self.context, self.master, arguments))
        stock = BasicSweeper(self.max_batch_size, self.params)
        stock.setup(hydra_context=self.context, task_function=self.task, config=self.master)
        return stock.sweep(arguments)
