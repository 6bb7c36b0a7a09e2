"""Writes records to MLflow runs, in few calls, and closes whatever is open when a command ends badly."""

import getpass
import math
import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from mlflow.entities import LoggedModelInput, LoggedModelOutput, Param, Run, RunTag

from deltasweep.errors import redact
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import KIND, DataSummary, Record, now
from deltasweep.tracking.store import bulk, entities, flavor
from deltasweep.tracking.store.connection import Store, machine_lock, one_short_try, owner_tags
from deltasweep.tracking.store.faults import despite_races
from deltasweep.tracking.store.git import git_tags
from deltasweep.version import code_version

_RANDOM_NAME = r"[a-z]+-[a-z]+-\d+"  # as MLflow gives to a run that has none


class Runs:
    def __init__(self, store: Store, settings: TrackingSettings) -> None:
        self.experiment_id = store.experiment_id(settings.experiment)
        self._store, self._client, self._name = store, store.client, settings.run_name
        own = {name: redact(text) for name, text in settings.tags}
        self._tags = own | _common_tags() | git_tags(store.location.database)
        self._their_params: dict[str, dict[str, str]] = {}  # of a run that was handed over, by its id
        self._open: dict[str, None] = {}  # the ids, in order
        self._moment = now()  # of all scores: MLflow then keeps once what is logged for a run, and again for its model
        self._starts: Counter[int] = Counter()
        self._experiment_uri: str = self._client.get_experiment(self.experiment_id).artifact_location.rstrip("/")
        database = store.location.database
        self._bulk_database = database if database and bulk.knows_the_tables(database) else None

    def start_top(self, record: Record, tags: Mapping[str, str]) -> str:
        """A command's own run. It fills the one that `mlflow run` has made for it, and nests under any other."""
        record = replace(record, name=self._name or record.name)
        if not (outer := self._store.outer_run()):
            return self.start(record, tags)
        if self._store.location.outer.is_handed_over and outer.info.experiment_id == self.experiment_id:
            with machine_lock(self._store.location):  # of several commands in one entry point, the first takes it
                outer = self._client.get_run(outer.info.run_id)
                if KIND not in outer.data.tags and outer.info.status in ("RUNNING", "SCHEDULED"):
                    return self._take_over(outer, record, tags)
        return self.start(record, {**tags, "mlflow.parentRunId": outer.info.run_id})

    def _take_over(self, run: Run, record: Record, tags: Mapping[str, str]) -> str:
        """It keeps its source, its params and any name that a person gave it."""
        run_id: str = run.info.run_id
        theirs = {name: text for name, text in run.data.tags.items() if name.startswith("mlflow.source.")}
        self._their_params[run_id] = run.data.params
        is_named = not (self._name or re.fullmatch(_RANDOM_NAME, run.info.run_name))
        self.reopen(run_id, None if is_named else record.name, {**record.tags, **tags, **theirs})
        return run_id

    def start(self, record: Record, tags: Mapping[str, str]) -> str:
        name = record.name and entities.fitted(record.name, entities.LONGEST_RUN_NAME)
        run = self._client.create_run(self.experiment_id, self._start_time(record), self._all_tags(record, tags), name)
        run_id: str = run.info.run_id
        self._open[run_id] = None
        return run_id

    def reopen(self, run_id: str, name: str | None, tags: Mapping[str, str]) -> None:
        self.log(run_id, Record(tags={**self._tags, **tags}))
        name = self._name or name
        self._client.update_run(run_id, "RUNNING", name and entities.fitted(name, entities.LONGEST_RUN_NAME))
        self._open[run_id] = None

    def write(self, records: Sequence[Record], run_ids: Sequence[str | None], tags: Mapping[str, str]) -> list[str]:
        """Adds each record to its open run, or to a new one where there is no id, and gives it the record's status."""
        folder = local_folder(self._experiment_uri)
        pairs = zip(records, run_ids, strict=True)
        if not (self._bulk_database and folder):
            return [self._write_by_client(record, run_id, tags) for record, run_id in pairs]
        runs = [self._with_files_written(record, run_id, tags, folder) for record, run_id in pairs]
        bulk.write(self._bulk_database, runs)
        written = [rows.run["run_uuid"] for rows in runs]
        for record, run_id in zip(records, written, strict=True):
            if record.status == "RUNNING":
                self._open[run_id] = None
            else:
                self._open.pop(run_id, None)
        return written

    def _write_by_client(self, record: Record, run_id: str | None, tags: Mapping[str, str]) -> str:
        if run_id is None:
            run_id, record = self.start(record, tags), replace(record, tags={})
        self.log(run_id, record)
        if record.status != "RUNNING":
            self.end(run_id, record.status)
        return run_id

    def _with_files_written(
        self, record: Record, open_id: str | None, tags: Mapping[str, str], folder: Path
    ) -> bulk.RunRows:
        run_id = open_id or uuid.uuid4().hex
        _write_files(flavor.files_of_run(record, run_id), folder / run_id / "artifacts")
        name = entities.fitted(record.name or run_id[:8], entities.LONGEST_RUN_NAME)
        start_time = self._start_time(record)
        all_tags = self._all_tags(record, tags) | ({} if open_id else {"mlflow.runName": name})
        run = {
            "run_uuid": run_id,
            "experiment_id": self.experiment_id,
            "name": name,
            "user_id": all_tags.get("mlflow.user", "unknown"),
            "status": record.status,
            "start_time": start_time,
            "end_time": None if record.status == "RUNNING" else max(start_time, now()),
            "artifact_uri": f"{self._experiment_uri}/{run_id}/artifacts",
        }
        params, metrics = entities.fitted_pairs(record.params), entities.metrics(record, self._moment)
        return bulk.RunRows(run, all_tags, params, metrics, record.replaces_metrics)

    def log(self, run_id: str, record: Record, model_id: str | None = None, data: DataSummary | None = None) -> None:
        """With `model_id` the metrics also count for that model and, with `data`, for that table."""
        if record.files:
            uri = self._client.get_run(run_id).info.artifact_uri
            files = flavor.files_of_run(record, run_id, model_id)
            _store_files(files, uri, partial(self._client.log_artifacts, run_id))
        if record.replaces_metrics and self._bulk_database:
            bulk.forget_metrics(self._bulk_database, run_id)
        elif record.replaces_metrics:
            record = replace(record, curves={name: self._rest(run_id, name, record) for name in record.curves})
        metrics = entities.metrics(record, self._moment, model_id, data)
        theirs = self._their_params.get(run_id, {})  # MLflow lets no param change
        params = [Param(key, text) for key, text in entities.fitted_pairs(record.params).items() if key not in theirs]
        tags = [RunTag(*pair) for pair in entities.fitted_pairs(record.tags).items()]
        self._client.log_batch(run_id, metrics, params, tags)

    def _rest(self, run_id: str, name: str, record: Record) -> dict[int, float]:
        """The points to log of a curve, in a store that cannot forget. No step is given a second value."""
        curve = record.curves[name]
        logged = {point.step: point.value for point in self._client.get_metric_history(run_id, entities.key_name(name))}
        if not (curve and logged):
            return curve
        is_the_same = all(math.isclose(logged[step], curve[step], rel_tol=1e-6) for step in logged.keys() & curve)
        if is_the_same and max(logged) <= max(curve):
            return {step: value for step, value in curve.items() if step not in logged}
        # It is an earlier winner's. The value that MLflow shows is that of the last step.
        last = curve[max(curve)]
        return {} if math.isclose(logged[max(logged)], last, rel_tol=1e-6) else {max(logged) + 1: last}

    def log_dataset(self, run_id: str, summary: DataSummary, context: str, model_id: str | None = None) -> None:
        models = [LoggedModelInput(model_id)] if model_id else None
        despite_races(lambda: self._client.log_inputs(run_id, [entities.dataset(summary, context)], models))

    def list_model(self, run_id: str, record: Record, params: dict[str, str]) -> str:
        """Put the record's model into MLflow's list of models too, where it can be registered."""
        name = entities.model_name(record.model_name)
        model = self._client.create_logged_model(self.experiment_id, name, run_id, params=params)
        model_id: str = model.model_id
        files = flavor.files_of_model(record, run_id, model_id)
        _store_files(files, model.artifact_location, partial(self._client.log_model_artifacts, model_id))
        self._client.finalize_logged_model(model_id, "READY")
        self._client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        self._client.set_tag(run_id, "model_id", model_id)
        return model_id

    def end(self, run_id: str, status: str) -> None:
        self._client.set_terminated(run_id, status)
        del self._open[run_id]

    def close(self, status: str = "FAILED", cause: str = "") -> None:
        """End the runs that are still open. If the store takes no more writes, the next command will."""
        ending = Record(tags={"failure": cause, "diverged": "false"}, status=status)
        with suppress(Exception), one_short_try():
            self.write([ending] * len(self._open), list(reversed(self._open)), {})

    def _start_time(self, record: Record) -> int:
        """Runs are listed by their start, so those that began together are set a millisecond apart, in order."""
        started = record.started or now()
        self._starts[started] += 1
        return started + self._starts[started] - 1

    def _all_tags(self, record: Record, tags: Mapping[str, str]) -> dict[str, str]:
        return entities.fitted_pairs({**self._tags, **record.tags, **tags})


def _common_tags() -> dict[str, str]:
    tags = owner_tags() | {"code_version": code_version(), "mlflow.source.name": "deltasweep"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    return tags


def _store_files(files: Mapping[str, bytes], uri: str, upload: Callable[[str], object]) -> None:
    """A folder on this machine is written to directly. For any other place, MLflow uploads a folder of the files."""
    if folder := local_folder(uri):
        _write_files(files, folder)
        return
    with tempfile.TemporaryDirectory(prefix="deltasweep-") as scratch:
        _write_files(files, Path(scratch))
        upload(scratch)


def local_folder(uri: str) -> Path | None:
    if uri.startswith("/"):  # as in an experiment that MLflow itself has made
        return Path(url2pathname(uri))
    return Path(url2pathname(urlparse(uri).path)) if uri.startswith("file:///") else None


def _write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for inner in sorted({name.rpartition("/")[0] for name in files}):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
