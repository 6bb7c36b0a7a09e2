"""How far a score can be trusted: the rows and folds that it rests on, what flatters it, and for whom it fails."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from deltasweep.candidates.start import HOW_TO_KNOW
from deltasweep.checks.base import Sentences, check, fill
from deltasweep.data.columns.curves import follows_time
from deltasweep.data.new_rows import doubts_about_labelled
from deltasweep.data.two_files import TwoFiles
from deltasweep.findings import Finding, from_doubts, in_file, note, warning
from deltasweep.metrics.definitions import FEWEST_GROUPS, label_of
from deltasweep.support.wording import count, figure, joined, listing

if TYPE_CHECKING:
    from deltasweep.candidates.fit import Fit
    from deltasweep.candidates.scored_rows import ScoredRows
    from deltasweep.metrics.subgroups import Disparity


@check("scores")
def missing_scores(scored: ScoredRows) -> Iterator[Finding]:
    card, by_reason = scored.card, dict[tuple[bool, str], list[str]]()
    for name, reason in card.reasons.items():
        by_reason.setdefault((name in card.values, reason), []).append(name)
    missing = [
        {"what": "interval" if has_value else "score", "metrics": names, "reason": reason}
        for (has_value, reason), names in sorted(by_reason.items())
    ]
    if missing:
        yield note("missing_scores", missing=missing)


@check("scores")
def few_groups(scored: ScoredRows) -> Iterator[Finding]:
    if scored.has_few_groups(scored.predictions) and scored.card.intervals:
        yield warning("few_groups_scored", fewest=FEWEST_GROUPS)


@check("scores")
def subgroups(scored: ScoredRows) -> Iterator[Finding]:
    """Only clear differences are worth a finding."""
    columns = scored.subgroup_columns
    for column, found in zip(columns, scored.disparities(columns), strict=True):
        if found.differ:
            yield warning("subgroups_differ", str(column.name), **_spread(scored, found))
        if found.too_low or found.too_high:
            yield warning("miscalibrated_subgroups", str(column.name), low=found.too_low, high=found.too_high)


@check("result")
def groups_left_out(fit: Fit) -> Iterator[Finding]:
    names, scored = fit.groups_left_out, fit.out_of_fold
    if names is None or not scored:
        return
    (found,) = scored.disparities([names])
    if len(found.scores) < 2:
        yield note("groups_not_compared", str(names.name))
    else:
        unscored = [name for name in names.iloc[scored.rows].dropna().unique() if name not in found.scores]
        values: dict[str, Any] = _spread(scored, found) | {"unscored": unscored}
        if found.differ:
            yield warning("groups_differ", str(names.name), **values)
        else:
            yield note("groups_alike", str(names.name), **values)
    if found.too_low or found.too_high:
        yield warning("miscalibrated_groups", str(names.name), low=found.too_low, high=found.too_high)


def _spread(scored: ScoredRows, found: Disparity) -> dict[str, Any]:
    return {
        "metric": scored.task.subgroup_metrics[0],
        "scores": {name: float(x) for name, x in found.scores.items()},
    }


@check("result")
def optimistic_folds(fit: Fit) -> Iterator[Finding]:
    """Whatever was chosen on the folds flatters their scores."""
    train = fit.candidate.settings.train
    if not fit.out_of_fold:
        return
    if fit.other_trials and fit.candidate.flattered_by_winning:
        yield note("picked_on_folds", others=len(fit.other_trials), ties=fit.ties)
    elif train.patience and not train.bag:
        yield note("epoch_picked_on_folds")


@check("result")
def undefined_on_folds(fit: Fit) -> Iterator[Finding]:
    by_cause: dict[tuple[int, str], list[str]] = {}
    for name, values in fit.candidate.outcome.fold_scores.items():
        if undefined := sum(not math.isfinite(value) for value in values):
            by_cause.setdefault((undefined, fit.candidate.metrics[name].undefined_if), []).append(f"cv_{name}")
    for (undefined, reason), names in by_cause.items():
        yield note("undefined_on_folds", metrics=names, undefined=undefined, folds=fit.data.split.folds, reason=reason)


@check("result")
def others_on_fewer_folds(fit: Fit) -> Iterator[Finding]:
    """Of the means that are shown beside the winner's, those that rest on fewer folds than its own."""
    winner, *others = fit.ranked
    shown = dict.fromkeys(f"cv_{name}" for name in (*fit.data.task.main_metrics, winner.metric.name))

    def on_fewer(theirs: Mapping[str, float]) -> list[str]:
        ours = winner.outcome.metrics
        return [key for key in shown if theirs.get(f"{key}_folds", math.inf) < ours.get(f"{key}_folds", math.inf)]

    for name, baseline in fit.baselines.items():
        if keys := on_fewer(baseline.metrics):
            yield note("others_on_fewer_folds", baseline=name, metrics=keys)
    if short := [keys for other in others if (keys := on_fewer(other.outcome.metrics))]:
        yield note("others_on_fewer_folds", configurations=len(short), metrics=sorted(set().union(*short)))


