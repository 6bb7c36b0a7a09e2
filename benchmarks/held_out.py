"""Contenders on a held-out 35% of a table. A contender takes X, y, X_test and has_classes, and returns its outputs."""

import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import deltasweep

# The benchmark holds out random rows itself, so the folds must be random too.
RANDOM_ROWS = {"split.test_size": 0, "split.time": "none", "split.group": "none"}


class Table(NamedTuple):
    path: Path  # a CSV file with the outcome in `target`
    has_classes: bool

    @property
    def name(self):
        return self.path.stem

    def split(self, seed):
        """X, X_test, y and y_test."""
        X = pd.read_csv(self.path)
        y = X.pop("target")
        if self.has_classes:
            y = pd.Series(pd.factorize(y, sort=True)[0])
        return train_test_split(X, y, test_size=0.35, stratify=y if self.has_classes else None, random_state=seed)

    def loss(self, y, outputs):
        return log_loss(y, outputs) if self.has_classes else root_mean_squared_error(y, outputs)


def study(X, y, has_classes, preset="tuned", settings=()):
    """It is told the task, as the peers are: a target of a few whole numbers could be either."""
    task = "classification" if has_classes else "regression"
    settings = {**RANDOM_ROWS, "device": "cpu", "data.task": task, **dict(settings)}
    with warnings.catch_warnings(action="ignore"):
        return deltasweep.train(X.assign(target=y), preset=preset, settings=settings, track=False)


def said_by(model, X_test, has_classes):
    with warnings.catch_warnings(action="ignore"):
        predicted = model.predict(X_test)
    return predicted.drop(columns="prediction").to_numpy() if has_classes else predicted.prediction


def ours(X, y, X_test, has_classes, preset="tuned", settings=()):
    return said_by(study(X, y, has_classes, preset, settings).model, X_test, has_classes)


def run_on(table, seed, name, compared):
    X, X_test, y, y_test = table.split(seed)
    wall, cpu = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        said = compared(X, y, X_test, table.has_classes)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {
        "table": table.name,
        "name": name,
        "split": seed,
        "loss": table.loss(y_test, said),
        "wall": wall,
        "cpu": cpu,
    }


def runs_of(contenders, tables, splits, cache=None):
    """A row for each table, split and contender. `cache` is a CSV file, and only what it lacks is measured."""
    kept = pd.read_csv(cache).to_dict("records") if cache and cache.exists() else []
    runs = {(run["table"], run["split"], run["name"]): run for run in kept}
    wanted = [(table, seed, name) for table in tables for seed in range(splits) for name in contenders]
    for table, seed, name in wanted:
        if (table.name, seed, name) not in runs:
            runs[table.name, seed, name] = run_on(table, seed, name, contenders[name])
            if cache:
                pd.DataFrame(runs.values()).to_csv(cache, index=False)
    return pd.DataFrame([runs[table.name, seed, name] for table, seed, name in wanted])


def means(runs, of="loss"):
    """A row for each table and a column for each contender."""
    return runs.pivot_table(of, "table", "name", sort=False)


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean())


def loss_cells(losses):
    """The lowest is bold."""
    texts = [f"{loss:.4f}" if loss < 1 else f"{loss:.3f}" if loss < 100 else f"{loss:.0f}" for loss in losses]
    return [f"**{text}**" if loss == losses.min() else text for loss, text in zip(losses, texts, strict=True)]
