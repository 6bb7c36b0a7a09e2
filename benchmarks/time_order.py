"""How often the checks of time order, of one column and of a missed signal fire. python -m benchmarks.time_order"""

import numpy as np

from benchmarks.measure import print_table
from tests.simulations import signals
from tests.simulations.time_order import ORDERED, UNORDERED, share_forward


def time_order(tables=12):
    sizes = 100, 500
    rows = [[kind, *(f"{share_forward(kind, size, tables):.0%}" for size in sizes)] for kind in ORDERED + UNORDERED]
    print_table(f"split.time=auto goes forward, in {tables} tables", ["", *(f"{n:,} rows" for n in sizes)], rows)


def verdicts(tables=6):
    codes, rows = ["one_column", "missed_signal", "no_signal"], []
    for kind in signals.KINDS:
        found = [signals.findings(signals.table(kind, seed), {"train.epochs": 300}) for seed in range(tables)]
        rows.append([kind, *np.sum([[code in each for code in codes] for each in found], 0).tolist()])
    print_table(f"Findings in {tables} tables of 400 rows", ["", *codes], rows)


if __name__ == "__main__":
    time_order()
    verdicts()
