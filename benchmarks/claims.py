"""How often each interval and claim of a verdict is right, in simulated tables. Run: python -m benchmarks.claims"""

import sys

import numpy as np

from benchmarks.measure import print_table
from tests.simulations.claims import CHECKS
from tests.simulations.designs import DESIGNS, simulate


def claims(tables=1000, checks=CHECKS):
    cells = {}
    for check in checks:
        for name, design in DESIGNS.items():
            for statement, shares in simulate(check, design, tables).items():
                cells.setdefault(statement, {})[name] = " / ".join(f"{100 * each:.0f}" for each in np.ravel(shares))
    rows = [[statement, *(its.get(name, "none") for name in DESIGNS)] for statement, its in cells.items()]
    rows.sort(key=lambda row: any("/" in cell for cell in row[1:]))
    print_table(f"Coverage, or false alarms / effects found, in % of {tables:,} tables", ["", *DESIGNS], rows)


if __name__ == "__main__":
    claims(*map(int, sys.argv[1:2]), checks=[each for each in CHECKS if each.__name__ in sys.argv] or CHECKS)
