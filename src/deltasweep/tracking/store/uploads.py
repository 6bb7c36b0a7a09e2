"""Puts files among the artifacts of a run or a model."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname


def store_files(files: Mapping[str, bytes], uri: str, upload: Callable[[str], object]) -> None:
    """A folder on this machine is written to directly. For any other place, MLflow uploads a folder of the files."""
    if folder := local_folder(uri):
        write_files(files, folder)
        return
    with tempfile.TemporaryDirectory(prefix="deltasweep-") as scratch:
        write_files(files, Path(scratch))
        upload(scratch)


def local_folder(uri: str) -> Path | None:
    return Path(url2pathname(urlparse(uri).path)) if uri.startswith("file:///") else None


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for inner in sorted({name.rpartition("/")[0] for name in files}):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
