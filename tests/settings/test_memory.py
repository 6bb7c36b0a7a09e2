"""The guard's estimate, against the peak that a process reaches."""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import study_of

from deltasweep.settings.jobs import Job

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")]


def table(path, rows, numbers, postcodes):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, numbers)).round(2)).add_prefix("x")
    frame["postcode"] = [f"P{n}X" for n in random.integers(postcodes, size=rows)]
    frame["target"] = frame["x0"] + random.logistic(size=rows) > 0
    frame.to_csv(path, index=False)
    return {"path": str(path)}


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def study_with_importance(config):
    (winner,) = study_of([Job.of(config | {"device": "cpu"})]).winners
    assert winner.shown.importance
    return winner.candidate


def measure(config):
    """The growth of this process over a study, and the estimate of it."""
    study_with_importance({"train": {"epochs": 1}})  # loads the libraries
    before = memory("VmRSS")
    winner = study_with_importance(config)
    return memory("VmHWM") - before, winner.data.size(winner.settings).peak


def in_a_new_process(config):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, config).result()


@pytest.mark.soak
def test_many_categories_stay_within_the_estimate_and_their_zeros_are_not_stored(tmp_path):
    data = table(tmp_path / "table.csv", rows=20_000, numbers=3, postcodes=1_000)
    peak, estimate = in_a_new_process({"data": data, "train": {"epochs": 2}})
    assert peak < estimate
    assert peak < 6 * 16_000 * 1_000 * 4  # the folds' rows alone, with their zeros


@pytest.mark.soak
def test_dense_rows_and_a_wide_network_stay_within_the_estimate_which_is_not_far_above(tmp_path):
    data = table(tmp_path / "table.csv", rows=20_000, numbers=8, postcodes=3)
    config = {"data": data, "encode": {"bins": 30}, "model": {"hidden": [100]}, "train": {"epochs": 2, "dropout": 0.1}}
    peak, estimate = in_a_new_process(config)
    assert estimate / 3 < peak < estimate
