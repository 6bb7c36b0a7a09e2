"""What a user of the API waits for: `experiment=tuned`, one row's prediction, and a very wide table."""

import statistics
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import deltasweep
from benchmarks.boosted import tables_in
from benchmarks.held_out import study
from benchmarks.measure import interleaved, print_table
from benchmarks.peers.trees import fitted_catboost, for_catboost, said
from deltasweep.portable.model import Model

ROWS_ONE_BY_ONE = 50


def tuned_and_one_row(folder, scratch):
    tables = tables_in(folder)
    X, _, y, _ = tables[0].split(0)
    study(X, y, tables[0].has_classes, settings={"train.epochs": 1})  # so that no import is timed
    found = pd.DataFrame({table.name: _times_on(table, scratch) for table in tables}).T
    rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in found.iterrows()]
    print_table("Training in seconds, and one row in milliseconds", ["", *found], rows)

    pairs = [("tuned s", "CatBoost s"), ("`deltasweep.load` ms", "CatBoost ms"), ("`Model.load` ms", "CatBoost ms")]
    rows = []
    for ours, theirs in pairs:
        ratios = found[ours] / found[theirs]
        figures = found[ours].median(), found[theirs].median(), ratios.median(), ratios.min(), ratios.max()
        rows.append([ours, *(f"{figure:.2f}" for figure in figures)])
    print_table("Medians over the tables", ["", "ours", "CatBoost", "times CatBoost", "lowest", "highest"], rows)


def _times_on(table, scratch):
    X, X_test, y, _ = table.split(0)
    has_classes = table.has_classes
    seconds, trained = interleaved(
        {
            "tuned s": lambda: study(X, y, has_classes).model,
            "CatBoost s": lambda: fitted_catboost(X, y, has_classes),
        },
        repeats=1,
    )
    model, trees = trained.values()
    for name, content in model.files().items():
        (scratch / name).write_bytes(content)
    return seconds | {
        "`deltasweep.load` ms": _one_row(deltasweep.load(scratch).predict, X_test),
        "`Model.load` ms": _one_row(Model.load(scratch).predict, X_test),
        "CatBoost ms": _one_row(partial(said, trees, has_classes=has_classes), for_catboost(X_test)),
    }


def _one_row(predict, X):
    """The median milliseconds, with another row each time."""
    milliseconds = []
    with warnings.catch_warnings(action="ignore"):
        for row in [X[n : n + 1] for n in range(ROWS_ONE_BY_ONE)]:
            start = time.perf_counter()
            predict(row)
            milliseconds.append(1000 * (time.perf_counter() - start))
    return statistics.median(milliseconds)


def wide_table(scratch, repeats):
    random, path = np.random.default_rng(0), scratch / "wide.csv"
    table = pd.DataFrame(random.normal(size=(1500, 1000)).round(4)).add_prefix("x")
    table.assign(target=table.x0 + table.x1 + random.normal(size=1500) > 0).to_csv(path, index=False)
    train = partial(deltasweep.train, settings={"train.epochs": 1, "device": "cpu"}, track=False)
    train()  # so that no import is timed
    seconds, _ = interleaved({"pandas reads it": lambda: pd.read_csv(path), "one epoch": lambda: train(path)}, repeats)
    rows = [[name, f"{s:.2f}", f"{s / seconds['pandas reads it']:.0f}"] for name, s in seconds.items()]
    print_table("A file of 1,500 rows and 1,000 number columns", ["", "seconds", "times pandas"], rows)
