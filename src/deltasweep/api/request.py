"""What `train` and `inspect` are asked for: a table, and the jobs that the arguments make."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from deltasweep.api.arguments import arguments_of, jobs_from
from deltasweep.data.columns.profile import is_among
from deltasweep.data.loading import read_training_table
from deltasweep.data.reading.grid import as_pandas, plain_name
from deltasweep.data.reading.table import table_of
from deltasweep.errors import UserError
from deltasweep.findings import Finding, warning
from deltasweep.settings.jobs import Jobs
from deltasweep.study.loading import Tables


@dataclass(frozen=True)
class Request:
    frame: pd.DataFrame | None  # None: the jobs name a file
    arguments: list[str]  # as the command would take them
    jobs: Jobs

    @classmethod
    def of(
        cls,
        table: Any,
        target: Hashable | None,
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
        if not isinstance(target, Hashable) or hasattr(target, "__arrow_c_stream__"):
            raise UserError("target is the name of a column. Add your labels to the frame, or use TableClassifier.")
        column = None if target is None else plain_name(target)
        named = {"experiment": preset, "data.path": path, "data.target": column}
        given = {key: value for key, value in named.items() if value is not None}
        arguments = arguments_of(given | dict(settings or {}), sweep or {})
        return cls(frame, arguments, jobs_from(arguments, is_sweep=bool(sweep), config_dir=config_dir))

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
