import argparse
import tempfile
from pathlib import Path

from benchmarks import commands, engine, quality

PARTS = ["engine", "commands", "thousand", "size", "quality"]

parser = argparse.ArgumentParser("make bench", description="Run it while nothing else is running.")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--data", type=lambda path: Path(path).resolve(), help="a folder of the tables in tables.py")
parser.add_argument("--repeats", type=int, default=3)
options = parser.parse_args()
if options.data and not options.data.is_dir():
    parser.error(f"{options.data} is not a folder")
large = next(options.data.glob("cardio_train.csv"), None) if options.data else None
if not large:
    print("No cardio_train.csv in --data: the mini-batch and size benchmarks are left out.")

with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    if "engine" in options.only:
        engine.reference_sweep(options.repeats)
        if large:
            engine.one_mini_batch_network(large, options.repeats)
    if {"commands", "thousand"} & set(options.only):
        commands.whole_processes(scratch, options.repeats, "thousand" in options.only)
    if "size" in options.only and large:
        commands.sizes(scratch, large)
    if "quality" in options.only:
        quality.quality(scratch, options.data)
