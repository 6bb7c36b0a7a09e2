"""A config as YAML text that Hydra reads back as the same values."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml


class _Dumper(yaml.CSafeDumper):
    """Quotes text such as 1e3, which Hydra, unlike plain YAML, would read back as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d[\d_.]*[eE][-+]?\d+$"), list("-+0123456789")
)


def to_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def resolved_to_yaml(config: Mapping[str, Any]) -> str:
    """Any `${` that is left in a resolved config is the user's text, so it is escaped."""
    return to_yaml(_map_text(config, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text)))


def resolved_from_yaml(text: str) -> dict[str, Any]:
    """The reverse, which evaluates nothing: not even the unescaped `${` of format 1's runs."""
    config: dict[str, Any] = _map_text(yaml.safe_load(text), lambda text: re.sub(r"(\\*)\1\\\$\{", r"\1${", text))
    return config


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
