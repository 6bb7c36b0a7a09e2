"""What `experiment=auto` means: tuned for the user's own table, and plain where they have a network in mind.

It is settled from the keys alone, before Hydra composes, because the preset decides what is composed.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from deltasweep.config.folder import own_keys
from deltasweep.config.sweeps import key_of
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
    given = {key: hydra_value(value) for key, value in (own_keys(folder, arguments) if folder else {}).items()}
    given |= {"model": "mlp"} if folder and (folder / "model/mlp.yaml").exists() else {}
    given |= {key_of(argument): argument.partition("=")[2] for argument in arguments}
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
        if shapes_the_network(key):
            return plain(f"you set {key}")
    return Choice(
        TUNED, "Using experiment=tuned, as for any table of your own. For a quick look, add experiment=plain."
    )


def with_experiment(arguments: Sequence[str], preset: str) -> list[str]:
    return [f"experiment={preset}", *(argument for argument in arguments if key_of(argument) != "experiment")]
