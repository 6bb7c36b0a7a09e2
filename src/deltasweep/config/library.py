"""Composes jobs without Hydra's `main`. It needs no global Hydra, so it also works inside the user's own app."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.types import RunMode

from deltasweep.config import CONF
from deltasweep.config.composer import ONE_AT_A_TIME, Composer
from deltasweep.config.own_folder import primary_config
from deltasweep.config.sweeps import refuse_huge_ranges, sweep_of, with_preset
from deltasweep.jobs import Job, Jobs


def jobs_of(arguments: Sequence[str], *, is_sweep: bool = False, folder: Path | None = None) -> Jobs:
    """The jobs that `deltasweep train` would make of these arguments."""
    refuse_huge_ranges(arguments)
    with ONE_AT_A_TIME:  # a folder's train.yaml lies in Hydra's one config store until all its jobs are composed
        composer = composer_for(folder)
        hydra = composer.hydra_node(arguments)
        if is_sweep or hydra.mode == RunMode.MULTIRUN:
            return sweep_of(composer, with_preset(arguments, hydra.sweeper.params or {}))
        return Jobs([Job.of(composer.compose(arguments, 0).config, overrides=arguments)])


def composer_for(folder: Path | None) -> Composer:
    """Our own files are read once in a process. The user's may have been edited since the last call."""
    with ONE_AT_A_TIME:
        return _new_composer(folder) if folder else _our_composer()


@cache
def _our_composer() -> Composer:
    return _new_composer(None)


def _new_composer(folder: Path | None) -> Composer:
    path = create_config_search_path(f"file://{folder or CONF}")
    if folder:
        path.prepend("deltasweep", f"file://{CONF}", anchor=SearchPathQuery(provider="schema"))
    loader = ConfigLoaderImpl(path)
    no_folders = ["hydra.sweep.dir=."]  # so that no ${now:} needs a resolver
    return Composer(loader, loader.load_configuration(primary_config(folder), no_folders, RunMode.MULTIRUN))
