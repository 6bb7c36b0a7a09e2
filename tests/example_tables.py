"""Small made-up tables that several tests share."""

import numpy as np
import pandas as pd
from support import patients


def awkward():
    table = patients()
    frame = pd.DataFrame(
        {
            "age": table.age.astype("Int64").mask(table.index % 17 == 3),
            7: table.weight.astype("Float64"),
            "ward": table.ward.astype("category"),
            "smokes": (table.age % 3 == 0).astype("boolean").mask(table.index % 19 == 5),
            "note": pd.Series(["mild", "severe", None] * 40, dtype="string"),
            "outcome": table.target.mask(table.index == 11),
        }
    )
    return frame.set_axis([f"p{n % 100}" for n in range(120)])


def stays(rows=300, seed=0):
    """A cost that grows with age, and whose noise grows with it."""
    table = patients(rows, seed)
    noise = np.random.default_rng(seed).normal(0, 0.2, rows)
    return table.assign(target=(100 * np.exp(table.age / 20 + (table.ward == "north") / 2 + noise)).round(2))


def two_halves(rows=400):
    """The outcome has a part that one neuron sees best, and a part that needs hidden units."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 8))).add_prefix("x")
    risk = table.iloc[:, 2:].sum(axis=1) + 2 * table.x0 * table.x1 + np.random.default_rng(1).logistic(size=rows)
    return table.assign(target=(risk > 0).astype(int))


BMI_AND_STAY = {"bmi": "weight / height ** 2", "stay": "discharged - admitted"}


def admissions(rows=160, seed=0):
    """Raw columns, with gaps and heights of 0. The target follows the body mass index."""
    random = np.random.default_rng(seed)
    admitted = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"))
    table = pd.DataFrame(
        {
            "age": random.integers(5, 80, rows).astype(float),
            "weight": random.normal(75, 12, rows).round(1),
            "height": random.normal(1.7, 0.12, rows).round(2),
            "ward": random.choice(["north", "south", "east"], rows),
            "admitted": admitted.astype(str),
            "discharged": (admitted + pd.to_timedelta(random.integers(0, 30, rows), "D")).astype(str),
        }
    )
    table["target"] = np.where(table.weight / table.height**2 + random.logistic(0, 2, rows) > 26, "yes", "no")
    for first, name in enumerate(["age", "weight", "ward", "discharged"], 4):
        table.loc[first::17, name] = None
    table.loc[1::25, "height"] = 0
    return table
