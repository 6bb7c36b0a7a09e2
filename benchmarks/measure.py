"""Timing, and the tables that the benchmarks print."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[1]
DELTASWEEP = str(Path(sys.executable).with_name("deltasweep"))
RATES = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2]
LAMBDAS = [0, 0.03, 0.1, 0.3, 1, 3, 10, 30]


def joined(values):
    return ",".join(f"{value:.4g}" for value in values)


def sweep_of(rates, lambdas):
    return ["-m", f"train.lr={joined(rates)}", f"train.l2_lambda={joined(lambdas)}"]


def interleaved(contenders, repeats):
    """Each contender's median seconds and last result. They take turns, so that drift hits all alike."""
    seconds, results = {name: [] for name in contenders}, {}
    for _ in range(repeats):
        for name, compared in contenders.items():
            start = time.perf_counter()
            results[name] = compared()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the resident memory of all its processes together


def run(command, folder, *, threads=None, fails=False):
    """Run a command as a whole process in a folder, on the store in that folder."""
    (folder / "mlruns").mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlruns/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "PYTHONPATH": str(ROOT),
        **({"OMP_NUM_THREADS": str(threads)} if threads else {}),
    }
    start, peak = time.perf_counter(), 0
    with (folder / "output.txt").open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.25)
    if bool(process.returncode) != fails:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{(folder / 'output.txt').read_text()[-2000:]}")
    return Usage(time.perf_counter() - start, peak / 2**20)


def print_table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)
