"""Skewed targets: how often the prediction intervals of trained models hold, and how often a value is called stray."""

from benchmarks.measure import print_table
from tests.simulations.skew import LOG, POISSON, simulate, strays_named

CASES = [("log-normal", LOG), ("log-normal", POISSON), ("log-normal", {}), ("counts", POISSON)]
CASES += [("mostly zero", POISSON), ("mostly zero", {})]


def skew(repeats=20):
    lines = []
    for kind, settings in CASES:
        cells = ["{:.0%} ({:.0%}, {:.0%})".format(*simulate(kind, settings, rows, repeats)) for rows in (250, 1000)]
        lines.append([kind, " ".join(f"`{key}={value}`" for key, value in settings.items()), *cells])
    title = "Coverage of 90% prediction intervals: all new rows (the highest 5% and 1% of the predictions)"
    print_table(title, ["Target", "Setting", "250 rows", "1,000 rows"], lines)

    lines = [
        [spread, *(f"{strays_named(spread, rows, planted):.1%}" for planted in (None, 9999) for rows in (50, 1000))]
        for spread in (0.3, 1, 2)
    ]
    header = ["sd of the logarithm", "50 rows", "1,000 rows", "50 rows and a 9999", "1,000 rows and a 9999"]
    print_table("Log-normal columns in which a value is called stray", header, lines)


if __name__ == "__main__":
    skew()
