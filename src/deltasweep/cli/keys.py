"""The keys that the commands around a stored model share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deltasweep.errors import UserError


def required_path(config: Mapping[str, Any], key: str) -> Path:
    if config[key] is None or isinstance(config[key], list | dict):
        raise UserError(f"Name one file with {key}=FILE.")
    return Path(str(config[key])).expanduser()


def model_name(config: Mapping[str, Any]) -> str | None:
    return None if config["model"] is None else str(config["model"])
