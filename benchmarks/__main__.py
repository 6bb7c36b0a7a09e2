import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    boosted,
    cells,
    claims,
    commands,
    diagnosis,
    engine,
    leaks,
    messy,
    promotion,
    quality,
    sizes,
    skew,
    survival,
    time_order,
    watching,
)

PARTS = [
    "engine",
    "commands",
    "mixed",
    "size",
    "predict",
    "wide",
    "boosted",
    "larger",
    "messy",
    "words",
    "gains",
    "quality",
    "coverage",
    "diagnosis",
    "leaks",
    "watching",
    "promotion",
    "survival",
]

parser = argparse.ArgumentParser("make bench", description="Run it while nothing else is running.")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--data", type=lambda path: Path(path).resolve(), help="the folder of tables in docs/benchmarks.md")
parser.add_argument("--before", help="the deltasweep command of another release, to time beside this one")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--cohorts", nargs="+", choices=survival.TABLES, default=survival.TABLES, help="for survival")
parser.add_argument("--cache", type=Path, help="a folder outside the project that keeps the peers' results")
parser.add_argument("--tables", nargs="+", choices=messy.HAS_CLASSES, help="only these tables of messy")
options = parser.parse_args()
if options.data and not options.data.is_dir():
    parser.error(f"{options.data} is not a folder")


def wanted(part, needs=None):
    """The path of the table that the part needs, or True if it needs none."""
    if part not in options.only or not needs:
        return part in options.only
    if options.data and (options.data / needs).exists():
        return options.data / needs
    print(f"There is no {needs} in --data, so a part of {part} is left out.")
    return None


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    cache = options.cache or scratch
    cache.mkdir(parents=True, exist_ok=True)
    if wanted("engine"):
        engine.reference_sweep(options.repeats)
    if path := wanted("engine", "cardio_train.csv"):
        engine.one_mini_batch_network(path, options.repeats)
    if wanted("commands"):
        commands.whole_processes(scratch, options.repeats, options.before)
    if path := wanted("mixed", "pima_diabetes.csv"):
        commands.mixed_sweep(scratch, path, options.repeats)
    if path := wanted("size", "cardio_train.csv"):
        sizes.growth(scratch, path)
        sizes.tuned_on_a_large_table(scratch, path, options.before)
    if path := wanted("predict", "cardio_train.csv"):
        sizes.predicting(scratch, path, options.repeats)
    if wanted("wide"):
        sizes.wide_table(scratch, options.repeats)
    if wanted("boosted", "quality"):
        boosted.against_the_trees(boosted.small_tables(options.data), options.repeats, cache, with_autogluon=True)
    if wanted("larger", "quality/medium"):
        larger = boosted.larger_tables(options.data, scratch)
        boosted.against_the_trees(larger, options.repeats, cache, with_autogluon=False)
    if path := wanted("messy", "messy"):
        messy.against_skrub(path, options.repeats, options.tables, cache / "skrub.csv")
    if wanted("words"):
        messy.many_words(scratch)
        messy.give_away_words()
    if wanted("gains", "quality"):
        boosted.what_each_part_gains(options.data, 1)
    if wanted("quality"):
        quality.quality(scratch, options.data)
    if wanted("coverage"):
        claims.claims()
        skew.skew()
        cells.cells()
    if wanted("survival", "survival"):
        survival.against_the_peers(options.data, options.cohorts, options.repeats, cache)
    if wanted("leaks"):
        leaks.leak_guards()
    if wanted("diagnosis"):
        diagnosis.diagnosis()
        diagnosis.cost_of_diagnostics(options.repeats)
    if wanted("watching"):
        watching.watching()
        time_order.time_order()
        time_order.verdicts()
    if wanted("promotion"):
        promotion.promotion()
