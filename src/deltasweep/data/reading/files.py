"""From a path, through any packing, to the reader of its format."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from deltasweep.data.formats import format_of, suffix_of
from deltasweep.data.reading import stored
from deltasweep.data.reading.grid import Grid, check_size
from deltasweep.data.reading.statistical import read_statistical
from deltasweep.data.reading.text import decode, read_text
from deltasweep.data.reading.workbooks import read_workbook
from deltasweep.errors import UserError, cause_of
from deltasweep.settings import DataSettings, limits
from deltasweep.support.wording import count, listing

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)  # Runtime: a password


def skipped_lines(settings: DataSettings) -> range | tuple[int, ...]:
    return range(1, settings.skip_rows + 1) if isinstance(settings.skip_rows, int) else settings.skip_rows


def read_grid(path: Path, settings: DataSettings) -> Grid:
    try:
        if path.is_dir():
            return stored.read_parquet_folder(path)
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
        return stored.read_json_lines(name, decode(name, content, settings.encoding))
    try:
        if kind == "workbook":
            return read_workbook(name, io.BytesIO(content), settings, skipped_lines(settings))
        if kind == "parquet":
            return stored.read_parquet(name, io.BytesIO(content))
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
