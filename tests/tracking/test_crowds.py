"""Many commands at once, and processes that die under a sweep."""

import os
import signal
from contextlib import ExitStack

import pytest
from support import BIN, Project, background, free_port, outcomes_of, wait_until

pytestmark = pytest.mark.soak


def test_eight_commands_started_together_on_an_empty_folder(tmp_path):
    project = Project(tmp_path)
    processes = [project.start("train", f"seed={seed}", "train.epochs=10") for seed in range(8)]
    assert [(process.communicate(timeout=280)[1], process.returncode) for process in processes] == [("", 0)] * 8
    assert sorted((run.data.params["seed"], run.info.status) for run in project.runs()) == [
        (str(seed), "FINISHED") for seed in range(8)
    ]


def test_a_cluster_that_loses_a_worker_gives_the_local_results(project, tmp_path):
    from distributed import Client

    port = free_port()
    address, quiet = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with ExitStack() as stack:
        stack.enter_context(background([BIN / "dask", "scheduler", "--port", port, *quiet], port, cwd=tmp_path))
        command = [BIN / "dask", "worker", address, "--nthreads", "1", "--no-nanny", *quiet, "--name"]
        workers = {name: stack.enter_context(background([*command, name], cwd=tmp_path)) for name in "ab"}
        client = stack.enter_context(Client(address))
        client.wait_for_workers(2, timeout=60)
        sweep = project.start(
            "train",
            "-m",
            "train.lr=0.05,0.1,0.2",
            "train.l2_lambda=range(4)",
            "train.epochs=1000",
            "memory_mb=1",
            f"cluster.address={address}",
        )

        def tables_holder():
            """The worker that has the table, once it is training a block."""
            busy, names = client.processing(), client.scheduler_info()["workers"]
            for worker, keys in client.has_what().items():
                if any("table" in str(key) for key in keys) and any("work" in str(key) for key in busy[worker]):
                    return names[worker]["name"]

        found = []
        wait_until(lambda: found.append(tables_holder()) or found[-1] or sweep.poll() is not None)
        assert found[-1], sweep.communicate()[1]
        os.killpg(workers[found[-1]].pid, signal.SIGKILL)
        assert (sweep.communicate(timeout=200)[1], sweep.returncode) == ("", 0)
        assert len(client.nthreads()) == 1

    children = project.children(project.runs("sweep")[0])
    rates = [{key: float(child.data.params[f"train.{key}"]) for key in ("lr", "l2_lambda")} for child in children]
    local = outcomes_of(*({"train": rate | {"epochs": 1000}} for rate in rates))
    assert len(children) == 12
    for child, outcome in zip(children, local, strict=True):
        assert child.data.metrics["cv_log_loss"] == pytest.approx(outcome.metrics["cv_log_loss"], abs=1e-5)


def test_a_launched_job_that_dies_takes_no_other_with_it(project):
    """A callback of Hydra's kills the process of one job as that job starts."""
    (project.folder / "killer.py").write_text(
        "import os, signal\n"
        "from hydra.experimental.callback import Callback\n"
        "class Killer(Callback):\n"
        "    def on_job_start(self, config, **_):\n"
        "        if config.train.epochs == 6:\n"
        "            os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "+hydra.callbacks.kill._target_=killer.Killer"]
    project.run("train", "-m", *launcher, "train.epochs=5,6,7", process=True, env={"PYTHONPATH": str(project.folder)})
    statuses = {child.info.run_name: child.info.status for child in project.children(project.runs("sweep")[0])}
    assert statuses == {"epochs=5": "FINISHED", "epochs=6": "FAILED", "epochs=7": "FINISHED"}
