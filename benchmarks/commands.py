"""Whole processes, with all their imports and logging."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count

import numpy as np

from benchmarks.measure import DELTASWEEP, LAMBDAS, RATES, interleaved, joined, print_table, run, sweep_of

OURS = [DELTASWEEP, "train", "device=cpu"]
BEFORE = "the release before"
SCRIPT = [sys.executable, "-m", "benchmarks.peers.hydra_script"]
GRID_SEARCH = [sys.executable, "-m", "benchmarks.peers.grid_search", joined(RATES), joined(LAMBDAS)]
REFERENCE = sweep_of(RATES, LAMBDAS)
THOUSAND = sweep_of(np.geomspace(0.01, 2, 40), [0, *np.geomspace(0.03, 30, 24)])


def database(folder):
    return closing(sqlite3.connect(folder / "mlruns/mlflow.db"))


def logged(folder, metric):
    """Its lowest value in the folder's store."""
    with database(folder) as connection:
        return connection.execute("SELECT min(value) FROM metrics WHERE key = ?", [metric]).fetchone()[0]


def whole_processes(scratch, repeats, before):
    folders = (scratch / f"run-{n}" for n in count())

    def on_a_new_store(command, **options):
        return run(command, folder := next(folders), **options), folder

    threads = min((1, None), key=lambda threads: on_a_new_store(SCRIPT, threads=threads)[0].seconds)
    seconds, results = interleaved(
        {
            "deltasweep": lambda: on_a_new_store(OURS),
            **({BEFORE: lambda: on_a_new_store([before, *OURS[1:]])} if before else {}),
            "Hydra script": lambda: on_a_new_store(SCRIPT, threads=threads),
            "`deltasweep --help`": lambda: on_a_new_store([DELTASWEEP, "--help"]),
            "a refused setting": lambda: on_a_new_store([*OURS, "train.lr=-1"], fails=True),
        },
        repeats,
    )
    rows = [[name, f"{s:.2f}", f"{s / seconds['deltasweep']:.2f}"] for name, s in seconds.items()]
    print_table("One run, on a new store", ["", "seconds", "times ours"], rows)

    # Each contender goes on with a store in which it has one run. The peers' stores get WAL mode, as ours has.
    stores = {name: results[name][1] for name in ("deltasweep", BEFORE, "Hydra script") if name in results}
    with database(stores["Hydra script"]) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    stores["`GridSearchCV`"] = shutil.copytree(stores["Hydra script"], next(folders))
    with database(stores["`GridSearchCV`"]) as connection, connection:
        connection.execute("DELETE FROM metrics")

    def beside_a_busy_process():
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                return run(OURS + REFERENCE, stores["deltasweep"])
            finally:
                busy.kill()

    seconds, usage = interleaved(
        {
            "deltasweep": lambda: run(OURS + REFERENCE, stores["deltasweep"]),
            **({BEFORE: lambda: run([before, *OURS[1:], *REFERENCE], stores[BEFORE])} if before else {}),
            "Hydra script": lambda: run(SCRIPT + REFERENCE, stores["Hydra script"], threads=threads),
            "`GridSearchCV`": lambda: run(GRID_SEARCH, stores["`GridSearchCV`"]),
            "deltasweep, beside a busy process": beside_a_busy_process,
        },
        repeats,
    )
    best = {name: logged(folder, "cv_log_loss") for name, folder in stores.items()}
    print_table(
        "The reference sweep, on an existing store",
        ["", "seconds", "times ours", "best cv_log_loss"],
        [
            [name, f"{s:.1f}", f"{s / seconds['deltasweep']:.1f}", f"{best[name.partition(',')[0]]:.3f}"]
            for name, s in seconds.items()
        ],
    )

    # The script would take half an hour for 1,000. Its cost for each configuration does not fall with their number.
    script_alone = run(SCRIPT, stores["Hydra script"], threads=threads)
    thousand = run(OURS + THOUSAND, stores["deltasweep"])
    ours = (thousand.seconds - seconds["deltasweep"]) / (1000 - 64)
    theirs = (seconds["Hydra script"] - script_alone.seconds) / (64 - 1)
    print_table(
        "Each further configuration (timed once)",
        ["", "ms", "times ours"],
        [
            ["deltasweep, from 64 to 1,000", f"{1000 * ours:.0f}", "1.0"],
            ["Hydra script, from 1 to 64", f"{1000 * theirs:.0f}", f"{theirs / ours:.1f}"],
        ],
    )
    print(f"\nPeak memory: {usage['deltasweep'].megabytes:.0f} MB for 64, {thousand.megabytes:.0f} MB for 1,000.")


def mixed_sweep(scratch, path, repeats):
    """64 configurations each: over rates and lambdas, and over momentum, seeds, widths and epochs."""
    shared = [*OURS, f"data.path='{path}'", "data.target=Outcome"]
    shared += ["train.batch_size=32", "train.optimizer=momentum", "split.seed=0"]
    mixed = ["-m", "train.lr=0.05", "train.momentum=0,0.5,0.8,0.9", "seed=0,1,2,3"]
    mixed += ["model.hidden=[8],[16]", "train.epochs=200,300"]
    folder = scratch / "mixed"
    run(OURS, folder)
    contenders = {"plain": lambda: run(shared + REFERENCE, folder), "mixed": lambda: run(shared + mixed, folder)}
    seconds, _ = interleaved(contenders, repeats)
    rows = [[name, f"{s:.1f}", f"{s / seconds['plain']:.2f}"] for name, s in seconds.items()]
    print_table(f"Two sweeps on {path.name}", ["", "seconds", "times the plain one"], rows)
