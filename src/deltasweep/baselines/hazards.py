"""The baselines for the time to an event.

All but Kaplan-Meier learn from a network's own targets, each row's exposure and event in each period.
"""

from dataclasses import replace

import numpy as np

from deltasweep.baselines.base import BaselineFold, FoldModel, linear_model
from deltasweep.baselines.boosting import boosted
from deltasweep.baselines.linear import best_penalty, inner_folds
from deltasweep.data.kaplan_meier import KaplanMeier
from deltasweep.metrics.predictions import Array
from deltasweep.metrics.regression_intervals import ProportionalHazards, hazard_ratios
from deltasweep.portable.survival import TimeTarget
from deltasweep.portable.trees import Trees

_TINY = 1e-12  # in place of 0, which has no logarithm


def kaplan_meier(target: TimeTarget, fold: BaselineFold) -> Array:
    """The same risks for every row. A span with no event gets half a row's, so that its log loss is finite."""
    curve = KaplanMeier.of_events(fold.y, fold.weights, target.start)
    shares = -np.diff([1, *curve.after(target.edges), 0])  # of the rows with the event in each span, and after the last
    *added_by_edge, added_in_all = np.cumsum(shares == 0) / 2 / len(fold.y)
    risks = 1 - curve.after(target.times) + np.interp(target.times, [target.start, *target.edges], [0, *added_by_edge])
    return np.asarray(risks / (1 + added_in_all))


def proportional_hazards(fold: BaselineFold) -> FoldModel:
    """With the penalty chosen by cross-validation."""
    model, start = ProportionalHazards(fold.x, fold.y, fold.weights), np.zeros(fold.x.shape[1])
    events = model.events.sum(1)
    inner = inner_folds(replace(fold, y=events), events, len(start) + 1)
    w = model.fit(best_penalty(model, inner, start), start)
    b = _log_hazards(model, hazard_ratios(fold.x, w))
    return linear_model(np.tile(w, (len(b), 1)), b, "exp", fold)


def hazard_trees(fold: BaselineFold) -> FoldModel:
    """Boosted trees for the ratio of a row's hazard to the fold's. That is a Poisson fit to events, given exposure."""
    model = ProportionalHazards(fold.x, fold.y, fold.weights)
    new = ProportionalHazards(fold.x_new, fold.y_new, fold.weights_new)
    events = replace(fold, y=model.events.sum(1), y_new=new.events.sum(1))
    offsets = [np.log(each.exposure.sum(1, keepdims=True).clip(_TINY)) for each in (model, new)]

    def log_hazards(trees: Trees) -> Array:
        return _log_hazards(model, trees.outputs(fold.x)[:, 0])

    return boosted(events, "Poisson", "exp", np.zeros(1), offsets, last_bias=log_hazards)


def _log_hazards(model: ProportionalHazards, ratios: Array) -> Array:
    return np.asarray(np.log(model.baseline_hazards(ratios).clip(_TINY)))
