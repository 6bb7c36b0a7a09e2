"""How often the default rule moves an alias, to equal and to worse models. Run: python -m benchmarks.promotion

Each holder is refitted on its whole table, so that no row of that table is fair to it.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import deltasweep
from benchmarks.measure import print_table
from deltasweep.tracking.calls import Holder, StoredModel
from deltasweep.tracking.promotion import _decide

SIZES = (100, 300, 1000)
SLOPES = np.array([2, 1, 0.5, 0])
NEURON = {"model.hidden": [], "train.lr": 1, "train.epochs": 60, "threads": 1}


def draw(rows, random):
    columns = random.normal(size=(rows, len(SLOPES)))
    return pd.DataFrame(columns).add_prefix("x").assign(target=columns @ SLOPES + random.logistic(size=rows) > 0)


def challengers(table, random):
    """Each one's table and settings."""
    return {
        "Equal: another seed": (table, {"seed": 1}),
        "Equal: a tenth more rows": (pd.concat([table, draw(len(table) // 10, random)], ignore_index=True), {}),
        "Equal: a new table, no test set": (draw(len(table), random), {"split.test_size": 0}),
        "Worse: without the best column": (table.drop(columns="x0"), {}),
        "Worse: has learnt nothing": (table, {"train.lr": 1e-9, "model.init": "zeros"}),
    }


def train(table, settings):
    with warnings.catch_warnings(action="ignore"):
        return deltasweep.train(table, settings=NEURON | settings, track=False)


def moves(rows, random):
    table = draw(rows, random)
    old = train(table, {"train.refit": "all"})
    holder = Holder("old", StoredModel("old", old.model, old.model.training_rows, old.metrics, facts=old.model.facts))
    return {
        name: _decide(train(*challenger).winners[0], holder, "m@prod", "not_worse").moved
        for name, challenger in challengers(table, random).items()
    }


def promotion(tables=40):
    random = np.random.default_rng(0)
    shares = pd.DataFrame({rows: pd.DataFrame(moves(rows, random) for _ in range(tables)).mean() for rows in SIZES})
    lines = [[name, *(f"{share:.0%}" for share in its)] for name, its in shares.iterrows()]
    print_table(f"The alias moves, of {tables} tables", ["", *(f"{rows:,} rows" for rows in SIZES)], lines)


if __name__ == "__main__":
    promotion(*map(int, sys.argv[1:2]))
