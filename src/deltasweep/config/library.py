"""Composes jobs without Hydra's `main`: from arguments, or again from the configs that a run stored.

It needs no global Hydra, so it also works inside the user's own app. The files of a user's own folder come first.
"""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.types import RunMode

from deltasweep.config import CONF
from deltasweep.config.composer import ONE_AT_A_TIME, Composer, to_yaml
from deltasweep.config.folder import primary_config
from deltasweep.config.presets import choose_preset, plain, with_experiment
from deltasweep.config.sweeps import key_of, presets_sweep, refuse_huge_ranges
from deltasweep.errors import UserError
from deltasweep.settings import CONFIG_DEFAULTS
from deltasweep.settings.jobs import PLAIN, TUNED, Job, Jobs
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
_MAY_BE_OWN = {"model.activation", "model.cost", "train.optimizer", "evaluate.metric"}
_MOST_KEYS = 4  # by which the jobs are named; those of a preset differ in more, and are numbered


def jobs_of(
    arguments: Sequence[str], *, is_sweep: bool = False, folder: Path | None = None, has_frame: bool = False
) -> Jobs:
    """The jobs that `deltasweep train` would make of these arguments."""
    refuse_huge_ranges(arguments)

    def fallback(refusal: UserError) -> Jobs:
        jobs = _composed(with_experiment(arguments, PLAIN), is_sweep, folder)
        cause = refusal.args[0].removesuffix(".")
        jobs.why = plain(f"tuned does not fit this table ({cause})", could_be_tuned=False).line
        return jobs

    choice = choose_preset(arguments, is_sweep=is_sweep, folder=folder, has_frame=has_frame)
    is_tuned = choice and choice.preset == TUNED
    jobs = _composed(with_experiment(arguments, TUNED) if is_tuned else arguments, is_sweep, folder)
    jobs.why = choice.line if choice else ""
    jobs.fallback = fallback if is_tuned else None
    return jobs


def _composed(arguments: Sequence[str], is_sweep: bool, folder: Path | None) -> Jobs:
    with ONE_AT_A_TIME, primary_config(folder) as name:
        # Our own files are read once in a process. The user's may have been edited since the last call.
        composer = _new_composer(folder, name) if folder else _our_composer()
        hydra = composer.hydra_node(arguments)
        if is_sweep or hydra.mode == RunMode.MULTIRUN:
            return presets_sweep(composer, arguments, hydra.sweeper.params or {}, is_asked=is_sweep)
        return Jobs([composer.compose(arguments, 0).job()])


@cache
def _our_composer() -> Composer:
    return _new_composer(None, "train")


def _new_composer(folder: Path | None, name: str) -> Composer:
    path = create_config_search_path(f"file://{folder or CONF}")
    if folder:
        path.prepend("deltasweep", f"file://{CONF}", anchor=SearchPathQuery(provider="schema"))
    loader = ConfigLoaderImpl(path)
    no_folders = ["hydra.sweep.dir=."]  # so that no ${now:} needs a resolver
    return Composer(loader, loader.load_configuration(name, no_folders, RunMode.MULTIRUN))


def jobs_again(
    configs: Sequence[Mapping[str, Any]],
    arguments: Sequence[str],
    *,
    is_sweep: bool,
    preset: str | None = None,
    typed_keys: Sequence[str] = (),
) -> Jobs:
    """`preset` and `typed_keys` only name the run as the first one was named."""
    composer = _our_composer()
    # A sweep's functions are named again as they were swept, which changes nothing.
    swept = {key: _values_of(key, configs) for key in _MAY_BE_OWN}
    typed = {key_of(argument): argument.partition("=")[2].split(",") for argument in arguments}
    named = {key for key, values in swept.items() if len(values) > 1 and set(typed.get(key, ())) == set(values)}
    arguments = [argument for argument in arguments if key_of(argument) not in named]
    for argument in arguments:
        if composer.parse(argument).is_sweep_override() or key_of(argument) == "experiment":
            raise UserError(f"rerun changes single values, not {argument}. Start a new sweep or preset with train.")

    given = list(map(key_of, arguments))
    configs = [_upgraded(config) for config in configs]
    stored = [_repeated(Job.of(_without(config, _MAY_BE_OWN & {*given})), given) for config in configs]
    varied = [key for key in stored[0] if any(other.get(key) != stored[0][key] for other in stored)]
    defaults = CONFIG_DEFAULTS  # a stored null must not become auto again
    jobs = []
    for number, values in enumerate(stored):
        changed = {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}
        lines = [f"++{key}={hydra_value(value)}" for key, value in changed.items()]
        config = composer.compose([*lines, *arguments], number).config
        apart = {key: values.get(key) for key in varied}
        apart = apart if len(apart) <= _MOST_KEYS else {"job": f"#{number + 1}"}
        jobs.append(Job.of(config, apart, [*typed_keys, *arguments], preset))

    # Others may write to a store, so the name of a file there is no leave to run it.
    if unnamed := {key for job in jobs for key in job.settings.own_functions} - named - {*given}:
        words = shlex.join(f"{key}={','.join(swept[key])}" for key in sorted(unnamed))
        raise UserError(
            f"That run used Python code, which runs only if you name it again. If you trust it, add {words}"
        )
    again = Jobs(jobs, is_sweep=is_sweep)
    return again.as_one_run() if len(jobs) > 1 and not is_sweep else again


def _values_of(key: str, configs: Sequence[Mapping[str, Any]]) -> list[str]:
    section, name = key.split(".")
    return list(dict.fromkeys(hydra_value(config.get(section, {}).get(name)) for config in configs))


def _upgraded(config: Mapping[str, Any]) -> dict[str, Any]:
    """Up to format 3, `evaluate.baselines` could also name those that every study has."""
    evaluate = config.get("evaluate", {})
    baselines = ["boosting"] if "boosting" in (evaluate.get("baselines") or ()) else []
    return {**config, "evaluate": {**evaluate, "baselines": baselines}}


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
