"""Helpers that run deltasweep as users do, and read what it stored."""

import io
import logging
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from yaml import YAMLError

import deltasweep
from deltasweep import cli
from deltasweep.checks import sentences
from deltasweep.cli.train import preset_of
from deltasweep.cli.usage import Invocation
from deltasweep.data.loading import read_training_table
from deltasweep.errors import UserError
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.settings import DataSettings, Settings, SplitSettings, TrackingSettings
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study import loading, splitting, training
from deltasweep.study.pipeline import run_study
from deltasweep.tracking.background import BackgroundStore

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def environment(**extra):
    kept = {
        key: value
        for key, value in os.environ.items()
        if key not in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "HYDRA_FULL_ERROR")
    }
    return kept | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | extra


@contextmanager
def without_logs():
    """As in a process of deltasweep's own."""
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class Project:
    """A folder in which commands run."""

    def __init__(self, folder, uri=None):
        self.folder = folder
        self.database = folder / "mlruns" / "mlflow.db"
        self.uri = uri or f"sqlite:///{self.database}"

    def _quick(self, arguments):
        """With experiment=plain where the default would be tuned. A test of the default names experiment=auto."""
        words = list(map(str, arguments))
        if words[:1] == ["train"] and "experiment=auto" not in words:
            with chdir(self.folder), suppress(UserError, YAMLError):  # the command itself reports these
                if (choice := preset_of(Invocation.of(words))) and choice.preset == "tuned":
                    words.append("experiment=plain")
        return words

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [BIN / "deltasweep", *self._quick(arguments)],
            cwd=self.folder,
            env=environment(**(env or {})),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )

    def run(self, *arguments, **options):
        finished = self.finish(*arguments, **options)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        assert "The report could not be made" not in finished.stderr, finished.stderr
        return finished

    def refuses(self, *arguments, **options):
        """The one message with which the command fails."""
        finished = self.finish(*arguments, **options)
        error = finished.stderr
        assert finished.returncode == 1, finished.stdout + error
        assert error.startswith("Error: ") and "Traceback" not in error and "HYDRA_FULL_ERROR" not in error, error
        return error

    def finish(self, *arguments, process=False, env=None, **options):
        """Starting a process takes seconds, so only the tests that prove something by it ask for one."""
        if process:
            started = self.start(*arguments, env=env, **options)
            out, err = started.communicate(timeout=300)
            return subprocess.CompletedProcess(arguments, started.returncode, out, err)
        out, err = io.StringIO(), io.StringIO()
        with self.entered(**(env or {})), redirect_stdout(out), redirect_stderr(err):
            code = cli.run(self._quick(arguments))
        return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())

    @contextmanager
    def entered(self, **env):
        """Work in the folder, with the store's real reader and writer in this process."""
        from deltasweep.tracking.store.session import Session

        with (
            chdir(self.folder),
            patch.dict(os.environ, environment(**env), clear=True),
            patch.object(sys, "argv", sys.argv),
            patch("deltasweep.tracking.background.Pipe", Session),
            without_logs(),
        ):
            yield

    @property
    def client(self):
        import mlflow

        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(self.uri)
        return mlflow.MlflowClient()

    def runs(self, kind=None):
        """Newest first."""
        ids = [experiment.experiment_id for experiment in self.client.search_experiments()]
        return self.client.search_runs(ids, f"tags.`deltasweep.kind` = '{kind}'" if kind else "")

    def children(self, parent):
        query = f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'"
        return self.client.search_runs([parent.info.experiment_id], query)

    def artifact(self, run, name):
        return Path(self.client.download_artifacts(run.info.run_id, name))

    def pyfunc(self, uri):
        import mlflow.pyfunc

        assert self.client
        return mlflow.pyfunc.load_model(uri if isinstance(uri, str) else f"runs:/{uri.info.run_id}/model")

    def curve(self, run, name):
        """Its points in the order of their steps."""
        return sorted((point.step, point.value) for point in self.client.get_metric_history(run.info.run_id, name))

    def ids(self, status):
        """Straight from SQLite, which is quick enough to poll."""
        with closing(sqlite3.connect(self.database, timeout=30)) as database:
            return {row[0] for row in database.execute("SELECT run_uuid FROM runs WHERE status = ?", [status])}


@contextmanager
def calling(project, **settings):
    """Yields a function that makes one call to the store, as a command would."""
    with project.entered(), BackgroundStore(TrackingSettings(**settings)) as store:
        yield lambda method, *arguments: store.send(method, *arguments).result()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def background(command, port=None, env=None, **options):
    process = subprocess.Popen(
        list(map(str, command)), env=environment(**(env or {})), start_new_session=True, **options
    )
    try:
        if port:
            wait_until(lambda: process.poll() is not None or listening(port))
            assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def patients(rows=120, seed=0):
    """A small table in which the outcome depends on age and ward."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(30, 80, rows),
            "weight": random.normal(75, 12, rows).round(2),
            "ward": random.choice(["north", "south", "east"], rows),
        }
    )
    risk = (table.age - 55) / 8 + (table.ward == "north") + random.logistic(size=rows)
    return table.assign(target=np.where(risk > 0, "yes", "no"))


def train(frame=None, settings=(), *, target=None, preset=None, sweep=None, track=False, config_dir=None, **keys):
    """`deltasweep.train`, untracked. A keyword such as `train__lr` sets that key, unless `settings` or `sweep` do.

    A test of the default preset names it: preset="auto".
    """
    if not (preset or config_dir or "experiment" in {*dict(settings), *(sweep or ())}):
        preset = "plain"
    dotted = {key.replace("__", "."): value for key, value in keys.items()}
    settings = {key: value for key, value in dotted.items() if key not in (sweep or {})} | dict(settings)
    options = {"preset": preset, "sweep": sweep, "track": track, "config_dir": config_dir}
    return deltasweep.train(frame, target, settings=settings, **options)


def dataset_of(path=None, group=None, **data):
    settings = DataSettings(path=path and str(path), **data)
    return loading.checked(read_training_table(settings), Settings(settings, SplitSettings(group=group))).dataset


def notices_of(found):
    """As the terminal shows them."""
    return sentences(found.findings, cells=True)


def study_of(jobs, *listeners):
    return run_study(read_training_table, Jobs(jobs), ThreadExecutor(), listeners)


def splits_of(jobs):
    return splitting.split(loading.load(read_training_table, Jobs(jobs), ()), Jobs(jobs), ())


def outcomes_of(*configs):
    """The pipeline without its last stage."""
    jobs = [Job.of(config) for config in configs]
    splits = splits_of(jobs)
    leaderboard = training.train(splits, Jobs(jobs), ThreadExecutor(), ())
    return [leaderboard[splits.trial_of(job).key].outcome for job in jobs]


def reviews(rows=300, seed=0):
    """Four words decide the target, most of the time. The others, and the price, say nothing."""
    random = np.random.default_rng(seed)
    plain = ["the", "a", "it", "was", "so", "box", "came", "on", "time", "and", "we", "use", "this", "daily", "blue"]
    liked = random.random(rows) < 0.5
    texts = []
    for is_liked in liked ^ (random.random(rows) < 0.08):
        telling = random.choice(["superb", "lovely"] if is_liked else ["awful", "broken"])
        texts.append(" ".join(random.permutation([*random.choice(plain, 7), telling])).capitalize() + ".")
    table = pd.DataFrame({"review": texts, "price": random.uniform(5, 50, rows).round(2)})
    table.loc[::40, "review"] = None
    return table.assign(target=np.where(liked, "yes", "no"))
