"""Figures of predicted numbers."""

from typing import Any

import numpy as np
import pandas as pd

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.trial import Trial
from deltasweep.metrics.bands import observed_coverage
from deltasweep.portable.regression import Band
from deltasweep.report.charts import (
    GREY,
    Axis,
    Chart,
    Figure,
    Forest,
    ForestRow,
    Mark,
    Tables,
    rows_of,
    short,
    spread_over,
)
from deltasweep.support.wording import figures

_MOST_POINTS = 1000
_ROWS_PER_RANGE = 20
_MOST_RANGES = 5


def predicted_observed(shown: ScoredRows, tables: Tables) -> Figure:
    predicted, observed, about_the_points = _points(shown)
    target = _target(shown)
    x = Axis.over(f"predicted {target}", predicted, observed)
    y = Axis.over(f"observed {target}", predicted, observed)
    marks = [
        *_band(shown, predicted, relative=False),
        Mark("dashed", [x.low, x.high], [x.low, x.high], GREY),
        Mark("cloud", predicted, observed),
    ]
    chart = Chart(f"Predicted and observed, {rows_of(shown)}", x, y, marks)
    return Figure("predicted_observed", [chart], f"A perfect prediction lies on the dashed line.{about_the_points}")


def residuals(shown: ScoredRows, tables: Tables) -> Figure:
    predicted, observed, about_the_points = _points(shown)
    band = _band(shown, predicted, relative=True)
    x = Axis.over(f"predicted {_target(shown)}", predicted)
    y = Axis.over("observed less predicted", observed - predicted, 0, *(mark.y for mark in band))
    marks = [*band, Mark("dashed", [x.low, x.high], [0, 0], GREY), Mark("cloud", predicted, observed - predicted)]
    caption = f"A bend means a pattern that the model missed; a funnel, errors that grow.{about_the_points}"
    return Figure("residuals", [Chart(f"Residuals, {rows_of(shown)}", x, y, marks)], caption)


def interval_coverage(shown: ScoredRows, tables: Tables) -> Figure | None:
    band = _rule(shown)
    bounds = shown.predictions.bounds
    if bounds is None or "coverage" not in shown.card.values:
        return None
    rows = []
    for name, inside in _ranges(shown.predictions.outputs[:, 0]).items():
        part = shown.predictions.take(inside)
        if part.row_weights().any():
            share, interval = observed_coverage(part, *bounds[inside].T)
            low, high = (np.nan, np.nan) if isinstance(interval, str) else interval
            rows.append((name, part.count(), share, low, high))

    source = pd.DataFrame(rows, columns=["predicted", "rows", "coverage", "low", "high"])
    estimates = [ForestRow(name, f"{share:.0%} of {size:,}", share, low, high) for name, size, share, low, high in rows]
    axis = Axis.over("share within the interval", source[["coverage", "low", "high"]], band.coverage, 1)
    forest = Forest(f"Interval coverage by prediction, {rows_of(shown)}", axis, estimates, band.coverage)
    caption = (
        "The share of rows whose prediction interval holds the true value, with a 95% interval. "
        f"The dashed line is the aim, {band.coverage * 100:g}%."
    )
    return Figure("interval_coverage", [forest], caption, source)


def _target(shown: ScoredRows) -> str:
    return short(shown.model.captions.with_unit(shown.model.target.column), 24)


def _rule(shown: ScoredRows) -> Band:
    assert isinstance(shown.model.rule, Band)
    return shown.model.rule


def _points(shown: ScoredRows) -> tuple[Any, Any, str]:
    predictions = shown.predictions
    some = spread_over(len(predictions), _MOST_POINTS)
    about = f" {len(some):,} of the {len(predictions):,} predictions are drawn." if len(some) < len(predictions) else ""
    return predictions.outputs[some, 0], predictions.truth[some], about


def _band(shown: ScoredRows, predicted: Any, relative: bool) -> list[Mark]:
    band = _rule(shown)
    if not band.knots:
        return []
    x = np.linspace(predicted.min(), predicted.max(), 60)
    low, high = band.bounds(x)
    origin = x if relative else 0
    return [Mark.band(x, low - origin, high - origin, label=f"{band.coverage * 100:g}% prediction interval")]


def _ranges(predicted: Any) -> dict[str, Any]:
    """All the rows, and then ranges of about equally many. Equal predictions stay together."""
    count = int(np.clip(len(predicted) // _ROWS_PER_RANGE, 1, _MOST_RANGES))
    places = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    parts = [places == place for place in np.unique(places)]
    ends = figures([end for inside in parts for end in (predicted[inside].min(), predicted[inside].max())])
    ranges = {f"{low} to {high}": inside for low, high, inside in zip(ends[::2], ends[1::2], parts, strict=True)}
    return {"all rows": slice(None)} | (ranges if len(ranges) > 1 else {})


def prediction_in_words(shown: ScoredRows) -> tuple[str, str]:
    return shown.model.target.column, "prediction"


def about_scores(shown: ScoredRows) -> list[str]:
    coverage = "Coverage is the share of true values that lie within their prediction intervals."
    return [coverage] if "coverage" in shown.card.values else []


def about_costs(trial: Trial) -> list[str]:
    if trial.settings.model.cost == "poisson":
        return ["The Poisson cost is that of the target over its mean. Guessing costs 1, and it can fall below 0."]
    return ["Costs are those of the standardised target, so they are not in its own units."]


FIGURES = (predicted_observed, residuals, interval_coverage)
