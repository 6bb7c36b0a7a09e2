"""How often the verdict's cause of a poor fit is right, and its advice helps. Run: python -m benchmarks.diagnosis"""

import sys
from collections import Counter
from functools import partial
from itertools import product

import numpy as np

from benchmarks.measure import LAMBDAS, RATES, interleaved, print_table, sweep_of
from deltasweep.config.library import jobs_of
from deltasweep.data.loading import read_training_table
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.study.pipeline import run_study
from tests.simulations.poor_fits import HEALTHY, PLANTED, Study, table


def diagnosis(seeds=4):
    planted = {name: Counter() for name in PLANTED}
    healthy = {name: Counter() for name in HEALTHY}
    for kind, seed in product(["two classes", "four classes", "a number", "noise"], range(seeds)):
        study = Study(table(kind, seed))
        for name, keys in HEALTHY.items():
            healthy[name].update(runs=1, named=bool(study.of(keys)[1]))
        for name, (keys, causes) in PLANTED.items() if kind != "noise" else ():
            loss, found = study.of(keys)
            planted[name].update(runs=1, diverged=loss == np.inf)
            if found:
                planted[name].update(named=1, right=found.code in causes, helped=study.of(keys | found.fix)[0] < loss)
    columns = {
        "runs": "Runs",
        "diverged": "Diverged",
        "named": "Cause named",
        "right": "Rightly",
        "helped": "Advice helped",
    }
    rows = [[name, *(int(counts[key]) for key in columns)] for name, counts in planted.items()]
    print_table("Planted faults", ["Fault", *columns.values()], rows)
    rows = [[name, counts["runs"], int(counts["named"])] for name, counts in healthy.items()]
    print_table("Runs without a fault in their training", ["Settings", "Runs", "Cause named"], rows)


def cost_of_diagnostics(repeats=5):
    """On the heart table, from reading it to the verdict."""
    studies = {
        "the defaults": [],
        "experiment=deep": ["experiment=deep"],
        "no folds": ["split.folds=0"],
        "64 configurations": sweep_of(RATES, LAMBDAS)[1:],
    }
    rows = []
    for name, arguments in studies.items():
        jobs = {
            on: jobs_of([*arguments, f"train.diagnostics={on}"], is_sweep=len(arguments) > 1) for on in (False, True)
        }
        runs = {on: partial(run_study, read_training_table, each, ThreadExecutor()) for on, each in jobs.items()}
        seconds, _ = interleaved(runs, repeats)
        rows.append(
            [name, f"{seconds[False]:.2f}", f"{seconds[True]:.2f}", f"{seconds[True] / seconds[False] - 1:+.0%}"]
        )
    print_table("What train.diagnostics costs", ["Study", "Seconds without", "With", "Change"], rows)


if __name__ == "__main__":
    diagnosis(*map(int, sys.argv[1:]))
    cost_of_diagnostics()
