"""Writes a file whole or not at all, and tells our own earlier output from anything else.

What a file looks like proves nothing: a training table may have a column `prediction`, and our workbook may since have
got another sheet. So a hidden list beside the outputs holds a hash of each one's name and bytes.
"""

import hashlib
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from deltasweep.errors import UserError

_LIST = ".deltasweep-outputs"


def check_replaceable(path: Path, overwrite: object) -> None:
    """To be asked before any work is done. A named pipe, a device or an empty file has nothing to lose."""
    if not isinstance(overwrite, bool):
        raise UserError(f"overwrite must be true or false, not {overwrite!r}.")
    if not overwrite and path.is_file() and path.stat().st_size:
        require_own(path, [path])


def require_own(path: Path, files: Iterable[Path]) -> None:
    """`path` is the one file, or the folder of the files."""
    with suppress(OSError):
        if _digest(path, files) in path.resolve().with_name(_LIST).read_bytes():
            return
    raise UserError(
        f"{path} exists, and is not known as deltasweep's own, unchanged output. "
        "Choose another place, or replace it with overwrite=true."
    )


def is_own(path: Path) -> bool:
    """Whether the file or the folder is an unchanged output."""
    with suppress(OSError, ValueError):
        listed = path.resolve().with_name(_LIST).read_bytes()
        within = [file for file in path.rglob("*") if file.is_file() and file.suffix != ".pyc"]
        return _digest(path, within if path.is_dir() else [path]) in listed
    return False


def note_as_own(path: Path, files: Iterable[Path]) -> None:
    with suppress(OSError), path.resolve().with_name(_LIST).open("ab") as listed:  # the output itself is written
        listed.write(_digest(path, files) + b"\n")


def save(pieces: Iterable[bytes], path: Path) -> None:
    if path.exists() and not path.is_file():  # a named pipe or a device
        with path.open("wb") as stream:
            stream.writelines(pieces)
        return
    path = path.resolve()  # a symlink stays, and the file behind it is replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    note_as_own(path, [path])


def _digest(path: Path, files: Iterable[Path]) -> bytes:
    digest = hashlib.sha256(bytes(Path(path.resolve().name)))
    for file in sorted(files):
        with file.open("rb") as content:
            digest.update(bytes(file.relative_to(path)) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest().encode()
