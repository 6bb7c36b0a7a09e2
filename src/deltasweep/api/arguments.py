"""Python values as the command's arguments, so that both doors lead to the same jobs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from deltasweep.config.library import jobs_of, own_folder
from deltasweep.config.messages import explain
from deltasweep.errors import UserError
from deltasweep.settings.jobs import Jobs
from deltasweep.settings.own import Own, is_object
from deltasweep.support.wording import hydra_value, listing


def arguments_of(settings: Mapping[str, Any], sweep: Mapping[str, Any]) -> list[str]:
    for key in [*settings, *sweep]:
        if str(key).lstrip("+~").startswith(("hydra.", "hydra/")):
            raise UserError(f"{key} is for the command line. From Python, cluster.address trains elsewhere.")
    if both := settings.keys() & sweep.keys():
        raise UserError(f"{min(both)} is both set and swept. Leave one out.")
    fixed = [f"{key}={hydra_value(plain(value))}" for key, value in settings.items()]
    return fixed + [f"{key}={_choices(key, values)}" for key, values in sweep.items()]


def jobs_from(arguments: list[str], *, is_sweep: bool, config_dir: str | Path | None) -> Jobs:
    try:
        return jobs_of(arguments, is_sweep=is_sweep, folder=own_folder(config_dir) if config_dir else None)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise UserError(explain(error)) from None


def sections_of(settings: Mapping[str, Any] | None, *names: str) -> dict[str, dict[str, Any]]:
    """Dotted keys by their section, of which only these are known."""
    sections: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in (settings or {}).items():
        section, _, name = key.partition(".")
        if section not in sections:
            raise UserError(f"{key} does not apply here. The keys begin with one of: {listing(names)}.")
        sections[section][name] = plain(value)
    return sections


def plain(value: Any) -> Any:
    """Paths, NumPy's and pandas' values, ranges, sets and the user's functions as the types that a config has."""
    if callable(value):
        raise UserError("A bare function is no setting. Wrap it in deltasweep.Activation, Cost or Metric.")
    if is_object(value):
        return Own.of_object(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in value]
    return value


def _choices(key: str, values: Any) -> str:
    """Text is in Hydra's own grammar, such as interval(0,1)."""
    if isinstance(values, str):
        return values
    choices = plain(values)
    if not isinstance(choices, list) or not choices:
        raise UserError(f"To sweep {key}, give a list of its values, not {values!r}.")
    return ",".join(map(hydra_value, choices))
