"""The user's own config folder: how it is found, what its files set, and how it is laid over ours."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml.constructor import ConstructorError

from deltasweep.config import CONF
from deltasweep.config.sweeps import key_of
from deltasweep.errors import UserError
from deltasweep.settings import DEFAULTS
from deltasweep.settings.jobs import Job
from deltasweep.support.wording import hydra_value

FOUND = Path("conf")  # in the working folder
TRAIN = "train.yaml"
_OWN = "own"
_GROUPS = ("data", "model", "experiment")
_SURELY_OURS = re.compile(r"deltasweep|\b(require|fail_on|register):")  # so that no gate is ever passed over
_MISSPELT = 0.9  # the likeness of a key to one of ours
_STORE_KEYS = ("tracking.uri", "tracking.experiment", "tracking.port")


def own_folder(name: str | Path) -> Path:
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir():
        raise UserError(f"There is no folder {str(name)!r} to read configs from.")
    return folder


def is_built_in(folder: Path) -> bool:
    """Also in a checkout other than the one that runs."""
    return folder.resolve() == CONF.resolve() or (folder.resolve().parent / "src/deltasweep").is_dir()


def why_foreign(folder: Path) -> str | None:
    """What shows that it is another program's. Only the files count that would be read unasked."""
    ours = [TRAIN] if (folder / TRAIN).is_file() else sorted(path.relative_to(CONF) for path in CONF.rglob("*.yaml"))
    for file in (folder / name for name in ours):
        if not file.is_file() or _is_surely_ours(file):
            continue
        try:
            keys = own_keys(folder) if file.name == TRAIN else _keys_in(folder, file)
        except (ConstructorError, OmegaConfBaseException, UserError):
            return f"{file} holds no plain keys"
        strange = [key for key in keys if not _is_like_ours(key)]
        in_sections = [key for key in keys if "." in key]
        if set(strange) & set(in_sections) or len(strange) > len(in_sections):  # a few plain values are only notes
            return f"{file} has {strange[0]}, which is no setting of deltasweep"
    return None


def _is_surely_ours(file: Path) -> bool:
    return bool(_SURELY_OURS.search(file.read_text("utf-8", "replace")))


def _is_like_ours(key: str) -> bool:
    known = [*DEFAULTS, *_GROUPS]
    setting = ".".join(key.split(".")[:2])  # some take a mapping
    return key.startswith("hydra") or bool(difflib.get_close_matches(setting, known, 1, _MISSPELT))


def read_config(path: Path) -> dict[str, Any]:
    config: Any = OmegaConf.to_container(OmegaConf.load(path))
    if not isinstance(config, dict):
        raise UserError(f"{path} must hold keys and their values.")
    return config


def own_keys(folder: Path, arguments: Sequence[str] = ()) -> dict[str, Any]:
    """The choices and values of its train.yaml, and of the files that it or the arguments choose."""
    given = _keys_in(folder, folder / TRAIN)
    choices = given | {key_of(argument): argument.partition("=")[2] for argument in arguments}
    chosen: dict[str, Any] = {}
    for group, name in choices.items():
        if "." not in group and (folder / group).is_dir() and name in _options(folder, group):
            chosen |= _keys_in(folder, folder / group / f"{name}.yaml")
    return chosen | given


def _options(folder: Path, group: str) -> list[str]:
    return [str(file.relative_to(folder / group).with_suffix("")) for file in sorted((folder / group).rglob("*.yaml"))]


def _keys_in(folder: Path, file: Path) -> dict[str, Any]:
    """With those of the files beside it that it builds on."""
    if not file.is_file():
        return {}
    config, keys = read_config(file), dict[str, Any]()
    for entry in config.pop("defaults", None) or ():
        if isinstance(entry, dict):
            keys |= {re.sub(r"^(override )?/?", "", group): name for group, name in entry.items()}
        elif entry != "_self_":
            keys |= _keys_in(folder, file.parent / f"{entry}.yaml")
    is_global = file.parent == folder or re.search(r"(?m)^# *@package +_global_", file.read_text("utf-8"))
    return keys | dict(_flat(config, "" if is_global else f"{file.relative_to(folder).parts[0]}."))


