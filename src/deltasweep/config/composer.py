"""Composes each job's config as stock Hydra would, at a small part of the cost.

Stock Hydra reads and merges every YAML file again for each job. Here that is done once for each choice of
config groups, and a job's value overrides are applied to fresh copies of just the sections that they touch.
"""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any

import yaml
from hydra._internal.config_loader_impl import get_overrides_dirname
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from deltasweep.errors import UserError, redact
from deltasweep.hydra_patches import apply_overrides, check_hydra_folder
from deltasweep.settings.jobs import PLAIN, Job

ONE_AT_A_TIME = RLock()  # Hydra's plugin registry and config store belong to the whole process


def job_of(
    config: Mapping[str, Any], swept: Mapping[str, Any] | None, overrides: Sequence[str], choices: Mapping[str, Any]
) -> Job:
    """Of a config that Hydra composed from these choices of its groups."""
    if not isinstance(name := config.get("data", {}), Mapping):
        raise UserError(f"There is no data={name}, which would be conf/data/{name}.yaml. For a table, set data.path.")
    return replace(Job.of(config, swept, overrides, choices.get("experiment") or PLAIN), choices=dict(choices))


@dataclass(frozen=True)
class Composed:
    overrides: list[str]
    config: dict[str, Any]  # resolved
    raw: dict[str, Any]  # with its interpolations
    hydra: dict[str, Any]  # the parts of the hydra node that differ between jobs
    shared_hydra: str  # the rest, as YAML
    hidden_folder: str | None

    def job(self, swept: Mapping[str, Any] | None = None) -> Job:
        return job_of(self.config, swept, self.overrides, self.hydra["runtime"]["choices"])

    def save(self) -> None:
        """The job's folder and its .hydra files."""
        folder = Path(self.hydra["runtime"]["output_dir"], self.hidden_folder or "")
        folder.mkdir(parents=True, exist_ok=True)
        if self.hidden_folder:
            check_hydra_folder(folder, self.config.get("overwrite", False))
            hydra = self.shared_hydra + to_yaml({"hydra": self.hydra}).removeprefix("hydra:\n")
            for name, text in (("config", to_yaml(self.raw)), ("hydra", hydra), ("overrides", to_yaml(self.overrides))):
                (folder / f"{name}.yaml").write_text(redact(text), "utf-8")


class Composer:
    def __init__(self, loader: ConfigLoader, master: DictConfig) -> None:
        self._master = master
        self._parser = OverridesParser.create(config_loader=loader)
        self._parsed: dict[str, Override] = {}
        self._options = cache(loader.get_group_options)  # it lists folders
        self._base = cache(lambda groups: _Base(loader.load_sweep_config(master, list(groups))))

    def parse(self, line: str) -> Override:
        with ONE_AT_A_TIME:
            if line not in self._parsed:
                (self._parsed[line],) = self._parser.parse_overrides([line])
            return self._parsed[line]

    def compose(self, overrides: Sequence[str], number: int) -> Composed:
        with ONE_AT_A_TIME:
            groups = tuple(line for line in overrides if self._is_group(line))
            values = [self.parse(line) for line in overrides if line not in groups]
            return self._base(groups).apply(values, [self.parse(line) for line in overrides], number)

    def hydra_node(self, arguments: Sequence[str]) -> DictConfig:
        """Hydra's own settings, such as a preset's sweep, under the groups that the arguments fix."""
        with ONE_AT_A_TIME:
            fixed = [line for line in arguments if not self.parse(line).is_sweep_override()]
            node: DictConfig = self._base(tuple(filter(self._is_group, fixed))).cfg.hydra
            return node

    def _is_group(self, line: str) -> bool:
        override = self.parse(line)
        key = override.key_or_group
        is_group = key in self._master.hydra.runtime.choices or bool(self._options(key))
        return is_group and not isinstance(override.value(), dict)


class _Base:
    """The config of one choice of groups, which each job changes in place after undoing the last one's changes."""

    def __init__(self, cfg: DictConfig) -> None:
        self.cfg = cfg
        self._touched: set[str] = set()
        self._raw = _plain(cfg)
        hydra = self._raw.pop("hydra")
        self._hydra = {key: hydra.pop(key) for key in ("overrides", "job", "runtime")}
        self._shared_hydra = to_yaml({"hydra": hydra})

    def apply(self, values: list[Override], overrides: list[Override], number: int) -> Composed:
        cfg, lines = self.cfg, [str(override.input_line) for override in overrides]
        with open_dict(cfg):
            for key in self._touched:
                if key in self._raw:
                    cfg[key] = self._raw[key]
                else:
                    cfg.pop(key, None)
        self._touched = {override.key_or_group.split(".")[0].split("[")[0] for override in values}
        apply_overrides(values, cfg)

        raw = {key: value for key, value in self._raw.items() if key in cfg.keys()}  # noqa: SIM118 (sees ??? too)
        for key in sorted(self._touched.intersection(cfg.keys())):
            node = cfg._get_node(key)
            raw[key] = _plain(node) if OmegaConf.is_config(node) else node._value()  # type: ignore[union-attr]
        hydra = copy.deepcopy(self._hydra)
        job, naming = hydra["job"], hydra["job"]["config"]["override_dirname"]
        hydra["overrides"]["task"] = lines
        job.update(id=str(number), num=number, override_dirname=get_overrides_dirname(overrides, **naming))
        with read_write(cfg.hydra):
            for key in ("id", "num", "override_dirname"):
                cfg.hydra.job[key] = job[key]
            output_dir = str(Path(cfg.hydra.sweep.dir, str(cfg.hydra.sweep.subdir)).absolute())
            hydra["runtime"]["output_dir"] = cfg.hydra.runtime.output_dir = output_dir

        config, text = raw, repr(raw)
        if "${" in text or "???" in text:
            with _as_hydras_config(cfg) if "${hydra:" in text else nullcontext():
                config = {key: _resolved(cfg[key]) for key in raw}
        return Composed(lines, config, raw, hydra, self._shared_hydra, cfg.hydra.output_subdir)


@contextmanager
def _as_hydras_config(cfg: DictConfig) -> Iterator[None]:
    """`${hydra:...}` reads one global config, which may be that of the user's own app."""
    holder = HydraConfig.instance()
    before = holder.cfg
    holder.set_config(cfg)
    try:
        yield
    finally:
        holder.cfg = before


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node, enum_to_str=True)


def _resolved(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if OmegaConf.is_config(node) else node


class _Dumper(yaml.CSafeDumper):
    """Quotes text such as 1e3, which Hydra, unlike plain YAML, would read back as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d[\d_.]*[eE][-+]?\d+$"), list("-+0123456789")
)


def to_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
