"""What `experiment=auto` means: tuned for the user's own table, and plain where they have a network in mind.

It is settled from the keys alone, before Hydra composes, because the preset decides what is composed.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from deltasweep.config.sweeps import key_of
from deltasweep.errors import UserError
from deltasweep.settings import AUTO
from deltasweep.settings.jobs import PLAIN, TUNED, shapes_the_network
from deltasweep.support.wording import hydra_value

_ABOUT_A_SWEEP = ("hydra.mode", "hydra.sweeper", "hydra/sweeper")


class Choice(NamedTuple):
    preset: str
    line: str  # tells the user which and why


def plain(cause: str, *, could_be_tuned: bool = True) -> Choice:
    advice = " For a stronger model, add experiment=tuned." if could_be_tuned else ""
    return Choice(PLAIN, f"Using experiment=plain, one small network, because {cause}.{advice}")


def choose_preset(
    arguments: Sequence[str], *, is_sweep: bool, folder: Path | None, has_frame: bool = False
) -> Choice | None:
    """None if the user has named a preset."""
    given = _own_defaults(folder) | {key_of(argument): argument.partition("=")[2] for argument in arguments}
    if given.pop("experiment", AUTO) != AUTO:
        return None
    if given.get("model.start", "null") != "null":
        return plain("tuned cannot go on from model.start", could_be_tuned=False)
    if given.get("split.folds") == "0":
        return plain("tuned cannot work with split.folds=0", could_be_tuned=False)
    if is_sweep or any(key.startswith(_ABOUT_A_SWEEP) for key in given):
        return plain("this is a sweep")
    if not has_frame and given.get("data.path", "null") == "null":
        return plain("this is the bundled table")
    for key in given:
        is_own_group = folder and not key.startswith("hydra") and (folder / key).is_dir()  # it may set any key
        if is_own_group or shapes_the_network(key):
            return plain(f"you set {key}")
    return Choice(
        TUNED, "Using experiment=tuned, as for any table of your own. For a quick look, add experiment=plain."
    )


def with_experiment(arguments: Sequence[str], preset: str) -> list[str]:
    return [f"experiment={preset}", *(argument for argument in arguments if key_of(argument) != "experiment")]


def _own_defaults(folder: Path | None) -> dict[str, str]:
    """What the user's config folder sets, as it would be typed."""
    if folder is None:
        return {}
    config = read_config(folder / "train.yaml") if (folder / "train.yaml").exists() else {}
    choices = [entry for entry in config.pop("defaults", []) if isinstance(entry, dict)]
    given = {key.removeprefix("override "): value for each in (*choices, config) for key, value in _flat(each)}
    return ({"model": "mlp"} if (folder / "model/mlp.yaml").exists() else {}) | given


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", hydra_value(value)


def read_config(path: Path) -> dict[str, Any]:
    config: Any = OmegaConf.to_container(OmegaConf.load(path))
    if not isinstance(config, dict):
        raise UserError(f"{path} must hold keys and their values.")
    return config
