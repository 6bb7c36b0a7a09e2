"""Lets Hydra compose a command's config, and hands that to the command."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from importlib import import_module
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from deltasweep.cli.commands import COMMANDS
from deltasweep.cli.completion import is_completion
from deltasweep.cli.invocation import Invocation
from deltasweep.cli.terminal import Terminal
from deltasweep.config import CONF
from deltasweep.config.multirun import Multirun
from deltasweep.config.own_folder import own_folder, primary_config
from deltasweep.config.sweeps import refuse_huge_ranges


class _PastHydra(BaseException):
    """Carries a command's error out through Hydra, which would print the overrides, passwords and all."""


def run_command(invocation: Invocation) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, instead of printing them and exiting
    with Terminal(invocation) as terminal:
        command = import_module(f"deltasweep.cli.{invocation.command.replace('-', '_')}")
        if invocation.command == "rerun":  # its config comes from the store
            command.run(terminal)
            return
        if not is_completion(invocation.typed):
            terminal.status.begin("Composing the jobs")
        refuse_huge_ranges(invocation.arguments)
        task = _SweepingTask if hasattr(command, "run_sweep") else _Task
        try:
            _hydra_main(invocation, task(command, terminal))
        except _PastHydra as carrier:
            raise carrier.args[0] from None


class _Task:
    """What Hydra calls with a config."""

    def __init__(self, command: Any, terminal: Terminal) -> None:
        self.command, self.terminal = command, terminal

    def __call__(self, cfg: DictConfig) -> Any:
        try:
            config = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
            with chdir(HydraConfig.get().runtime.cwd):  # paths are the user's, even with hydra.job.chdir
                return self.command.run(config, self.terminal)
        except Exception as error:
            raise _PastHydra(error) from None


class _SweepingTask(_Task):
    """The fused sweeper gives this one a whole multirun."""

    def take_sweep(self, multirun: Multirun) -> Any:
        return self.command.run_sweep(multirun, self.terminal)


def _hydra_main(invocation: Invocation, task: _Task) -> None:
    arguments = [*getattr(task.command, "OVERRIDES", []), *invocation.arguments]
    if invocation.sweeps:
        arguments.append("-m")

    config = CONF / COMMANDS[invocation.command].config
    own = own_folder(invocation.config_dir) if invocation.config_dir else None
    if own:
        arguments += ["--config-dir", str(config.parent)]  # Hydra looks there last

    sys.argv = ["deltasweep", *arguments]
    with primary_config(own) if config.name == "train" else nullcontext(config.name) as name, _without_help_checks():
        hydra.main(str(own or config.parent), name, version_base="1.3")(task)()


@contextmanager
def _without_help_checks() -> Iterator[None]:
    """From Python 3.14 on, argparse insists that help is a string. One of Hydra 1.3's is a lazy object."""
    check = getattr(ArgumentParser, "_check_help", None)
    ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        ArgumentParser._check_help = check  # type: ignore[attr-defined]
