"""Composes jobs without Hydra's `main`, from our configs and from a user's own folder, whose files come first.

It needs no global Hydra, so it also works inside the user's own app.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import OmegaConf

from deltasweep.config import CONF
from deltasweep.config.composer import ONE_AT_A_TIME, Composer
from deltasweep.config.sweeps import refuse_huge_ranges, sweep_of, with_preset
from deltasweep.errors import UserError
from deltasweep.settings.jobs import Jobs

_OWN = "own"


def jobs_of(arguments: Sequence[str], *, is_sweep: bool = False, folder: Path | None = None) -> Jobs:
    """The jobs that `deltasweep train` would make of these arguments."""
    refuse_huge_ranges(arguments)
    with ONE_AT_A_TIME, primary_config(folder) as name:
        # Our own files are read once in a process. The user's may have been edited since the last call.
        composer = _new_composer(folder, name) if folder else our_composer()
        hydra = composer.hydra_node(arguments)
        if is_sweep or hydra.mode == RunMode.MULTIRUN:
            return sweep_of(composer, with_preset(arguments, hydra.sweeper.params or {}))
        return Jobs([composer.compose(arguments, 0).job()])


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


def own_folder(name: str | Path) -> Path:
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir():
        raise UserError(f"There is no folder {str(name)!r} to read configs from.")
    return folder


@contextmanager
def primary_config(folder: Path | None) -> Iterator[str]:
    """The name to compose from. A train.yaml in the folder need hold only the defaults that it changes."""
    if folder is None or not (folder / "train.yaml").exists():
        yield "train"
        return
    Plugins.instance()  # its first call fills the store with Hydra's own configs, which must outlast this block
    store = ConfigStore.instance()  # it belongs to the whole process, so it gets its contents back
    before, store.repo = store.repo, {name: copy(node) for name, node in store.repo.items()}
    try:
        yield _store_merged(folder, store)
    finally:
        store.repo = before


def _store_merged(folder: Path, store: ConfigStore) -> str:
    ours, theirs = _read(CONF / "train.yaml"), _read(folder / "train.yaml")

    choices: dict[str, Any] = {}
    for entry in ours.pop("defaults") + theirs.pop("defaults", []):
        if isinstance(entry, dict):
            choices |= entry
        elif entry != "_self_":
            raise UserError(f"In {folder / 'train.yaml'}, each of the defaults must be a choice, such as model: deep.")

    # Their model keys become a choice of that group, so that a preset or model= can still replace them.
    model = theirs.pop("model", {})
    if not isinstance(model, dict):
        choices["model"], model = model, {}
    store.store(_OWN, {"defaults": [choices["model"], "_self_"], **model}, group="model")
    choices["model"] = _OWN
    choices["experiment"] = theirs.pop("experiment", choices["experiment"])

    overrides_last = sorted(choices, key=lambda group: group.startswith("override "))
    defaults = ["_self_", *({group: choices[group]} for group in overrides_last)]
    store.store(f"{_OWN}_train", OmegaConf.merge({"defaults": defaults}, ours, theirs))
    return f"{_OWN}_train"


def _read(path: Path) -> dict[str, Any]:
    config: Any = OmegaConf.to_container(OmegaConf.load(path))
    if not isinstance(config, dict):
        raise UserError(f"{path} must hold keys and their values.")
    return config
