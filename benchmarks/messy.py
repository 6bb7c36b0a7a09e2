"""`experiment=tuned` on tables with dates, free text and codes, beside boosted trees behind skrub's coding.

Each contender has one thread, and its CPU time is measured, so the figures also hold on a busy machine.
"""

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.boosted import geometric_mean, held_out_runs, loss_cells, ours
from benchmarks.measure import print_table
from benchmarks.peers.trees import BEHIND_SKRUB

HAS_CLASSES = {"bird_strikes": True, "spam": True, "artworks": False, "hotel_rates": False, "weather": False}


def against_skrub(folder, splits, tables=None, cache=None):
    """`cache` is a CSV file of the peers' results, which are measured only where it lacks them."""
    tables = tables or list(HAS_CLASSES)
    with threadpool_limits(1):
        peers = peer_runs(folder, tables, splits, cache)
        runs = [run for table in tables for run in runs_on(folder, table, {"tuned": tuned}, range(splits))]
    found = pd.concat([pd.DataFrame(runs), peers]).groupby(["table", "name"], sort=False).mean().unstack(sort=False)

    losses, cpu = found["loss"], found["cpu"]
    behind = losses.tuned / losses[list(BEHIND_SKRUB)].min(axis=1) - 1
    rows = [
        [table, *loss_cells(row), f"{behind[table]:+.1%}", *(f"{seconds:.1f}" for seconds in cpu.loc[table])]
        for table, row in losses.iterrows()
    ]
    header = ["", *losses, "over the better peer", *(f"{name} CPU s" for name in cpu)]
    print_table(f"Log loss or RMSE, the mean of {splits} splits", header, rows)
    rows = [
        [peer, f"{geometric_mean(losses.tuned / losses[peer]):.3f}", f"{cpu.tuned.sum() / cpu[peer].sum():.2f}"]
        for peer in BEHIND_SKRUB
    ]
    print_table("tuned over each peer", ["", "loss, as a geometric mean", "CPU time, in all"], rows)


def tuned(X, y, X_test, has_classes):
    """It is told the task, as the peers are: the 23 years of `artworks` could also be classes."""
    task = "classification" if has_classes else "regression"
    return ours(X, y, X_test, has_classes, settings={"threads": 1, "data.task": task})


def peer_runs(folder, tables, splits, cache):
    runs = pd.read_csv(cache).to_dict("records") if cache and cache.exists() else []
    for table in tables:
        done = {run["split"] for run in runs if run["table"] == table}
        runs += runs_on(folder, table, BEHIND_SKRUB, [seed for seed in range(splits) if seed not in done])
        if cache:
            pd.DataFrame(runs).to_csv(cache, index=False)
    return pd.DataFrame([run for run in runs if run["table"] in tables and run["split"] < splits])


def runs_on(folder, table, contenders, seeds):
    return held_out_runs(folder / f"{table}.csv", HAS_CLASSES[table], contenders, seeds)
