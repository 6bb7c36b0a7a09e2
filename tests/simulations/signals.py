"""Tables whose signal lies in one column, in several, in a shape that a straight line misses, or nowhere."""

import warnings

import numpy as np
import pandas as pd

import deltasweep

KINDS = ("leak", "spread", "interaction", "noise")
QUICK = {"train.epochs": 100, "split.folds": 3, "threads": 1}


def table(kind, seed, rows=400):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    logits = {"leak": 0.8 * frame.a, "spread": 2 * frame.sum(axis=1), "interaction": 6 * frame.a * frame.b, "noise": 0}
    frame["target"] = (logits[kind] + random.logistic(size=rows) > 0).astype(int)
    if kind == "leak":  # known for most of the positive rows
        frame["reason"] = np.where(frame.target & (random.random(rows) < 0.85), "moved", "stays")
    return frame


def trained(frame, settings=()):
    with warnings.catch_warnings(action="ignore", category=deltasweep.Notice):
        return deltasweep.train(frame, settings=QUICK | dict(settings), track=False)


def findings(frame, settings=()):
    return {finding.code: finding for finding in trained(frame, settings).findings}
