"""A Dask cluster, and CUDA where there is a GPU."""

import numpy as np
import own_functions
import pandas as pd
import pytest
import torch
from arrays import configuration, random_rows
from support import BIN, background, free_port, outcomes_of, patients

import deltasweep
from deltasweep.data.reading.table import HEART
from deltasweep.errors import UserError
from deltasweep.study.listener import Listener
from deltasweep.training.loop import train
from deltasweep.training.packing import choose_device

pytestmark = pytest.mark.slow

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.soak
def test_a_cluster_shows_its_curves_and_gives_the_local_blend_of_a_number(tmp_path, monkeypatch):
    """Its workers cannot import the user's functions."""
    from distributed import Client

    shown = {}
    monkeypatch.setattr(Listener, "curves_grew", lambda _, curves: shown.update(curves))
    table = patients().drop(columns="target")
    options = {
        "target": "age",
        "sweep": {"model.activation": ["own_functions:mish", own_functions.wave]},
        "track": False,
    }
    settings = {"train.epochs": 10, "train.bag": True, "evaluate.blend": True, "data.task": "regression"}
    settings |= {"model.cost": own_functions.log_cosh, "evaluate.metric": own_functions.cost}
    settings |= {"train.optimizer": own_functions.adamax, "train.lr": 0.02}
    settings |= {"evaluate.blend_baselines": True, "evaluate.baselines": ["boosting"], "evaluate.blend_prior": 100}
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with (
        background([BIN / "dask", "scheduler", "--port", port, *loopback], port, cwd=tmp_path),
        background([BIN / "dask", "worker", address, "--nthreads", "2", "--no-nanny", *loopback], cwd=tmp_path),
    ):
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(1)
            client.run(exec, "import deltasweep.training.loop as loop; loop.CURVE_SECONDS = 0", {})
        there = deltasweep.train(table, settings=settings | {"cluster.address": address}, **options)
    assert there.metrics == pytest.approx(deltasweep.train(table, settings=settings, **options).metrics, abs=1e-5)
    assert there.model.trees
    final = {trial.key: trial.outcome.val_cost for trial in there.winners[0].trials}
    assert {trial.key: list(curves["val_cost"]) for trial, curves in shown.items()} == {
        key: curve[:-1] for key, curve in final.items()
    }


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_auto_falls_back_from_a_gpu_that_does_not_work(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(deltasweep.Notice, match="cannot use this machine's GPU"):
        assert deltasweep.train(settings={"train.epochs": 2}, track=False).metrics["epoch"] == 2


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
