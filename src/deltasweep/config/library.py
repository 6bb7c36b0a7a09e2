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
from deltasweep.settings.jobs import Job, Jobs


def jobs_of(arguments: Sequence[str], *, is_sweep: bool = False, folder: Path | None = None) -> Jobs:
    """The jobs that `deltasweep train` would make of these arguments."""
    refuse_huge_ranges(arguments)
    with ONE_AT_A_TIME, primary_config(folder) as name:
        # Our own files are read once in a process. The user's may have been edited since the last call.
        composer = _new_composer(folder, name) if folder else our_composer()
        hydra = composer.hydra_node(arguments)
        if is_sweep or hydra.mode == RunMode.MULTIRUN:
            return sweep_of(composer, with_preset(arguments, hydra.sweeper.params or {}))
        return Jobs([Job.of(composer.compose(arguments, 0).config, overrides=arguments)])


@cache
def our_composer() -> Composer:
    return _new_composer(None, "train")


def _new_composer(folder: Path | None, name: str) -> Composer:
    path = create_config_search_path(f"file://{folder or CONF}")
    if folder:
        path.prepend("deltasweep", f"file://{CONF}", anchor=SearchPathQuery(provider="schema"))
    loader = ConfigLoaderImpl(path)
    no_folders = ["hydra.sweep.dir=."]  # so that no ${now:} needs a resolver
    return Composer(loader, loader.load_configuration(name, no_folders, RunMode.MULTIRUN))
