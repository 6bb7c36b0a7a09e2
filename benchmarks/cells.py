"""How often the rules that read a column by its values are right."""

from benchmarks.measure import print_table
from tests.simulations.cells import RULES, acted_on


def cells(repeats=300):
    lines = [[rule, *(f"{share:.1%}" for n in (100, 1000) for share in acted_on(rule, n, repeats))] for rule in RULES]
    header = ["Rule", "Found, 100 rows", "False alarms", "Found, 1,000 rows", "False alarms"]
    print_table("Columns on which a rule acted", header, lines)


if __name__ == "__main__":
    cells()
