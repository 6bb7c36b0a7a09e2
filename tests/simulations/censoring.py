"""The checks of the intervals and tests for the time to an event."""

from functools import cache

import numpy as np

from deltasweep.checks.survival import miscalibrated_risks
from deltasweep.metrics.comparison import SIGNIFICANT, paired_differences
from deltasweep.metrics.definitions import scores
from deltasweep.metrics.regression_intervals import hazard_ratio_intervals
from deltasweep.metrics.subgroups import disparities
from deltasweep.portable.classification import ClassTarget
from deltasweep.portable.survival import TimeTarget
from deltasweep.tasks import task_of
from deltasweep.tasks.survival import fit_periods

from .designs import everyone, holds

TIMES = (0.25, 0.5, 0.75, 1.0, 1.5)
EVENT = ClassTarget("event", ["0", "1"], {}, [])
TASK = task_of(TimeTarget("time", [], {}, [], event=EVENT, horizons=(0.5, 1.0), edges=TIMES, times=TIMES))
SCORES = ("c_index", "log_loss", "brier", "brier_1", "roc_auc_1")


def follow_up(table, z, censored=True):
    """Weibull times, with a log hazard of z. Half of the rows leave before the last horizon."""
    happens = (-np.log(table.uniform()) / np.exp(z + table.design.offset * 0.7)) ** (1 / 1.3)
    leaves = 2 * table.uniform() if censored else np.inf
    return np.column_stack([np.minimum(happens, leaves), happens <= leaves])


def said(table, truth, z):
    risks = 1 - np.exp(-np.outer(np.exp(z + table.design.offset * 0.7), np.power(TIMES, 1.3)))
    return TASK.predictions(truth, risks, groups=table.groups, weights=table.weights)


@cache
def true_values(offset):
    """Those at a horizon come from rows that are never censored."""
    table = everyone(offset)
    z = table.normal()
    whole = said(table, follow_up(table, z, censored=False), z)
    censored = scores(said(table, follow_up(table, z), z), SCORES[:2])
    return censored | scores(whole, SCORES[2:]) | {"risk": np.mean(whole.truth[:, 0] <= 1)}


def time_to_event(table):
    z, truths = table.normal(), true_values(table.design.offset)
    truth = follow_up(table, z)
    model = said(table, truth, z)
    card = TASK.scorecard(model)
    for name in SCORES:
        yield f"Time to an event: `{name.replace('_1', '_H')}`", holds(card.intervals.get(name, ""), truths[name])
    yield "Time to an event: calibration slope", holds(card.intervals.get("calibration_slope_1", ""), 1)
    yield "Time to an event: calibration intercept", holds(card.intervals.get("calibration_intercept_1", ""), 0)
    last = TASK.by_horizon(model).iloc[-1]
    yield "Time to an event: Kaplan-Meier's risk", holds((last.low, last.high), truths["risk"])

    yield (
        "The risks are too high or low",
        [any(miscalibrated_risks(TASK.by_horizon(each))) for each in (model, said(table, truth, z + 1))],
    )
    blurred, again = (said(table, truth, z + table.normal()) for _ in range(2))
    pairs = [paired_differences(each, blurred, ["log_loss"])["log_loss"] for each in (again, model)]
    yield "`compare`: one time to an event is better", [pair.p_value < SIGNIFICANT for pair in pairs]

    def differ(predictions, levels):
        parts = {str(level): predictions.take(levels == level) for level in np.unique(levels)}
        return disparities([parts], "c_index", of_probabilities=False)[0].differ

    half_blind = said(table, truth, np.where(table.levels(2) == 1, table.normal(), z))
    yield "Subgroups differ by `c_index`", (differ(model, table.levels(4)), differ(half_blind, table.levels(2)))


def hazard_ratios(table):
    z = table.normal()
    truth = follow_up(table, z)
    model = said(table, truth, z)
    is_rare = table.uniform() > 0.95
    x, y = (
        np.column_stack([z, is_rare, table.normal()]),
        fit_periods(truth, model.row_weights(), 12, TIMES).encode(truth),
    )
    number, rare = hazard_ratio_intervals(x, y, model.row_weights(), table.groups, np.eye(3)[:2])
    yield "Hazard ratio of a number", holds(number, 1)
    yield "Hazard ratio of a rare level", holds(rare, 0)
