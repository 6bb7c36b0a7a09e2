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
SCRIPT = [sys.executable, "-m", "benchmarks.peers.hydra_script"]
GRID_SEARCH = [sys.executable, "-m", "benchmarks.peers.grid_search", joined(RATES), joined(LAMBDAS)]
REFERENCE = sweep_of(RATES, LAMBDAS)
THOUSAND = sweep_of(np.geomspace(0.01, 2, 40), [0, *np.geomspace(0.03, 30, 24)])


def database(folder):
    return closing(sqlite3.connect(folder / "mlruns/mlflow.db"))


def best_loss(folder):
    with database(folder) as connection:
        return (
            f"{connection.execute('SELECT min(value) FROM metrics WHERE key = ?', ['cv_log_loss']).fetchone()[0]:.3f}"
        )


def whole_processes(scratch, repeats, thousand):
    folders = (scratch / f"run-{n}" for n in count())

    def on_a_new_store(command, **options):
        return run(command, folder := next(folders), **options), folder

    threads = min((1, None), key=lambda threads: on_a_new_store(SCRIPT, threads=threads)[0].seconds)
    seconds, results = interleaved(
        {
            "deltasweep": lambda: on_a_new_store(OURS),
            "Hydra script": lambda: on_a_new_store(SCRIPT, threads=threads),
            "`deltasweep --help`": lambda: on_a_new_store([DELTASWEEP, "--help"]),
            "a refused setting": lambda: on_a_new_store([*OURS, "train.lr=-1"], fails=True),
        },
        repeats,
    )
    rows = [[name, f"{s:.2f}", f"{s / seconds['deltasweep']:.2f}"] for name, s in seconds.items()]
    print_table("One run, on a new store", ["", "seconds", "times ours"], rows)

    # Each contender goes on with a store in which it has one run. The peers' stores get WAL mode, as ours has.
    stores = {name: results[name][1] for name in ("deltasweep", "Hydra script")}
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
            "Hydra script": lambda: run(SCRIPT + REFERENCE, stores["Hydra script"], threads=threads),
            "`GridSearchCV`": lambda: run(GRID_SEARCH, stores["`GridSearchCV`"]),
            "deltasweep, beside a busy process": beside_a_busy_process,
        },
        repeats,
    )
    print_table(
        "The reference sweep, on an existing store",
        ["", "seconds", "times ours", "best cv_log_loss"],
        [
            [name, f"{s:.1f}", f"{s / seconds['deltasweep']:.1f}", best_loss(stores[name.partition(",")[0]])]
            for name, s in seconds.items()
        ],
    )

    if thousand:
        large = {
            "deltasweep": run(OURS + THOUSAND, stores["deltasweep"]),
            "Hydra script": run(SCRIPT + THOUSAND, stores["Hydra script"], threads=threads),
        }
        each = {name: (large[name].seconds - seconds[name]) / (1000 - 64) for name in large}
        print_table(
            "From 64 to 1,000 configurations (timed once)",
            ["", "seconds for 1,000", "ms for each further one", "times ours", "MB for 64", "MB for 1,000"],
            [
                [
                    name,
                    f"{large[name].seconds:.0f}",
                    f"{1000 * s:.0f}",
                    f"{s / each['deltasweep']:.1f}",
                    f"{usage[name].megabytes:.0f}",
                    f"{large[name].megabytes:.0f}",
                ]
                for name, s in each.items()
            ],
        )


def sizes(scratch, path):
    """Ten times the rows and ten times the configurations, and the tuned preset, on the large table."""
    tenth = scratch / "tenth.csv"
    tenth.write_text("".join(path.read_text().splitlines(keepends=True)[:7001]))
    few, many = sweep_of([0.1, 0.3], [1]), sweep_of([0.1, 0.3], range(10))
    cases = {
        "7,000 rows, 20 configurations": (tenth, many),
        "70,000 rows, 2 configurations": (path, few),
        "70,000 rows, 20 configurations": (path, many),
        "1,000 rows, `experiment=tuned`": (scratch / "thousand.csv", ["experiment=tuned"]),
        "70,000 rows, `experiment=tuned`": (path, ["experiment=tuned"]),
    }
    (scratch / "thousand.csv").write_text("".join(tenth.read_text().splitlines(keepends=True)[:1001]))
    run(OURS, scratch / "sizes")
    rows = []
    for name, (table, arguments) in cases.items():
        usage = run([*OURS, f"data.path='{table}'", "data.target=cardio", *arguments], scratch / "sizes")
        rows.append([name, f"{usage.seconds:.1f}", f"{usage.megabytes:.0f}"])
    print_table(f"Sweeps on {path.name} (timed once)", ["", "seconds", "peak MB"], rows)
