"""From a path, through any packing, to the reader of its format. Parquet and JSON Lines are read here."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from deltasweep.data.formats import format_of, suffix_of
from deltasweep.data.reading.grid import Grid, check_size, check_width, pandas_of, typed_grid
from deltasweep.data.reading.statistical import read_statistical
from deltasweep.data.reading.text import decode, read_text
from deltasweep.data.reading.workbooks import read_workbook
from deltasweep.errors import UserError, cause_of
from deltasweep.findings import Finding, warning
from deltasweep.settings import DataSettings, limits
from deltasweep.support.wording import count, listing

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)  # Runtime: a password
# These keep deleted and replaced rows in their Parquet files. Only the log says which rows are the table.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def skipped_lines(settings: DataSettings) -> range | tuple[int, ...]:
    return range(1, settings.skip_rows + 1) if isinstance(settings.skip_rows, int) else settings.skip_rows


def read_grid(path: Path, settings: DataSettings) -> Grid:
    try:
        if path.is_dir():
            return _read_parquet_folder(path)
        if not path.is_file():
            raise UserError(f"There is no file {str(path)!r}. Give the path of a CSV, Excel or Parquet file.")
        check_size(path.name, path.stat().st_size)
        if format_of(path.name) == "packed":
            return _read_content(*_unpack(path), settings)
        return _read_content(path.name, path.read_bytes(), settings)
    except OSError as error:
        raise UserError(f"Could not read {path} ({cause_of(error)}).") from None


def _read_content(name: str, content: bytes, settings: DataSettings) -> Grid:
    kind = format_of(name)
    if not content:
        raise UserError(f"{name} is empty: it has no rows.")
    if kind in ("unsupported", "packed"):
        raise UserError(
            f"deltasweep cannot read {name}. Unpack it, or export it to CSV, Excel, Parquet or JSON Lines (.jsonl)."
        )
    if kind == "text":
        return read_text(name, decode(name, content, settings.encoding), settings, skipped_lines(settings))
    if kind == "json lines":
        return _read_json_lines(name, decode(name, content, settings.encoding))
    try:
        if kind == "workbook":
            return read_workbook(name, io.BytesIO(content), settings, skipped_lines(settings))
        if kind == "parquet":
            return _read_parquet(name, io.BytesIO(content))
        return read_statistical(name, content, settings.encoding)
    except UserError:
        raise
    except Exception as error:  # each library has errors of its own
        raise UserError(f"{name} is not a whole {suffix_of(name)} file ({cause_of(error)}). Save it again.") from None


def _unpack(path: Path) -> tuple[str, bytes]:
    """The name and the content of the one file inside."""
    try:
        if suffix_of(path.name) == ".zip":
            return _unzip(path)
        with _OPENERS[suffix_of(path.name)](path) as stream:
            size = stream.seek(limits.FILE_BYTES + 1)  # stops at the end, and keeps nothing in memory
            check_size(f"{path.name}, unpacked,", size)
            stream.seek(0)
            return path.stem, stream.read()
    except _DAMAGE as error:
        raise UserError(f"{path.name} cannot be unpacked ({cause_of(error)}). Give the table itself.") from None


def _unzip(path: Path) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        files = [entry for entry in files if not PurePosixPath(entry.filename).name.startswith(".")]  # macOS adds some
        if len(files) != 1:
            names = f" ({listing(entry.filename for entry in files)})" if files else ""
            raise UserError(f"{path.name} holds {count(len(files), 'file')}{names}. Give one table, unpacked or alone.")
        entry = files[0]
        check_size(f"{path.name}, unpacked,", entry.file_size)
        with archive.open(entry) as stream:
            return PurePosixPath(entry.filename).name, stream.read(entry.file_size)


def _read_parquet(name: str, content: io.BytesIO) -> Grid:
    import pyarrow.parquet as pq

    return typed_grid(name, _with_named_index(pq.read_table(content)))


def _read_parquet_folder(folder: Path) -> Grid:
    """The parts of one table, as Spark, Dask and `partition_cols` save them."""
    import pyarrow.dataset
    import pyarrow.parquet as pq

    _refuse_logged_table(folder.resolve())
    files = [path for path in folder.rglob("*") if format_of(path.name) == "parquet" and path.is_file()]
    if not files:
        raise UserError(f"{str(folder)!r} is a folder with no Parquet files. Give the path of the table itself.")
    check_size(folder.name, sum(file.stat().st_size for file in files))
    try:
        paths = pyarrow.dataset.dataset(folder.resolve(), format="parquet").files  # without _SUCCESS and the like
        parts = [pq.ParquetFile(path).read() for path in paths]
        frame = _with_named_index(pa.concat_tables(parts, promote_options="permissive"))
    except pa.ArrowException as error:
        raise UserError(f"The folder {str(folder)!r} is not one Parquet table ({cause_of(error)}).") from None

    keys = pd.DataFrame([_partition_keys(Path(path).relative_to(folder.resolve())) for path in paths], dtype="str")
    for key in keys.columns.difference(frame.columns, sort=False):
        frame[key] = keys[key].repeat([len(part) for part in parts]).array
    return replace(typed_grid(folder.name, frame), findings=_about_uneven_parts(folder.name, parts))


def _refuse_logged_table(folder: Path) -> None:
    """The folder may be such a table, hold one, or be one of its partitions."""
    root = folder
    while "=" in root.name:
        root = root.parent
    for log, kind in _LOGS.items():
        if any(folder.rglob(log)) or any(root.glob(log)):
            raise UserError(
                f"{str(folder)!r} holds {kind} table files, among which are rows that were deleted or replaced. "
                f"Read it with a {kind} library, and give deltasweep the data frame, or save that as one Parquet file."
            )


def _partition_keys(part: Path) -> dict[str, str | None]:
    """The folders named key=value. A value stays text, since Arrow's own reading makes 12 of the code 012."""
    pairs = [name.split("=", 1) for name in part.parent.parts if "=" in name]
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _about_uneven_parts(name: str, parts: list[pa.Table]) -> list[Finding]:
    columns = [set(part.column_names) for part in parts]
    shared = set.intersection(*columns)
    if not shared:
        raise UserError(f"The files in {name} share no column, so they are not one table. Give the path of one.")
    uneven = sorted(column for column in set.union(*columns) - shared if not column.startswith("__index_level_"))
    return [warning("uneven_parts", *uneven, folder=name)] if uneven else []


def _with_named_index(table: pa.Table) -> pd.DataFrame:
    frame = pandas_of(table)
    only_in_index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(only_in_index) if only_in_index else frame


def _read_json_lines(name: str, text: bytes) -> Grid:
    """By the json module, since pandas rounds a long integer that stands beside a null."""
    records = {}
    for number, line in enumerate(io.BytesIO(text), 1):
        if line.strip():
            records[number] = _json_object(name, number, line)
    check_width(name, len(set().union(*records.values())))
    return typed_grid(name, pd.DataFrame(list(records.values()), dtype=object), pd.Index(list(records), name="line"))


def _json_object(name: str, number: int, line: bytes) -> dict[str, object]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise UserError(f'Line {number} of {name} is not a JSON object. Write each row on one line: {{"age": 63}}.')
    return record
