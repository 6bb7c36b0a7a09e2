"""The checks of each interval and claim of a verdict."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax, stdtrit

from deltasweep.baselines.linear import Logistic
from deltasweep.data.leaks import matches_are_copies
from deltasweep.metrics.bands import gap_factor, observed_coverage
from deltasweep.metrics.calibration import calibration_curve, calibration_scores
from deltasweep.metrics.comparison import SIGNIFICANT, has_signal, paired_differences, paired_p_value
from deltasweep.metrics.decisions import decision_curve
from deltasweep.metrics.definitions import CLASS_METRICS, NUMBER_METRICS, fold_scores, scores
from deltasweep.metrics.intervals import intervals
from deltasweep.metrics.regression_intervals import BINOMIAL, NORMAL, POISSON
from deltasweep.metrics.smoothing import smooth_band
from deltasweep.metrics.subgroups import disparities
from deltasweep.portable.regression import Band

from .censoring import hazard_ratios, time_to_event
from .designs import Table, everyone, holds

PAIRED = ("log_loss", "accuracy", "roc_auc", "precision", "recall", "f1")


def models(table):
    """What some models say about a table, by name."""
    z = 1.5 * table.normal()
    y, value = table.outcomes(z), z + table.errors()
    logits = 1.5 * np.column_stack([table.normal() for _ in range(3)]) + [0, 0, table.design.offset]
    three = softmax(logits, axis=1)
    return {
        "two": table.classes(y, z),
        "two, blurred": table.classes(y, z + table.normal()),
        "two, blurred again": table.classes(y, z + table.normal()),
        "two, poor": table.classes(y, z + 2.5 * table.normal()),
        "overconfident": table.classes(y, 3 * z),
        "three": table.scored((table.uniform()[:, None] > three.cumsum(1)[:, :2]).sum(1), three),
        "number": table.scored(value, z),
        "number, blurred": table.scored(value, z + table.normal() / 2),
        "number, blurred again": table.scored(value, z + table.normal() / 2),
        "number, poor": table.scored(value, z + table.normal()),
        "heavy tails": table.scored(z + stdtrit(3, table.uniform()), z),
        "outliers": table.scored(z + table.normal() / 4 + (table.uniform() < 0.06) * (4 + table.normal()), z),
    }


@cache
def population(offset, skewed):
    return models(everyone(offset, skewed))


@cache
def true_scores(offset, skewed, model):
    said = population(offset, skewed)[model]
    return scores(said, CLASS_METRICS if said.outputs.shape[1] > 1 else NUMBER_METRICS)


@cache
def true_benefit(offset, skewed):
    return decision_curve(population(offset, skewed)["two"], [0.2]).model[0]


def score_intervals(table):
    said, world = models(table), (table.design.offset, table.design.skewed)

    def held(model, names):
        truth = true_scores(*world, model)
        return {name: holds(interval, truth[name]) for name, interval in intervals(said[model], names).items()}

    found = held("two", CLASS_METRICS) | held("number", NUMBER_METRICS)
    yield from ((f"`{name}`", each) for name, each in found.items())
    yield from (("The scores of three classes", each) for each in held("three", CLASS_METRICS).values())
    yield from (
        ("The scores of an overconfident model", each) for each in held("overconfident", CLASS_METRICS).values()
    )
    yield "`rmse`, 6% large errors", held("outliers", ["rmse"])["rmse"]
    yield "`rmse`, Student's t(3) errors", held("heavy tails", ["rmse"])["rmse"]
    yield (
        "Decision curve",
        holds(decision_curve(said["two"], [0.2]).loc[0, ["low", "high"]].array, true_benefit(*world)),
    )


def calibration(table):
    z = 1.5 * table.normal()
    said = table.classes(table.outcomes(z), z)
    (_, slope), (_, intercept) = calibration_scores(said).values()
    yield "Calibration slope", holds(slope, 1)
    yield "Calibration intercept", holds(intercept, 0)
    curve = calibration_curve(said)
    yield "Calibration curve, at each point", curve.predicted.between(curve.low, curve.high).mean()


def bands(table):
    """A band is fitted on this table, and tried on another."""
    z, new = table.normal(), Table(table.design, table.random)
    knots, half_widths = smooth_band(table.scored(z + table.errors(), z), 0.9)
    z = new.normal()
    said, width = new.scored(z + new.errors(), z), np.interp(z, knots, half_widths)
    yield "Prediction interval, meant to hold 90", observed_coverage(said, z - width, z + width)[0]

    exact = np.log(10) - 1 if table.design.skewed else stats.norm.ppf(0.95)
    _, interval = observed_coverage(said, z - exact, z + exact)
    yield "`coverage`", holds(interval, 0.9)
    _, narrow = observed_coverage(said, z - exact / 2, z + exact / 2)
    yield "The intervals are too narrow", (interval[1] < 0.9, narrow[1] < 0.9)


def gaps(table):
    """A column that adds 6 to a fifth of the rows is empty in every new row, and the model takes its mean."""

    def draw(table):
        z, added = table.normal(), 6.0 * (table.uniform() < 0.2)
        return table.scored(z + added + table.errors(), z + added), 1.2 - added

    held_out, moves = draw(table)
    band = Band(0.9, *smooth_band(held_out, 0.9))
    band = replace(band, stretch=gap_factor(band, held_out, moves))
    new, moves = draw(Table(table.design, table.random))
    yield "The same, with a column empty", observed_coverage(new, *band.bounds(new.outputs[:, 0] + moves))[0]


def effects(table):
    """A number with a clear effect, a level of 5% of the rows with none, and three more columns."""
    level = np.searchsorted([0.6, 0.95], table.uniform())
    x = np.column_stack([table.normal(), np.eye(3)[level], *(table.normal() for _ in range(3))])
    changes = np.array([[1.0, 0, 0, 0, 0, 0, 0], [0, -1, 0, 1, 0, 0, 0]])
    z, weights = 0.7 * x[:, 0], table.scored(level, level).row_weights()
    targets = {
        "Odds ratio": (table.outcomes(z), BINOMIAL),
        "Slope": (z + table.errors(), NORMAL),
        "Ratio of counts": (stats.poisson.ppf(table.uniform(), np.exp(z)), POISSON),
    }
    for name, (y, family) in targets.items():
        number, rare = family.intervals(x, y, weights, table.groups, changes)
        yield f"{name} of a number", holds(number, 0.7)
        yield f"{name} of a rare level", holds(rare, 0)


def pairs(table):
    said, world = models(table), (table.design.offset, table.design.skewed)
    for task, names in {"two": PAIRED, "number": NUMBER_METRICS}.items():
        blurred, again, poor = (f"{task}, {how}" for how in ("blurred", "blurred again", "poor"))
        apart = paired_differences(said[task], said[poor], names)
        for name, found in apart.items():
            truth = true_scores(*world, poor)[name] - true_scores(*world, task)[name]
            yield f"`compare`: the difference in `{name}`", holds((found.low, found.high), truth)
        alike = paired_differences(said[blurred], said[again], names[:1])
        claims = alike[names[0]].p_value < SIGNIFICANT, apart[names[0]].p_value < SIGNIFICANT
        yield f"`compare`: one is better by `{names[0]}`", claims


def subgroups(table):
    """The false alarms are those of 6 levels of one column and 2 of another. The effect is in one of 2 levels."""
    z, is_odd = 1.5 * table.normal(), table.levels(2) == 1
    other = (table.uniform() < 0.5).astype(int)

    def tested(said, metric, *columns):
        levels = [{str(n): said.take(column == n) for n in np.unique(column)} for column in columns]
        return disparities(levels, metric, of_probabilities=metric == "roc_auc")

    def differ(said, changed, metric):
        null = tested(said, metric, table.levels(6), other)
        return any(each.differ for each in null), tested(changed, metric, is_odd)[0].differ

    y = table.outcomes(z)
    said, blind = table.classes(y, z), table.classes(y, np.where(is_odd, 1.5 * table.normal(), z))
    errors = table.errors()
    yield "Subgroups differ in AUC", differ(said, blind, "roc_auc")
    yield "Subgroups differ in accuracy", differ(said, blind, "accuracy")
    yield "Subgroups differ in RMSE", differ(*(table.scored(errors * k, 0 * z) for k in (1, 1 + is_odd)), "rmse")

    (sites,) = tested(said, "roc_auc", table.levels(min(20, table.design.rows // 10)))
    (shifted,) = tested(table.classes(table.outcomes(z + 1.5 * is_odd), z), "roc_auc", is_odd)
    yield "A site is miscalibrated", (bool(sites.too_low or sites.too_high), "True" in shifted.too_low)


def folds(table):
    """Logistic regression in 5 folds, on one of two equally good columns, or on noise; each with two more of noise."""
    first, second = table.normal(), table.normal()
    y = table.outcomes(1.5 * (first + second))
    groups, repeat = table.groups.max() + 1, np.arange(len(y)) // table.design.rows
    fold_of_row = table.random.permuted(np.tile(np.arange(groups) % 5, (table.design.repeats, 1)), axis=1)
    fold_of_row = 5 * repeat + fold_of_row[repeat, table.groups]

    def cross_validated(*columns):
        x = np.column_stack([*columns, table.normal(), table.normal()])
        whole = Logistic(x, y[:, None], table.scored(y, y).row_weights())
        for fold in np.unique(fold_of_row):
            held_out = fold_of_row == fold
            W = whole.at((repeat == fold // 5) & ~held_out).fit(1, np.zeros((1, x.shape[1] + 1)))
            yield table.classes(y, x @ W[0, :-1] + W[0, -1] - table.design.offset).take(held_out)

    noise, one, other, both = (list(cross_validated(*each)) for each in ([], [first], [second], [first, second]))
    losses = [fold_scores(each, ["log_loss"])["log_loss"] for each in (one, other, both, noise)]
    yield "Clearly better in the folds", tuple(paired_p_value(*losses[n : n + 2], 0.2) < SIGNIFICANT for n in (0, 2))
    yield "There is signal", tuple(has_signal(each, lambda fold: np.eye(2)[fold.truth]) for each in (noise, one))


def known_rows(table):
    """Four coarse columns, two of them related. New rows are no copies, and the training rows are."""

    def draw():
        shared = table.normal()
        columns = [shared, shared + table.normal(), table.normal(), table.normal()]
        return pd.DataFrame(np.round(columns).T), table.outcomes(shared)

    def hashes(features):
        return pd.util.hash_pandas_object(features + 0.0, index=False).to_numpy()

    training, new = draw(), draw()
    known = hashes(training[0])
    yield "Rows were trained on", tuple(matches_are_copies(*each, hashes, known) for each in (new, training))


CHECKS = [
    score_intervals,
    calibration,
    effects,
    bands,
    gaps,
    pairs,
    subgroups,
    folds,
    known_rows,
    time_to_event,
    hazard_ratios,
]
