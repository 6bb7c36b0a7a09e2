"""How a table's rows come about, and how often a statement about such tables is right.

A check draws one table and says, for some statements, whether each was right, or made. A statement that the
product withholds is left out of its share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from deltasweep.metrics.predictions import Predictions

POPULATION = 300_000


@dataclass(frozen=True)
class Design:
    rows: int = 300
    offset: float = -0.4  # of the logits; it makes 43% of the rows positive
    skewed: bool = False  # errors of a number
    group_size: int = 1
    weighted: bool = False
    repeats: int = 1  # how often each row is predicted, as with split.repeats


DESIGNS = {
    "300 rows": Design(),
    "60 rows": Design(rows=60),
    "rare, skewed": Design(offset=-3.9, skewed=True),
    "75 groups": Design(group_size=4),
    "15 groups": Design(group_size=20),
    "weights": Design(weighted=True),
    "repeats": Design(rows=150, repeats=3),
}


class Table:
    """One draw of a design. Half of the variance of every column, and of the noise, is shared within a group."""

    def __init__(self, design, random):
        self.design, self.random = design, random
        self.rows = np.tile(np.arange(design.rows), design.repeats)
        self.groups = self.rows // design.group_size
        self.weights = random.lognormal(0, 0.7, design.rows)[self.rows] if design.weighted else None

    def normal(self):
        own, shared = self.random.normal(size=(2, self.design.rows))
        return (own[self.rows] + shared[self.groups]) / np.sqrt(2)

    def uniform(self):
        return ndtr(self.normal())

    def outcomes(self, logits):
        return (self.uniform() < expit(logits + self.design.offset)).astype(int)

    def errors(self):
        return -np.log(self.uniform()) - 1 if self.design.skewed else self.normal()

    def levels(self, count):
        """Each row's level. A group lies within one."""
        return self.groups % count

    def scored(self, truth, outputs):
        return Predictions(truth, outputs.reshape(len(truth), -1), groups=self.groups, weights=self.weights)

    def classes(self, truth, logits):
        p = expit(logits + self.design.offset)
        return self.scored(truth, np.column_stack([1 - p, p]))


def everyone(offset, skewed=False):
    """So many rows that their scores stand for the true ones."""
    return Table(Design(POPULATION, offset, skewed), np.random.default_rng(1))


def holds(interval, truth):
    return np.nan if isinstance(interval, str) or np.isnan(interval[0]) else float(interval[0] <= truth <= interval[1])


def simulate(check, design, tables):
    """For each statement, the share of tables in which it holds; for a claim, its false alarms and its finds."""
    random, found = np.random.default_rng(0), {}
    for _ in range(tables):
        for statement, result in check(Table(design, random)):
            found.setdefault(statement, []).append(result)
    results = {statement: np.array(each, float) for statement, each in found.items()}
    # A statement that is given in few tables says little about its coverage.
    return {name: np.nanmean(each, 0) for name, each in results.items() if np.isfinite(each).mean() >= 0.25}