def _flat(config: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def with_data(arguments: Sequence[str], folder: Path | None) -> list[str]:
    """A table and a target that are both named get the choices that were made for them, and never another target's."""
    typed = {key_of(argument): argument for argument in arguments}
    if folder is None or "data" in typed or not {"data.path", "data.target"} <= typed.keys():
        return list(arguments)
    path, target = (OverridesParser.create().parse_override(typed[key]) for key in ("data.path", "data.target"))

    def is_for_the_target(keys: Mapping[str, Any]) -> bool:
        return str(keys.get("data.target", target.value())).casefold() == str(target.value()).casefold()

    for name in _options(folder, "data"):
        file = folder / "data" / f"{name}.yaml"
        keys = _keys_in(folder, file) if _is_surely_ours(file) else {}  # as init's are
        if Path(str(keys.get("data.path"))).absolute() == Path(str(path.value())).absolute() and is_for_the_target(
            keys
        ):
            return [f"data={hydra_value(name)}", *arguments]
    default = own_keys(folder)
    is_anothers = default.get("data") and not target.is_sweep_override() and not is_for_the_target(default)
    return ["~data", *arguments] if is_anothers else list(arguments)


def store_keys(folder: Path, arguments: Sequence[str]) -> list[str]:
    """Where its train.yaml keeps the runs, for the commands that do not compose that file."""
    if not (folder / TRAIN).is_file():
        return []
    config, typed = OmegaConf.load(folder / TRAIN), set(map(key_of, arguments))
    values = {key: OmegaConf.select(config, key) for key in _STORE_KEYS if key not in typed}
    return [f"{key}={hydra_value(value)}" for key, value in values.items() if value is not None]


def files_used(folder: Path, jobs: Iterable[Job]) -> list[Path]:
    model = _keys_in(folder, folder / TRAIN).get("model", "mlp")
    choices = dict.fromkeys(choice for job in jobs for choice in job.choices.items())
    names = [f"{group}/{model if (group, name) == ('model', _OWN) else name}.yaml" for group, name in choices]
    return [folder / name for name in (TRAIN, *sorted(names)) if (folder / name).is_file()]


@contextmanager
def primary_config(folder: Path | None) -> Iterator[str]:
    """The name to compose from. The folder's files need hold only the defaults that they change."""
    if folder is None:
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
    ours, theirs = read_config(CONF / TRAIN), read_config(folder / TRAIN) if (folder / TRAIN).exists() else {}
    ours["model"] |= read_config(CONF / "model/mlp.yaml")

    choices: dict[str, Any] = {"data": None}
    defaults = theirs.pop("defaults", None) or []
    for entry in ours.pop("defaults") + defaults:
        if isinstance(entry, dict):
            choices |= entry
        elif entry != "_self_":
            raise UserError(f"In {folder / TRAIN}, each of the defaults must be a choice, such as model: deep.")
    choices |= {group: theirs.pop(group) for group in _GROUPS if not isinstance(theirs.get(group, {}), dict)}

    # Their model keys become a choice of that group, so that a preset or model= can still replace them.
    store.store(_OWN, {"defaults": [choices["model"], "_self_"], **theirs.pop("model", {})}, group="model")
    choices["model"] = _OWN

    # As in Hydra, their keys win over the data that they list, unless _self_ comes first.
    data, *others = ({group: choices[group]} for group in sorted(choices, key=lambda key: key.startswith("override ")))
    start = [data, "_self_"] if data in defaults and defaults[0] != "_self_" else ["_self_", data]
    store.store(f"{_OWN}_base", ours)
    store.store(f"{_OWN}_train", {"defaults": [f"{_OWN}_base", *start, *others], **theirs})
    return f"{_OWN}_train"
