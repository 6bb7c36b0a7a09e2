"""What the API is asked for: a table, and Python values as the command's arguments, which lead to the same jobs."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from deltasweep.config.folder import own_folder, with_data
from deltasweep.config.library import jobs_of
from deltasweep.config.messages import explain
from deltasweep.data.columns.profile import is_among
from deltasweep.data.loading import read_training_table
from deltasweep.data.reading.grid import as_pandas, plain_name
from deltasweep.data.reading.table import table_of
from deltasweep.errors import UserError
from deltasweep.findings import Finding, warning
from deltasweep.settings.jobs import Jobs
from deltasweep.settings.own import Own, bare_function, is_object
from deltasweep.study.loading import Tables
from deltasweep.support.wording import hydra_value, listing


@dataclass(frozen=True)
class Request:
    frame: pd.DataFrame | None  # None: the jobs name a file
    arguments: list[str]  # as the command would take them
    jobs: Jobs

    @classmethod
    def of(
        cls,
        table: Any,
        target: Any,
        preset: str | None,
        settings: Mapping[str, Any] | None,
        sweep: Mapping[str, Any] | None,
        config_dir: str | Path | None,
    ) -> Self:
        path, frame = None, None
        if table is None or isinstance(table, str | os.PathLike):
            path = table
        elif (frame := as_pandas(table)) is None:
            raise UserError(f"The table must be a DataFrame or a path, not a {type(table).__name__}.")
        elif "data.path" in {*(settings or ()), *(sweep or ())}:
            raise UserError("The table is given both as a DataFrame and by data.path. Leave one out.")
        names = isinstance(target, list) and all(isinstance(name, str) for name in target)
        is_a_list = names and (frame is None or set(target) <= set(frame.columns))  # of the columns that hold a time
        if not (is_a_list or isinstance(target, Hashable)) or hasattr(target, "__arrow_c_stream__"):
            raise UserError("target is the name of a column. Add your labels to the frame, or use TableClassifier.")
        column = target if is_a_list or target is None else plain_name(target)
        named = {"experiment": preset, "data.path": path, "data.target": column}
        given = {key: value for key, value in named.items() if value is not None}
        arguments = arguments_of(given | dict(settings or {}), sweep or {})
        jobs = jobs_from(arguments, is_sweep=bool(sweep), config_dir=config_dir, has_frame=frame is not None)
        return cls(frame, arguments, jobs)

    @property
    def tables(self) -> Tables:
        return read_training_table if self.frame is None else partial(table_of, self.frame)

    @property
    def index(self) -> pd.Index | None:
        return None if self.frame is None else self.frame.index

    def findings(self) -> list[Finding]:
        """A frame is read as its saved file would be, and a file does not say that a column of codes is categorical."""
        if self.frame is None:
            return []
        data = self.jobs.listed[0].settings.data
        names = [plain_name(name) for name, dtype in self.frame.dtypes.items() if _has_numbered_categories(dtype)]
        return [
            warning("numbered_categories", name, fix={"data.categorical": [*data.categorical, name]})
            for name in names
            if not is_among(name, (data.target, *data.categorical, *data.drop))
        ]


def _has_numbered_categories(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf" and len(dtype.categories) > 2


def arguments_of(settings: Mapping[str, Any], sweep: Mapping[str, Any]) -> list[str]:
    for key in [*settings, *sweep]:
        if str(key).lstrip("+~").startswith(("hydra.", "hydra/")):
            raise UserError(f"{key} is for the command line. From Python, cluster.address trains elsewhere.")
    if both := settings.keys() & sweep.keys():
        raise UserError(f"{min(both)} is both set and swept. Leave one out.")
    fixed = [f"{key}={hydra_value(plain(value))}" for key, value in settings.items()]
    return fixed + [f"{key}={_choices(key, values)}" for key, values in sweep.items()]


def jobs_from(arguments: list[str], *, is_sweep: bool, config_dir: str | Path | None, has_frame: bool = False) -> Jobs:
    folder = own_folder(config_dir) if config_dir else None
    try:
        arguments = with_data([*arguments, "data.path=null"] if folder and has_frame else arguments, folder)
        return jobs_of(arguments, is_sweep=is_sweep, folder=folder, has_frame=has_frame)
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
        raise bare_function()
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
