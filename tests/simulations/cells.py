"""Columns with and without a trait that the load stage acts on: a code, a slip of typing, a count, row numbers."""

import numpy as np
import pandas as pd

from deltasweep.data.columns.choice import choose_kind
from deltasweep.data.columns.profile import RawColumn
from deltasweep.data.reading.table import table_of
from deltasweep.data.targets import find_target
from deltasweep.portable.cells import Notation
from deltasweep.settings import DataSettings


def measured(random, rows):
    """Such as ages or blood pressures."""
    mean = random.uniform(20, 200)
    return random.normal(mean, mean * random.uniform(0.05, 0.25), rows).round(1)


def coded(random, rows):
    is_missing = np.arange(rows) < random.uniform(0.01, 0.3) * rows
    return np.where(is_missing, random.choice([-9999, -999, -99, 999, 9999]), measured(random, rows))


def mistyped(random, rows):
    values = measured(random, rows)
    values[0] *= random.choice([10, 100])
    return values


def amounts(random, rows):
    return np.ceil(random.lognormal(random.uniform(2, 6), random.uniform(0.5, 2), rows))


def amounts_with_999(random, rows):
    """Scaled so that one of the three largest, which was drawn like the others, is 999."""
    values = np.sort(amounts(random, rows))
    return (values * 999 / values[-random.integers(1, 4)]).round(2)


def counts(random, rows):
    return random.poisson(random.uniform(3, 8), rows)


def class_codes(random, rows):
    classes = random.integers(3, 16)
    return random.integers(2) + random.choice(classes, rows, p=random.dirichlet(np.full(classes, 2)))


def distinct_readings(random, rows):
    return random.integers(500) + random.permutation(rows)


def row_numbers(random, rows):
    return random.integers(500) + np.sort(random.choice(int(1.1 * rows), rows, replace=False))


# The columns that have the trait, those that do not, and the findings that say that it was acted on.
RULES = {
    "A code is missing": (coded, amounts_with_999, {"missing_code"}),
    "A mistyped value is missing": (mistyped, amounts, {"mistyped_value", "missing_code"}),
    "A count is a number": (counts, class_codes, {"count_as_number"}),
    "Row numbers are left out": (row_numbers, distinct_readings, {"column_left_out"}),
}


def acted_on(rule, rows, repeats):
    """The shares of the columns with the trait, and of those without."""
    *draws, codes = RULES[rule]
    random, settings = np.random.default_rng(0), DataSettings(target="x")

    def acts(draw):
        table = table_of(pd.DataFrame({"first": 0, "x": draw(random, rows)}), settings)
        if "count_as_number" in codes:
            _, findings = find_target(table, settings, Notation())
        else:
            _, findings = choose_kind(RawColumn("x", table, settings, Notation()))
        return any(finding.code in codes for finding in findings)

    return [np.mean([acts(draw) for _ in range(repeats)]) for draw in draws]
