"""Large tables: how the time grows, the tuned preset, predicting a million rows, and a thousand columns."""

import sys
from functools import partial

import numpy as np
import pandas as pd

import deltasweep
from benchmarks.commands import BEFORE, OURS, logged
from benchmarks.measure import DELTASWEEP, interleaved, print_table, run, sweep_of

PANDAS = "import pandas; pandas.read_csv('million.csv').to_csv('copy.csv', index=False)"


def growth(scratch, path):
    """Ten times the rows, the columns and the configurations."""
    table = pd.read_csv(path, sep=";").iloc[:, 1:]
    tenth = table[:7000]
    random = np.random.default_rng(0)
    shuffled = [tenth.drop(columns="cardio").apply(random.permutation).add_suffix(n) for n in range(9)]
    few, many = sweep_of([0.1, 0.3], [1]), sweep_of([0.1, 0.3], range(10))
    cases = {
        "7,000 rows, 11 columns, 2 configurations": (tenth, few),
        "10 times the rows": (table, few),
        "10 times the columns": (pd.concat([tenth, *shuffled], axis=1), few),
        "10 times the configurations": (tenth, many),
    }
    folder = scratch / "growth"
    run(OURS, folder)
    usages = {}
    for name, (rows, arguments) in cases.items():
        rows.to_csv(folder / "table.csv", index=False)
        usages[name] = run([*OURS, "data.path=table.csv", "data.target=cardio", *arguments], folder)
    first = next(iter(usages.values()))
    rows = [
        [name, f"{u.seconds:.1f}", f"{u.seconds / first.seconds:.1f}", f"{u.megabytes:.0f}"]
        for name, u in usages.items()
    ]
    print_table(f"Sweeps on {path.name} (timed once)", ["", "seconds", "times the first", "peak MB"], rows)


def tuned_on_a_large_table(scratch, path, before):
    releases = {"deltasweep": DELTASWEEP} | ({BEFORE: before} if before else {})
    rows = []
    for name, command in releases.items():
        folder = scratch / f"tuned {name}"
        usage = run(
            [command, "train", "device=cpu", "experiment=tuned", f"data.path='{path}'", "data.target=cardio"], folder
        )
        rows.append([name, f"{usage.seconds:.0f}", f"{usage.megabytes:.0f}", f"{logged(folder, 'test_log_loss'):.4f}"])
    print_table(f"experiment=tuned on {path.name} (timed once)", ["", "seconds", "peak MB", "test log loss"], rows)


def predicting(scratch, path, repeats):
    folder = scratch / "predict"
    run([*OURS, f"data.path='{path}'", "data.target=cardio", "train.epochs=20"], folder)
    table = pd.read_csv(path, sep=";").drop(columns="cardio")
    table.sample(1_000_000, replace=True, random_state=0).to_csv(folder / "million.csv", index=False)
    seconds, usage = interleaved(
        {
            "pandas reads and writes the file": lambda: run([sys.executable, "-c", PANDAS], folder),
            "`deltasweep predict`": lambda: run([DELTASWEEP, "predict", "input=million.csv", "output=out.csv"], folder),
        },
        repeats,
    )
    pandas = next(iter(seconds.values()))
    rows = [[name, f"{s:.1f}", f"{s / pandas:.2f}", f"{usage[name].megabytes:.0f}"] for name, s in seconds.items()]
    print_table("Predicting 1,000,000 rows with the default network", ["", "seconds", "times pandas", "peak MB"], rows)


def wide_table(scratch, repeats):
    random, path = np.random.default_rng(0), scratch / "wide.csv"
    table = pd.DataFrame(random.normal(size=(1500, 1000)).round(4)).add_prefix("x")
    table.assign(target=table.x0 + table.x1 + random.normal(size=1500) > 0).to_csv(path, index=False)
    train = partial(deltasweep.train, settings={"train.epochs": 1, "device": "cpu"}, track=False)
    train()  # so that no import is timed
    seconds, _ = interleaved({"pandas reads it": lambda: pd.read_csv(path), "one epoch": lambda: train(path)}, repeats)
    rows = [[name, f"{s:.2f}", f"{s / seconds['pandas reads it']:.0f}"] for name, s in seconds.items()]
    print_table("A file of 1,500 rows and 1,000 number columns", ["", "seconds", "times pandas"], rows)
