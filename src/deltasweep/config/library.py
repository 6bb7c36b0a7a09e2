"""Composes jobs without Hydra's `main`. It needs no global Hydra, so it also works inside the user's own app."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.types import RunMode
from omegaconf import DictConfig

from deltasweep.config import CONF
from deltasweep.config.composer import Composer
from deltasweep.config.own_folder import primary_config
from deltasweep.config.sweeps import refuse_huge_ranges, sweep_of, with_preset
from deltasweep.jobs import Job, Jobs

_ONE_AT_A_TIME = RLock()  # Hydra's plugin registry and config store belong to the whole process


def jobs_of(arguments: Sequence[str], *, is_sweep: bool = False, folder: Path | None = None) -> Jobs:
    """The jobs that `deltasweep train` would make of these arguments."""
    with _ONE_AT_A_TIME:
        refuse_huge_ranges(arguments)
        library = Library.open(arguments, folder)
        if is_sweep or library.master.hydra.mode == RunMode.MULTIRUN:
            return sweep_of(library.composer, with_preset(arguments, library.master.hydra.sweeper.params or {}))
        return Jobs([Job.of(library.composer.compose(arguments, 0).config, overrides=arguments)])


@dataclass(frozen=True)
class Library:
    """Our config files, behind those of the user's folder."""

    master: DictConfig
    composer: Composer

    @classmethod
    def open(cls, arguments: Sequence[str], folder: Path | None = None) -> "Library":
        path = create_config_search_path(f"file://{folder or CONF}")
        if folder:
            path.prepend("deltasweep", f"file://{CONF}", anchor=SearchPathQuery(provider="schema"))
        loader = ConfigLoaderImpl(path)
        no_folders = "hydra.sweep.dir=."  # so that no ${now:} needs a resolver
        master = loader.load_configuration(primary_config(folder), [*arguments, no_folders], RunMode.MULTIRUN)
        return cls(master, Composer(loader, master))
