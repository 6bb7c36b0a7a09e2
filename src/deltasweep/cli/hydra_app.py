"""Lets Hydra compose a command's config, and hands that to the command."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from deltasweep.cli import export, init, store, train, using
from deltasweep.cli.terminal import Terminal
from deltasweep.cli.usage import COMMANDS, Invocation, is_completion
from deltasweep.config import CONF
from deltasweep.config.folder import (
    FOUND,
    TRAIN,
    is_built_in,
    own_folder,
    primary_config,
    store_keys,
    why_foreign,
    with_data,
)
from deltasweep.config.presets import with_experiment
from deltasweep.config.sweeps import key_of, refuse_huge_ranges
from deltasweep.hydra_patches import patch_hydra
from deltasweep.settings.jobs import TUNED, Jobs
from deltasweep.support.wording import hydra_value, joined


class Handler(NamedTuple):
    """What a command of usage.py does. Its module imports what is heavy only when it runs."""

    run: Callable[[Any, Terminal], object]  # takes the config, as a dict
    sweep: Callable[..., object] | None = None  # takes a whole Multirun; else `run` gets each job
    overrides: tuple[str, ...] = ()
    as_typed: tuple[str, ...] = ()  # keys whose values have a grammar of their own, and need no quotes for Hydra's


def _on_jobs(look: Callable[[Jobs, Terminal], None]) -> Handler:
    """A command that takes the jobs of `train`, and writes no folder."""
    return Handler(
        lambda config, terminal: look(Jobs([train.composed_job(config)]), terminal),
        lambda multirun, terminal: look(multirun.jobs(), terminal),
        ("hydra.run.dir=.", "hydra.output_subdir=null"),
    )


HANDLERS = {
    "train": Handler(train.train, train.sweep),
    "inspect": _on_jobs(train.inspect),
    "predict": Handler(using.predict),
    "evaluate": Handler(using.evaluate),
    "compare": Handler(using.compare),
    "drift": Handler(using.drift),
    "export": Handler(export.export),
    "runs": Handler(store.runs, as_typed=("where", "sort", "delete")),
    "ui": Handler(store.ui),
    "check-gradients": _on_jobs(train.check_gradients),
    "relocate": Handler(store.relocate),
}


def run_command(invocation: Invocation) -> int:
    """Returns the exit code."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, instead of printing them and exiting
    with Terminal(invocation) as terminal:
        if invocation.command == "init":  # it makes its choices anew, whatever the folder holds
            init.init(terminal)
            return terminal.exit_code
        refuse_huge_ranges(invocation.arguments)
        invocation = terminal.invocation = _with_own_folder(invocation, terminal)
        if invocation.command == "rerun":  # its config comes from the store
            train.rerun(terminal)
            return terminal.exit_code
        if not is_completion(invocation.typed):
            terminal.status.begin("Composing the jobs")
        patch_hydra()
        _hydra_main(invocation, _Task(HANDLERS[invocation.command], terminal))
        return terminal.exit_code


def _with_own_folder(invocation: Invocation, terminal: Terminal) -> Invocation:
    """The commands that take the keys of `train` compose from it. The others learn from it where the store is."""
    composes = COMMANDS[invocation.command].config == "train" and invocation.command != "rerun"
    if invocation.config_dir:
        folder = own_folder(invocation.config_dir)
    elif not FOUND.is_dir() or is_built_in(FOUND):
        return invocation
    elif cause := why_foreign(FOUND):
        if composes and not is_completion(invocation.typed):
            terminal.warn(f"Not reading {FOUND}/, because {cause}. To read it, add --config-dir {FOUND}.")
        return invocation
    else:
        folder = FOUND

    if composes:
        options = invocation.arguments[len(invocation.overrides) :]
        arguments = [*with_data(invocation.overrides, folder), *options]
        return replace(invocation, config_dir=invocation.config_dir or str(FOUND), arguments=arguments)
    if (keys := store_keys(folder, invocation.overrides)) and not is_completion(invocation.typed):
        terminal.say(f"Using {joined(list(map(key_of, keys)))} of {folder / TRAIN}.")
    return replace(invocation, arguments=[*keys, *invocation.arguments])


class _Task:
    """What Hydra calls with a config. The fused sweeper calls `take_sweep` instead, if there is one."""

    def __init__(self, handler: Handler, terminal: Terminal) -> None:
        self.handler, self.terminal = handler, terminal
        self.take_sweep = partial(handler.sweep, terminal=terminal) if handler.sweep else None

    def __call__(self, cfg: DictConfig) -> Any:
        self.terminal.gives_a_list = HydraConfig.get().mode == RunMode.MULTIRUN
        config = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
        with chdir(HydraConfig.get().runtime.cwd):  # paths are the user's, even with hydra.job.chdir
            return self.handler.run(config, self.terminal)


def _hydra_main(invocation: Invocation, task: _Task) -> None:
    arguments = [*task.handler.overrides, *(_quoted(word, task.handler.as_typed) for word in invocation.arguments)]
    if invocation.command == "train" and (choice := train.preset_of(invocation)) and choice.preset == TUNED:
        arguments = ["hydra.mode=RUN", *with_experiment(arguments, TUNED)]  # one run, in the folder of a run
    if invocation.sweeps:
        arguments.append("-m")

    config = CONF / COMMANDS[invocation.command].config
    own = own_folder(invocation.config_dir) if invocation.config_dir else None
    if own:
        arguments += ["--config-dir", str(config.parent)]  # Hydra looks there last

    sys.argv = ["deltasweep", *arguments]
    with primary_config(own) if config.name == "train" else nullcontext(config.name) as name, _without_help_checks():
        hydra.main(str(own or config.parent), name, version_base="1.3")(task)()


def _quoted(word: str, keys: tuple[str, ...]) -> str:
    """Unless the user has quoted the whole value for Hydra already."""
    key, _, value = word.partition("=")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return word if key not in keys or is_quoted or value == "null" else f"{key}={hydra_value(value)}"


@contextmanager
def _without_help_checks() -> Iterator[None]:
    """From Python 3.14 on, argparse insists that help is a string. One of Hydra 1.3's is a lazy object."""
    check = getattr(ArgumentParser, "_check_help", None)
    ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        ArgumentParser._check_help = check  # type: ignore[attr-defined]
