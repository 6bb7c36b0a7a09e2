"""What the scores of a predicted number say, and what to watch out for in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.checks.fit import is_poor
from deltasweep.findings import Finding, note, warning
from deltasweep.portable.regression import Band
from deltasweep.support.wording import counted

if TYPE_CHECKING:
    from deltasweep.candidates.fit import Fit
    from deltasweep.candidates.scored_rows import ScoredRows

_SKEWED = 2  # times the median, for the mean


def how_good(scored: ScoredRows) -> str:
    return f"On {counted(scored.card.predictions.count(), scored.name)}, {scored.card.phrases('rmse', 'r2')}."


@check("scores", task="regression")
def coverage(scored: ScoredRows) -> Iterator[Finding]:
    card, band = scored.card, scored.model.rule
    assert isinstance(band, Band)
    if not band.knots or "coverage" not in card.values:
        yield note("intervals_unchecked" if band.knots else "no_prediction_intervals")
        return
    low, high = card.intervals.get("coverage", (None, None))
    values: dict[str, Any] = {"aim": band.coverage, "coverage": card.values["coverage"], "low": low, "high": high}
    if high is not None and high < band.coverage:
        yield warning("intervals_too_narrow", **values)
    else:
        many_zeros = np.mean(card.predictions.truth == band.floor) > 1 - band.coverage
        yield note("interval_coverage", lifted_by_zeros=bool(low and low > band.coverage and many_zeros), **values)


@check("result", task="regression")
def skewed_target(fit: Fit) -> Iterator[Finding]:
    settings, truth = fit.candidate.settings, fit.shown.predictions.truth
    is_skewed = truth.min() >= 0 and truth.mean() > _SKEWED * np.median(truth)
    if settings.data.transform == "log":
        yield note("predicts_the_median")
    elif is_skewed and settings.model.cost != "poisson" and fit.is_scored and not is_poor(fit):
        yield warning("skewed_target", fix={"model.cost": "poisson"}, is_positive=bool(truth.min() > 0))


def _coverage(found: Finding) -> str:
    aim = f"The prediction intervals are meant to hold {found.values['aim'] * 100:g}% of the true values"
    interval = "" if found.values["low"] is None else " (95% interval: {low:.0%} to {high:.0%})"
    zeros = " That is more because many values are 0, where most intervals begin."
    here = fill(f"here they hold {{coverage:.0%}}{interval}", found)
    return f"{aim}, and {here}.{zeros if found.values.get('lifted_by_zeros') else ''}"


SENTENCES: Sentences = {
    "no_prediction_intervals": "Predictions come with no interval: that takes folds, and more rows or a lower "
    "evaluate.coverage.",
    "intervals_unchecked": "There are too few rows to check the prediction intervals on rows that did not set them.",
    "interval_coverage": _coverage,
    "intervals_too_narrow": lambda found: f"{_coverage(found)} They are too narrow for these rows.",
    "skewed_target": lambda found: (
        fill("The target is very skewed, so a few large values dominate. Try {fix}", found)
        + (", or data.transform=log to predict its median." if found.values["is_positive"] else ".")
    ),
    "predicts_the_median": "With data.transform=log a prediction estimates the median, not the mean, so their sum runs "
    "low.",
}
