"""The training table followed by the file of `split.test_path`, which is read as a trained model would read it."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from deltasweep.data.columns.profile import is_among
from deltasweep.data.dataset import Dataset
from deltasweep.data.loading import derived_table, known_levels, labelled_rows
from deltasweep.data.reading.table import Table, read_table
from deltasweep.errors import UserError
from deltasweep.findings import in_file, note, warning
from deltasweep.settings import DataSettings


@dataclass(frozen=True, kw_only=True)
class TwoFiles(Dataset):
    """Its columns, levels and classes are those of the first file alone."""

    first: Dataset
    second: Dataset

    @property
    def in_test_file(self) -> NDArray[np.bool_]:
        return np.arange(len(self.labels)) >= len(self.first.labels)

    @property
    def absent_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.first.absent_columns, *self.second.absent_columns]))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.first.digest} {self.second.digest}".encode()).hexdigest()[:32]

    def summary(self) -> dict[str, Any]:
        return self.first.summary() | {"hash": self.digest}

    def describe(self) -> list[str]:
        about_columns, about_target = self.second.describe()
        return [*self.first.describe(), f"Tested on {about_columns}", about_target]


def with_test_file(first: Dataset, path: str, settings: DataSettings, group: str | None) -> TwoFiles:
    second = _read_like(first, path, settings, group)
    columns = {name: _joined(cells, second.features[name]) for name, cells in first.features.items()}
    table = _one_table(first, second)
    features = pd.DataFrame(columns, index=table.cells.index)
    return TwoFiles(
        features=features,
        compared=features[[name for name in first.compared if name in features] or features.columns],
        labels=np.concatenate([first.labels, second.labels]),
        groups=np.concatenate([first.groups, first.groups.max() + 1 + second.groups]),
        schema=first.schema,
        target=first.target,
        findings=first.findings + in_file(second.name, second.findings),
        table=table,
        group_names=_both(first.group_names, second.group_names),
        weights=_both(first.weights, second.weights),
        first=first,
        second=second,
    )


def _read_like(first: Dataset, path: str, settings: DataSettings, group: str | None) -> Dataset:
    file = Path(path).expanduser()
    if not file.is_file():
        raise UserError(f"There is no file {path!r}. Set split.test_path to a CSV, Excel or Parquet file.")
    expected = [first.target.column, *(column.name for column in first.schema.inputs)]
    notation = first.schema.notation
    settings = replace(settings, decimal=notation.decimal)
    try:
        table = read_table(file, settings, expected, first.header, levels=known_levels(first.schema, first.target))
        schema = replace(first.schema, notation=replace(notation, decimal=table.decimal or notation.decimal))
        schema.places(table.cells)
        table = derived_table(table, schema, settings)
        target = first.target_kind.as_named_in(table)
        # `auto` may have found the group, so it is not demanded here.
        lacks_group = first.group_names is not None and not is_among(str(group), tuple(map(str, table.cells)))
        second = labelled_rows(table, schema, target, settings, None if lacks_group else group)
    except UserError as error:
        raise UserError(f"In split.test_path, {file.name}: {error}") from None
    if lacks_group:
        second.findings.append(warning("rows_without_a_group", str(group), rows=len(second.labels)))
        second = replace(second, group_names=np.full(len(second.labels), None))
    if settings.skip_rows:
        second.findings.append(note("same_lines_skipped"))
    return second


def _joined(first: pd.Series, second: pd.Series) -> Any:
    """A level that only the second file has comes last, and has no training rows."""
    if first.dtype != "category":
        return np.concatenate([first, second])
    with_text_levels = [cells.cat.set_categories(cells.cat.categories.astype(str)) for cells in (first, second)]
    return union_categoricals(with_text_levels)


def _both(first: NDArray[Any] | None, second: NDArray[Any] | None) -> NDArray[Any] | None:
    return None if first is None or second is None else np.concatenate([first, second])


def _one_table(first: Dataset, second: Dataset) -> Table:
    """It only numbers the rows, with the second file's after the first's. The cells stay in each file's own table."""
    start = len(first.table.all_rows)
    rows = np.concatenate([first.rows, start + second.rows])
    all_rows = pd.RangeIndex(start + len(second.table.all_rows))
    return replace(first.table, cells=pd.DataFrame(index=rows), all_rows=all_rows)
