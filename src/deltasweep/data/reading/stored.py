"""Formats that store names and types: Parquet, JSON Lines, Stata, SPSS and SAS."""

import io
import json
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pyarrow as pa

from deltasweep.data.formats import format_of
from deltasweep.data.reading.grid import Grid, check_size, check_width, typed_grid
from deltasweep.errors import UserError, cause_of

_TRANSPORT_ZERO = 16.0**-65  # what pandas makes of a 0 in a SAS transport file


def read_binary(name: str, content: io.BytesIO, encoding: str) -> Grid:
    match format_of(name):
        case "parquet":
            frame = _read_parquet(content)
        case "stata":
            frame = pd.read_stata(content)
        case "spss":
            if not find_spec("pyreadstat"):
                raise UserError(
                    f"{name} needs the reader for SPSS files. In deltasweep's folder, run: pip install '.[spss]'"
                )
            frame = pd.read_spss(content)
        case _:
            frame = _read_sas(name, content, encoding)
    return typed_grid(name, frame)


def read_parquet_folder(folder: Path) -> Grid:
    """The parts of one table, as Spark, Dask and `partition_cols` save them."""
    parts = [path for path in folder.rglob("*") if format_of(path.name) == "parquet" and path.is_file()]
    if not parts:
        raise UserError(f"{str(folder)!r} is a folder with no Parquet files. Give the path of the table itself.")
    check_size(folder.name, sum(part.stat().st_size for part in parts))
    try:
        return typed_grid(folder.name, _read_parquet(folder))
    except pa.ArrowException as error:
        raise UserError(f"The folder {str(folder)!r} is not one Parquet table ({cause_of(error)}).") from None


def read_json_lines(name: str, text: bytes) -> Grid:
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


def _read_parquet(source: Path | io.BytesIO) -> pd.DataFrame:
    frame = pd.read_parquet(source, to_pandas_kwargs={"integer_object_nulls": True})  # floats would lose digits
    only_in_index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(only_in_index) if only_in_index else frame


def _read_sas(name: str, content: io.BytesIO, encoding: str) -> pd.DataFrame:
    try:
        if format_of(name) == "sas":
            return pd.read_sas(content, format="sas7bdat", encoding=encoding)
        return pd.read_sas(content, format="xport", encoding=encoding).replace(_TRANSPORT_ZERO, 0.0)
    except UnicodeError:
        raise UserError(f"The text in {name} is not {encoding}. Name its encoding: data.encoding=cp1252.") from None
