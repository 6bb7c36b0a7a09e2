"""The baselines for the time to an event.

All but Kaplan-Meier learn from a network's own targets, each row's exposure and event in each period.
"""

from dataclasses import replace

import numpy as np

from deltasweep.baselines.base import BaselineFold
from deltasweep.baselines.boosting import number_trees
from deltasweep.baselines.linear import best_penalty, inner_folds
from deltasweep.data.kaplan_meier import KaplanMeier
from deltasweep.metrics.predictions import Array
from deltasweep.metrics.regression_intervals import ProportionalHazards, hazard_ratios
from deltasweep.portable.survival import TimeTarget


def kaplan_meier(target: TimeTarget, fold: BaselineFold) -> Array:
    """The same risks for every row. A span with no event gets half a row's, so that its log loss is finite."""
    curve = KaplanMeier.of_events(fold.y, fold.weights, target.start)
    shares = -np.diff([1, *curve.after(target.edges), 0])  # of the rows with the event in each span, and after the last
    *added_by_edge, added_in_all = np.cumsum(shares == 0) / 2 / len(fold.y)
    risks = 1 - curve.after(target.times) + np.interp(target.times, [target.start, *target.edges], [0, *added_by_edge])
    return np.tile(risks / (1 + added_in_all), (len(fold.x_new), 1))


def proportional_hazards(fold: BaselineFold) -> Array:
    """With the penalty chosen by cross-validation."""
    model, start = ProportionalHazards(fold.x, fold.y, fold.weights), np.zeros(fold.x.shape[1])
    events = model.events.sum(1)
    inner = inner_folds(replace(fold, y=events), events, len(start) + 1)
    w = model.fit(best_penalty(model, inner, start), start)
    return np.outer(hazard_ratios(fold.x_new, w), model.baseline_hazards(hazard_ratios(fold.x, w)))


def hazard_trees(fold: BaselineFold) -> Array:
    """Boosted trees for the ratio of a row's hazard to the fold's. That is a Poisson fit to events over exposure."""
    model = ProportionalHazards(fold.x, fold.y, fold.weights)
    exposure, events = model.exposure.sum(1).clip(1e-12), model.events.sum(1)
    if events.sum() < 10:  # too few to hold some out for early stopping
        return np.ones((len(fold.x_new), model.events.shape[1]))
    rates = replace(fold, y=events / exposure, weights=fold.weights * exposure, x_new=np.vstack([fold.x, fold.x_new]))
    of_training, of_new = np.split(number_trees(rates, "poisson")[:, 0], [len(events)])
    return np.outer(of_new, model.baseline_hazards(of_training))
