"""Writes records to MLflow runs, in few calls, and closes whatever is open when a command ends badly."""

import getpass
import json
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, LoggedModelInput, LoggedModelOutput, Metric, Param, RunTag

from deltasweep.tracking.records import LONGEST_VALUE, Record
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.flavor import pyfunc_files
from deltasweep.tracking.store.owners import owner_tags
from deltasweep.version import code_version, git_commit


class Runs:
    def __init__(self, store: Store, experiment: str) -> None:
        self.store, self._client = store, store.client
        self.experiment_id = store.experiment_id(experiment)
        self._open: list[str] = []
        self._tags = owner_tags() | {"code_version": code_version(), "mlflow.source.name": "deltasweep"}
        with suppress(KeyError, OSError):  # a container's user may have no name
            self._tags["mlflow.user"] = getpass.getuser()
        if commit := git_commit():
            self._tags["mlflow.source.git.commit"] = commit
        self._scratch = Path(tempfile.mkdtemp(prefix="deltasweep-"))
        self._staged: dict[str, bytes] = {}

    def start(self, name: str | None, tags: Mapping[str, str]) -> str:
        tags = {key: value[:LONGEST_VALUE] for key, value in {**self._tags, **tags}.items()}
        run_id: str = self._client.create_run(self.experiment_id, tags=tags, run_name=name and name[:240]).info.run_id
        self._open.append(run_id)
        return run_id

    def reopen(self, run_id: str) -> None:
        self.log(run_id, Record(tags=self._tags))
        self._client.update_run(run_id, "RUNNING")
        self._open.append(run_id)

    def log(
        self, run_id: str, record: Record, model_id: str | None = None, data: Mapping[str, Any] | None = None
    ) -> None:
        """With `model_id` the metrics also count for that model and, with `data`, for that table."""
        # Files first: storing them reads the run back, which is quicker while it has no metrics.
        if record.files:
            self._client.log_artifacts(run_id, str(self._stage(record.files)))
        now = int(time.time() * 1000)
        name, digest = (data["file"], data["hash"]) if data else (None, None)
        metrics = [Metric(key, value, now, 0, model_id, name, digest) for key, value in record.metrics.items()]
        for key, curve in record.curves.items():
            metrics += [Metric(key, value, now, epoch) for epoch, value in curve.items()]
        params = [Param(key, value[:LONGEST_VALUE]) for key, value in record.params.items()]
        tags = [RunTag(key, value[:LONGEST_VALUE]) for key, value in record.tags.items()]
        self._client.log_batch(run_id, metrics, params, tags)

    def log_dataset(self, run_id: str, summary: Mapping[str, Any], model_id: str | None = None) -> None:
        source = json.dumps({"uri": summary["file"]})
        dataset = Dataset(
            summary["file"], summary["hash"], "local", source, profile=json.dumps({"num_rows": summary["rows"]})
        )
        self._client.log_inputs(run_id, [DatasetInput(dataset)], [LoggedModelInput(model_id)] if model_id else None)

    def list_model(self, run_id: str, record: Record) -> str:
        """Put the record's model into MLflow's list of models too, where it can be registered."""
        model_id: str = self._client.create_logged_model(self.experiment_id, "model", run_id).model_id
        self._client.log_model_artifacts(model_id, str(self._stage(record.files) / "model"))
        self._client.finalize_logged_model(model_id, "READY")
        self._client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        self._client.set_tag(run_id, "model_id", model_id)
        return model_id

    def end(self, run_id: str, status: str) -> None:
        self._client.set_terminated(run_id, status)
        self._open.remove(run_id)

    def close(self, status: str = "FAILED", cause: str = "") -> None:
        """End the runs that are still open. If the store takes no more writes, the next command will."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        with suppress(Exception):
            for run_id in self._open[::-1]:
                self.log(run_id, Record(tags={"failure": cause, "diverged": "false"}))
                self.end(run_id, status)

    def _stage(self, files: dict[str, bytes]) -> Path:
        """A folder with just these files. Those that the last run had too, such as the model's code, stay."""
        if "model/model.json" in files:
            files = files | {f"model/{name}": content for name, content in pyfunc_files().items()}
        if self._staged.keys() - files.keys():
            shutil.rmtree(self._scratch)
            self._staged = {}
        for name, content in files.items():
            if name not in self._staged:
                (self._scratch / name).parent.mkdir(parents=True, exist_ok=True)
            if self._staged.get(name) != content:
                (self._scratch / name).write_bytes(content)
        self._staged = files
        return self._scratch
