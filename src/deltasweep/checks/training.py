"""What happened in training: to a sweep's configurations, and when the winner was trained again on other rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from deltasweep.checks.base import Sentences, check, fill
from deltasweep.checks.fit import OF_LEAD
from deltasweep.findings import Finding, note, warning

if TYPE_CHECKING:
    from deltasweep.candidates.fit import Fit


@check("result")
def grid_edge(fit: Fit) -> Iterator[Finding]:
    for key, values in () if fit.jobs.search else fit.ranking.numeric_grid.items():
        best, fewest = fit.trials[0].swept[key], 2 if key.startswith("train.") else 3
        if best in (values[0], values[-1]) and best != 0 and len(values) >= fewest and not key.endswith("seed"):
            yield note("grid_edge", key=key, best=best, side="smaller" if best == values[0] else "larger")


@check("result")
def lost_configurations(fit: Fit) -> Iterator[Finding]:
    if failed := [trial for trial in fit.trials if trial.outcome.failure]:
        yield warning("trials_failed", failed=len(failed), first=failed[0].name, cause=failed[0].outcome.failure)
    if stopped := sum(trial.outcome.stopped for trial in fit.trials):
        yield note("trials_pruned", stopped=stopped)


def _time_limit(found: Finding) -> str:
    how_many = " {begun} of {jobs} configurations had begun." if found.values["begun"] < found.values["jobs"] else ""
    return fill("Training stopped at train.time_limit={seconds:g}, with the best weights so far." + how_many, found)


def _learning_curve(found: Finding) -> str:
    scores = f"cv_{{metric}}{OF_LEAD[found.values['candidate']]} went from {{before:figure}} to {{after:figure}}"
    return fill(f"{_MORE_ROWS[found.code]}: from {{half:,}} to {{rows:,}} training rows, {scores}.", found)


def _one_column(found: Finding) -> str:
    whose = {"network": "the same network", "blend": "the leading network"}[found.values["candidate"]]
    words = (
        f"Most of this score comes from {{column}}: trained without it, {whose} has {{metric}} {{without:figure}}, "
        "against {score:figure} for the {candidate} that has it."
    )
    advice = " If it is not known at the time of a prediction, add {fix}."
    return fill(words + advice if found.fix else words, found)


_MORE_ROWS = {
    "more_rows_help": "More rows would probably help",
    "more_rows_may_help": "More rows may help, though the gain so far is within noise",
    "more_rows_no_help": "More rows are unlikely to help with these settings",
}
ALARMS: Sentences = {
    "refit_failed": "The refit on all rows failed, so the scored model is delivered. The cause: {cause}"
}
ABOUT_THE_SWEEP: Sentences = {  # these stand under the leaderboard
    "grid_edge": "The winner lies on the grid's edge, at {key}={best:g}. Try {side} values too.",
    "trials_failed": "{failed:,} failed, such as {first}: {cause}",
    "trials_pruned": "Stopped early for falling behind: {stopped:count configuration}.",
}
ABOUT_THE_SCORE: Sentences = {"one_column": _one_column}  # it follows the sentence that says how good the model is
SENTENCES: Sentences = {
    **ABOUT_THE_SCORE,
    **ALARMS,
    **ABOUT_THE_SWEEP,
    **dict.fromkeys(_MORE_ROWS, _learning_curve),
    "no_learning_curve": "There is no learning curve, because half of the rows give no model.",
    "refitted": "Every score here belongs to the model trained on {scored:,} rows. The delivered one was then trained "
    "in the same way on all {rows:,}, so it has no test score of its own.",
    "refitted_on_latest": "Once scored, the model was trained again on all {rows:,} rows, to learn from the latest "
    "too. To deliver the scored one, add {undo}.",
    "equal_jobs": "Left out {jobs:count job} with the same data and settings as another.",
    "time_limit": _time_limit,
    "gpu_unusable": "PyTorch cannot use this machine's GPU ({cause}), so device=auto is the CPU here.",
    "trees_failed": "Boosted trees failed, and are left out. The cause: {cause}",
    "no_blend": "There is no blend: that takes two trained configurations, and two folds.",
}
