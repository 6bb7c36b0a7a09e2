"""What the scores of predicted risks say, and what to watch out for in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import pandas as pd

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.findings import Finding, warning
from deltasweep.portable.survival import time_text
from deltasweep.support.wording import count, counted, joined

if TYPE_CHECKING:
    from deltasweep.candidates.scored_rows import ScoredRows
    from deltasweep.tasks.survival import Survival

_WELL_FOLLOWED = 10  # rows at a horizon


def how_good(scored: ScoredRows) -> str:
    predictions = scored.card.predictions
    rows, events = counted(predictions.count(), scored.name), predictions.count(predictions.truth[:, 1] == 1)
    about = count(events, "event") + scored.model.target.aside(scored.model.captions.units)
    return f"On {rows}, with {about}, {scored.card.phrases(*scored.task.headline_metrics[:2])}."


@check("scores", task="survival")
def horizons(scored: ScoredRows) -> Iterator[Finding]:
    table = cast("Survival", scored.task).by_horizon(scored.card.predictions).dropna(subset="observed")
    yield from miscalibrated_risks(table)
    if thin := table["horizon"][table["followed"] < _WELL_FOLLOWED].tolist():
        yield warning("few_followed", horizons=thin)


def miscalibrated_risks(by_horizon: pd.DataFrame) -> Iterator[Finding]:
    """At the last horizon that these rows reach. It is one test, so that chance does not get several tries."""
    for last in by_horizon.dropna(subset="observed").tail(1).to_dict("records"):
        if not last["low"] <= last["predicted"] <= last["high"]:
            yield warning("miscalibrated_risks", **last)


def _miscalibrated_risks(found: Finding) -> str:
    side = "high" if found.values["predicted"] > found.values["high"] else "low"
    risks = (
        "they average {predicted:.1%}, and Kaplan-Meier gives {observed:.1%} (95% interval: {low:.1%} to {high:.1%})"
    )
    return f"The risks are too {side} for these rows: by {time_text(found.values['horizon'])} {fill(risks, found)}."


SENTENCES: Sentences = {
    "miscalibrated_risks": _miscalibrated_risks,
    "few_followed": lambda found: (
        f"Fewer than {_WELL_FOLLOWED} of these rows are followed up to "
        f"{joined([time_text(each) for each in found.values['horizons']])}, so the scores there rest on very few."
    ),
}
