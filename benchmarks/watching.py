"""How often `drift` raises an alarm, and how often the verdict speaks of elapsed time, where the truth is known."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import deltasweep
from benchmarks.measure import print_table
from deltasweep.drift.measuring import drift_notice
from deltasweep.portable.doubts import find_doubts

QUICK = {"train.optimizer": "adam", "train.lr": 0.03, "train.epochs": 60, "split.folds": 0, "threads": 1}
START = pd.Timestamp("2022-01-01")


def population(random, rows, visits=1):
    """Columns of every shape. With `visits`, each patient has so many rows, which share the age and the ward."""
    patient = np.arange(rows) // visits
    table = pd.DataFrame(
        {
            "patient": patient,
            "age": random.normal(55, 9, rows).round()[patient],
            "cost": random.lognormal(0, 1.5, rows),
            "chol": np.where(random.random(rows) < 0.1, np.nan, random.normal(240, 50, rows)),
            "children": random.poisson(0.7, rows),
            "rare_flag": (random.random(rows) < 0.03) * 1,
            "ward": random.choice(list("abcd"), rows, p=[0.5, 0.3, 0.15, 0.05])[patient],
            "doctor": np.array(list("ABCDEFGHIJKL"))[random.zipf(1.5, rows) % 12],
            "seen": START + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        }
    )
    risk = (table.age - 58) / 6 + (table.ward == "a") + np.log(table.cost) / 2
    return table.assign(target=risk + random.logistic(size=rows) > 1)


def trained(random, rows, visits=1, dates="auto"):
    settings = QUICK | {"data.dates": dates, "split.test_size": 0, "split.time": "none", "split.group": "patient"}
    return deltasweep.train(population(random, rows, visits), settings=settings, track=False).model


def alarms(model, table):
    """Whether `predict` adds its line, which it does whenever `drift` finds any."""
    features = model.schema.features(table)
    doubts = find_doubts(model, table, features)
    return drift_notice(model, model.training_rows, features, model.predict_features(features), doubts)


SHIFTS = {
    "age + 5 years": lambda random, table: table.assign(age=table.age + 5),
    "age + 15 years": lambda random, table: table.assign(age=table.age + 15),
    "60% of chol blank": lambda random, table: table.assign(chol=table.chol.mask(random.random(len(table)) < 0.6)),
    "30% in a new ward": lambda random, table: table.assign(ward=table.ward.mask(random.random(len(table)) < 0.3, "e")),
    "age + 1 year, too small to matter": lambda random, table: table.assign(age=table.age + 1),
}


def false_alarms(models):
    random, tries = np.random.default_rng(0), {30: 10, 300: 5, 3000: 2, 50_000: 1}
    cases = {
        "100": lambda: (trained(random, 100), 1),
        "1,000": lambda: (trained(random, 1000), 1),
        "5,000": lambda: (trained(random, 5000), 1),
        "1,000, of 100 patients": lambda: (trained(random, 1000, visits=10), 10),
        "1,000, as format 2 knows them": lambda: (replace(trained(random, 1000, dates=[]), summaries={}), 1),
    }
    rows = []
    for name, case in cases.items():
        raised = {size: [] for size in tries}
        for _ in range(models):
            model, visits = case()
            for size, times in tries.items():
                raised[size] += [bool(alarms(model, population(random, size, visits))) for _ in range(times)]
        rows.append([name, *(f"{np.mean(each):.1%}" for each in raised.values())])
    header = ["training rows", *(f"{size:,} fresh rows" for size in tries)]
    print_table(f"False alarms of drift, for the whole table; {models} models in each line", header, rows)


def true_alarms(models):
    random, sizes = np.random.default_rng(1), (30, 300, 30_000)
    fitted = [trained(random, 1000) for _ in range(models)]
    rows = []
    for name, shift in SHIFTS.items():
        shares = [
            np.mean([bool(alarms(model, shift(random, population(random, size)))) for model in fitted])
            for size in sizes
        ]
        rows.append([name, *(f"{share:.0%}" for share in shares)])
    print_table("Alarms of drift after a shift, with 1,000 training rows", ["", *(f"{n:,} rows" for n in sizes)], rows)


def elapsed_time(tables):
    random, rows = np.random.default_rng(2), []
    for name, trend in {"none": 0, "1 logit": 1, "4 logits": 4}.items():
        shares = []
        for size, test_size in [(300, 0.2), (3000, 0.2), (300, 0), (3000, 0)]:
            said = []
            for _ in range(tables):
                table = population(random, size).drop(columns="patient")
                risk = (table.age - 55) / 6 + trend * ((table.seen - START).dt.days / 700 - 0.5)
                table["target"] = risk + random.logistic(size=size) > 0
                settings = QUICK | {"split.time": "none", "split.test_size": test_size, "encode.bins": 8}
                said.append("add split.time" in deltasweep.train(table, settings=settings, track=False).verdict)
            shares.append(f"{np.mean(said):.0%}")
        rows.append([name, *shares])
    header = ["trend over the period", "300 rows", "3,000 rows", "300, no test set", "3,000, no test set"]
    print_table(f"How often the verdict speaks of elapsed time, in {tables} tables", header, rows)


def watching(models=20):
    warnings.simplefilter("ignore")
    false_alarms(models)
    true_alarms(models)
    elapsed_time(models)
