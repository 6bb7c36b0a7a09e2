"""A Dask cluster of real processes, and CUDA where there is a GPU."""

import os
import signal
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import torch
from arrays import configuration, random_rows
from support import BIN, background, free_port, outcomes_of, wait_until

from deltasweep.data.reading.table import HEART
from deltasweep.errors import UserError
from deltasweep.training.loop import train
from deltasweep.training.packing import choose_device

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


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


def test_a_device_that_is_not_there_is_refused():
    if torch.cuda.device_count() > 7:
        pytest.skip("every device that can be named is there")
    with pytest.raises(UserError, match="no device cuda:7"):
        choose_device("cuda:7")


@cuda
@pytest.mark.parametrize("options", [{}, {"optimizer": "adam", "lr": 0.02, "batch_size": 64, "patience": 5}])
def test_cuda_gives_the_cpus_result_and_a_model_for_any_machine(options):
    assert choose_device("auto") == "cuda"
    on_gpu, on_cpu = outcomes_of(*({"device": device, "train": options} for device in ("cuda", "cpu")))
    rows = pd.read_csv(HEART)
    assert on_gpu.metrics["cv_log_loss"] == pytest.approx(on_cpu.metrics["cv_log_loss"], abs=1e-3)
    np.testing.assert_allclose(
        on_gpu.model.predict(rows).probability_1, on_cpu.model.predict(rows).probability_1, atol=1e-3
    )


@cuda
@pytest.mark.parametrize("options", [{}, {"optimizer": "adam", "batch_size": 8, "patience": 50, "target_accuracy": 1}])
def test_no_step_waits_for_the_gpu(options):
    """From the second epoch to the tenth, PyTorch raises at any synchronisation."""
    modes = iter(["error"] * 9 + ["default"] * 3)
    try:
        (fit,) = train(
            random_rows(folds=2, dtype=np.float32), [configuration(epochs=12, **options)], "cuda",
            on_progress=lambda _: torch.cuda.set_sync_debug_mode(next(modes)),
        )  # fmt: skip
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert fit.train_cost[-1] < fit.train_cost[0]
