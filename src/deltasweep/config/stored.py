"""A config as the text that a run stores, and such texts as jobs again, for `deltasweep rerun`."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import yaml

from deltasweep.config.composer import to_yaml
from deltasweep.config.library import our_composer
from deltasweep.config.sweeps import key_of
from deltasweep.errors import UserError
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.support.wording import hydra_value

# Where the first run was stored and computed. A stored URI has lost its password, too.
_NOT_REPEATED = (
    "tracking.uri",
    "tracking.resume",
    "tracking.register",
    "tracking.only_if",
    "tracking.port",
    "cluster.address",
    "overwrite",
)
_MAY_BE_OWN = {"model.activation", "model.cost", "evaluate.metric"}
_MOST_KEYS = 4  # by which the jobs are named; those of a preset differ in more, and are numbered


def jobs_again(configs: Sequence[Mapping[str, Any]], arguments: Sequence[str], *, is_sweep: bool) -> Jobs:
    composer = our_composer()
    # A sweep's functions are named again as they were swept, which changes nothing.
    swept = {key: _values_of(key, configs) for key in _MAY_BE_OWN}
    typed = {key_of(argument): argument.partition("=")[2].split(",") for argument in arguments}
    named = {key for key, values in swept.items() if len(values) > 1 and set(typed.get(key, ())) == set(values)}
    arguments = [argument for argument in arguments if key_of(argument) not in named]
    for argument in arguments:
        if composer.parse(argument).is_sweep_override() or key_of(argument) == "experiment":
            raise UserError(f"rerun changes single values, not {argument}. Start a new sweep or preset with train.")

    given = list(map(key_of, arguments))
    stored = [_repeated(Job.of(_without(config, _MAY_BE_OWN & {*given})), given) for config in configs]
    varied = [key for key in stored[0] if any(other.get(key) != stored[0][key] for other in stored)]
    defaults = Settings().flat()
    jobs = []
    for number, values in enumerate(stored):
        changed = {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}
        lines = [f"++{key}={hydra_value(value)}" for key, value in changed.items()]
        config = composer.compose([*lines, *arguments], number).config
        apart = {key: values.get(key) for key in varied}
        jobs.append(Job.of(config, apart if len(apart) <= _MOST_KEYS else {"job": f"#{number + 1}"}))

    # Others may write to a store, so the name of a file there is no leave to run it.
    if unnamed := {key for job in jobs for key in job.settings.own_functions} - named - {*given}:
        words = shlex.join(f"{key}={','.join(swept[key])}" for key in sorted(unnamed))
        raise UserError(
            f"That run used Python code, which runs only if you name it again. If you trust it, add {words}"
        )
    return Jobs(jobs, is_sweep=is_sweep)


def _values_of(key: str, configs: Sequence[Mapping[str, Any]]) -> list[str]:
    section, name = key.split(".")
    return list(dict.fromkeys(hydra_value(config.get(section, {}).get(name)) for config in configs))


def _without(config: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    """Where a function is given anew, the file of the stored one need not be there."""
    return {
        name: {key: each for key, each in value.items() if f"{name}.{key}" not in keys}
        if isinstance(value, Mapping)
        else value
        for name, value in config.items()
    }


def _repeated(job: Job, given: list[str]) -> dict[str, Any]:
    """The job's values, without those that are given anew: by themselves, or with their whole group."""
    values = job.settings.flat()
    replaced = {*given, *_NOT_REPEATED}
    # Any other name could be a key of Hydra's own, such as hydra.searchpath, which imports a package.
    extras = {key: value for key, value in job.extras.items() if re.fullmatch(r"(?!hydra$)[\w$-]+", key)}
    return {key: value for key, value in values.items() if not {key, key.partition(".")[0]} & replaced} | extras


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
