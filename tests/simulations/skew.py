"""Skewed targets, the prediction intervals of models trained on them, and stray values."""

import warnings

import numpy as np
import pandas as pd

import deltasweep
from deltasweep.data.columns.strays import stray_values

NEW_ROWS = 20_000
LOG, POISSON = {"data.transform": "log"}, {"model.cost": "poisson"}


def draw(kind, random, rows):
    a, b, noise = random.normal(size=(3, rows))
    targets = {
        "log-normal": np.exp(5 + 1.2 * a + 0.3 * b + 0.5 * noise),
        "counts": random.poisson(np.exp(0.5 + 0.9 * a)),
        "mostly zero": (random.logistic(size=rows) < 1.5 * a - 1) * random.gamma(2, np.exp(3 + 0.5 * b)),
    }
    return pd.DataFrame({"a": a, "b": b, "target": targets[kind]})


def simulate(kind, settings, rows, repeats):
    """The coverage of 90% intervals on new rows: of all, and of the highest 5% and 1% of the predictions."""
    shares = []
    for seed in range(repeats):
        random = np.random.default_rng(seed)
        table, new = draw(kind, random, rows), draw(kind, random, NEW_ROWS)
        keys = {"data.task": "regression", "split.test_size": 0, **settings}
        with warnings.catch_warnings(action="ignore", category=deltasweep.Notice):
            predicted = deltasweep.train(table, preset="plain", settings=keys, track=False).model.predict(new)
        inside = new.target.between(predicted.prediction_low, predicted.prediction_high)
        highest_first = inside.to_numpy()[np.argsort(-predicted.prediction)]
        shares.append([highest_first[: NEW_ROWS // part].mean() for part in (1, 20, 100)])
    return np.mean(shares, axis=0)


def strays_named(spread, rows, planted, repeats=1000):
    """The share of log-normal columns in which some value is called stray."""
    columns = np.random.default_rng(0).lognormal(0, spread, (repeats, rows))
    if planted:
        columns[:, 0] = planted
    return np.mean([len(stray_values(column)[0]) > 0 for column in columns])
