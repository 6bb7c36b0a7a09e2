"""Keeps Hydra from writing passwords, and from replacing a user's files. It has no setting or hook for either."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core import utils
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import OmegaConf

from deltasweep.data.outputs import check_replaceable
from deltasweep.errors import redact

_apply_overrides = ConfigLoaderImpl._apply_overrides_to_config


def apply_overrides(overrides: list[Override], cfg: Any) -> None:
    """As Hydra does, except that the names within `data.derive` are the user's own, and need no +."""

    def opened(override: Override) -> Override:
        is_open = override.key_or_group.split(".")[:2] == ["data", "derive"] and not override.is_delete()
        return replace(override, type=OverrideType.FORCE_ADD) if is_open else override

    _apply_overrides(list(map(opened, overrides)), cfg)


@cache
def patch_hydra() -> None:
    """For the whole process, so only for that of a command or of a launched job."""
    to_yaml, save_config = OmegaConf.to_yaml, utils._save_config

    def redacted_yaml(*arguments: Any, **named: Any) -> str:
        """The text of every .hydra file, multirun.yaml and --cfg."""
        return redact(to_yaml(*arguments, **named))

    def save_checked(cfg: Any, filename: str, output_dir: Path) -> None:
        if filename == "config.yaml":  # the first of the three
            check_hydra_folder(output_dir, cfg.get("overwrite", False))
        save_config(cfg, filename, output_dir)

    def result_of(job: utils.JobReturn) -> Any:
        """Hydra's own would first print a failed job's overrides."""
        if job.status == utils.JobStatus.FAILED:
            raise job._return_value
        return job._return_value

    OmegaConf.to_yaml = staticmethod(redacted_yaml)  # type: ignore[method-assign]
    ConfigLoaderImpl._apply_overrides_to_config = staticmethod(apply_overrides)  # type: ignore[method-assign]
    utils._save_config = save_checked
    utils.JobReturn.return_value = vars(utils.JobReturn)["return_value"].getter(result_of)  # type: ignore[method-assign]


def check_hydra_folder(folder: Path, overwrite: object) -> None:
    """`hydra.output_subdir` may name any folder. One that has all three files is Hydra's own."""
    files = [folder / name for name in ("config.yaml", "hydra.yaml", "overrides.yaml")]
    if not all(file.exists() for file in files):
        for file in files:
            check_replaceable(file, overwrite)