@check("result")
def holdout(fit: Fit) -> Iterator[Finding]:
    """There may be none. And those of a second file may have other units or new categories."""
    if not fit.test:
        yield note("no_test_set" if fit.groups_left_out is None else "scored_by_group")
    elif isinstance(fit.test.dataset, TwoFiles):
        second = fit.test.dataset.second
        yield from in_file(second.name, from_doubts(doubts_about_labelled(fit.test.model, second)))


@check("result")
def leans_on_time(fit: Fit) -> Iterator[Finding]:
    """Whether the model uses the time that has elapsed in a date column, though its folds ignore time.

    Without a test set this is measured on training rows. A model may use a date just to tell those apart, so there it
    counts only if the target itself follows that date.
    """
    is_said = any(finding.code == "no_split_by_time" for finding in fit.data.findings)
    name = None if fit.candidate.settings.split.time or is_said else fit.shown.aspects.leans_on_time()
    if name is not None and (fit.test or follows_time(name, fit.data.rows_of(0))):
        yield warning("leans_on_time", name, fix={"split.time": name})


def _missing_scores(found: Finding) -> str:
    missing = found.values["missing"]
    clauses = [f"no {each['what']} for {joined(each['metrics'])}, because {each['reason']}" for each in missing]
    return f"There is {'; '.join(clauses)}."


def _range(found: Finding, prefix: str = "") -> str:
    scores = found.values["scores"]
    first, *_, last = sorted(scores, key=scores.get)
    lowest, highest = (f"{figure(scores[level])} ({prefix}{level})" for level in (first, last))
    return f"{label_of(found.values['metric'])} runs from {lowest} to {highest}"


def _groups(found: Finding, judgement: str) -> str:
    unscored = listing(found.values["unscored"], 5)
    rest = f" Not compared, for want of a score: {unscored}." if unscored else ""
    return f"With each group of {found.columns[0]!r} left out in turn, {_range(found)}. {judgement}.{rest}"


def _miscalibrated(found: Finding, prefix: str = "") -> str:
    clauses = [f"too {side} for {prefix}{listing(levels, 5)}" for side, levels in found.values.items() if levels]
    return f"The probabilities are {', and '.join(clauses)}."


def _others_on_fewer_folds(found: Finding) -> str:
    whose = "{baseline:label}" if "baseline" in found.values else "{configurations:count other configuration}"
    rest = "the folds without a score are left out of {metrics:joined}; {metrics[0]}_folds counts the rest."
    return fill(f"For {whose}, {rest}", found)


ALARMS: Sentences = {
    "only_training_rows": "Every row here matches one that the model was trained on, so there is no test score. Give "
    "it new rows.",
    "some_training_rows": "{matches:,} of these {rows:,} rows match rows that the model was trained on, and are not "
    "scored.",
    "training_rows_unknown": "There is no test score: these scores hold only if every row is new. This model does not "
    f"say which rows it was trained on. {HOW_TO_KNOW}",
    "training_rows_unrecognised": "There is no test score: these scores hold only if every row is new. Without "
    "{columns}, the model's training rows cannot be recognised.",
}
ABOUT_GROUPS: Sentences = {  # these follow the sentence that says how good the model is
    "groups_differ": lambda found: _groups(found, "They differ by more than chance explains"),
    "groups_alike": lambda found: _groups(found, "Chance could explain that"),
    "groups_not_compared": "With each group of {column} left out in turn, too few of them can be scored to compare "
    "them.",
    "miscalibrated_groups": _miscalibrated,
}
SENTENCES: Sentences = {
    **ALARMS,
    **ABOUT_GROUPS,
    "missing_scores": _missing_scores,
    "few_groups_scored": "These rows come from fewer than {fewest} groups, so the intervals are about more rows from "
    "the same groups. A new group may score outside them.",
    "subgroups_differ": lambda found: (
        f"The subgroups differ by more than chance explains: {_range(found, f'{found.columns[0]}: ')}."
    ),
    "miscalibrated_subgroups": lambda found: _miscalibrated(found, f"{found.columns[0]}: "),
    "picked_on_folds": lambda found: (
        f"Of {count(found.values['others'], 'other configuration')}, {found.values['ties']} "
        f"{'ties' if found.values['ties'] == 1 else 'tie'} with the winner within noise. The winner's cv_ scores are "
        "optimistic, because it was picked on them."
    ),
    "epoch_picked_on_folds": "The cv_ scores are optimistic, because the epoch was picked on the same folds.",
    "undefined_on_folds": "Left out of {metrics:joined}: {undefined} of {folds} folds, in which {reason}.",
    "others_on_fewer_folds": _others_on_fewer_folds,
    "no_test_set": "There is no test set, so no score here is from rows that played no part in training.",
    "scored_by_group": "Each group was scored by a model that never saw it. The delivered model is trained on all of "
    "them, so it has no test score of its own.",
    "leans_on_time": "The model leans on the elapsed time in {column}, and its folds mix earlier and later rows. If it "
    "is meant for later rows, that flatters it: add {fix} to score it on those.",
    "matches_by_chance": "With so few, coarse columns, new rows often equal a training row by chance. No more do here "
    "than chance explains, so all count as new.",
}
