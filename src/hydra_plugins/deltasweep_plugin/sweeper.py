"""Hands a whole multirun to deltasweep at once, instead of job by job."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class FusedSweeper(Sweeper):
    def __init__(self, max_batch_size: int | None = None, params: dict[str, str] | None = None) -> None:
        self.max_batch_size, self.params = max_batch_size, params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> Any:
        from hydra_plugins.deltasweep_plugin._sweep import sweep

        assert self.hydra_context and self.config
        given = {argument.partition("=")[0].lstrip("+~") for argument in arguments}
        preset = [f"{key}={value}" for key, value in self.params.items() if key.lstrip("+~") not in given]
        return sweep(self.hydra_context, self.config, preset + arguments, self.max_batch_size)
