"""A stored model's files, byte for byte."""

import tempfile
from pathlib import Path

import mlflow.artifacts

from deltasweep.tracking.store import models
from deltasweep.tracking.store.connection import Store


def download(store: Store, uri: str) -> dict[str, bytes]:
    models.load_model(store, uri)  # it refuses, with the cause, whatever is no model of ours
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch))
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
