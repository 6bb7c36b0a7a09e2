"""A user's own folder of configs, whose files come before ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from deltasweep.config import CONF
from deltasweep.errors import UserError

_OWN = "own"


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
