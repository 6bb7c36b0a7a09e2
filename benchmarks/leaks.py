"""How often the leak guards act or stop, where they should and where they should not."""

from benchmarks.measure import print_table
from tests.simulations.leaks import LEAKY, SOUND, share_guarded


def leak_guards(tables=25):
    for title, kinds in {"Leaks that are found": LEAKY, "False alarms": SOUND}.items():
        lines = [[name, f"{share_guarded(make, tables):.0%}"] for name, make in kinds.items()]
        print_table(f"{title}, in {tables} tables each", ["Table", "Share"], lines)


if __name__ == "__main__":
    leak_guards()
