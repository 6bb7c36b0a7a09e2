"""The one table inside a compressed file."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from deltasweep.data.formats import suffix_of
from deltasweep.data.reading.grid import check_size
from deltasweep.errors import UserError, cause_of
from deltasweep.settings import limits
from deltasweep.support.wording import count, listing

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)  # Runtime: a password


def unpack(path: Path) -> tuple[str, bytes]:
    """The name and the content of the file inside."""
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
