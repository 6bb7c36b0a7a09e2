"""A result as plain text: the sentences of its verdict, and the tables that stand above them."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltasweep import checks
from deltasweep.baselines import BASELINE_LABELS
from deltasweep.candidates.baselines import ScoredBaseline
from deltasweep.candidates.fit import Fit, FoldDifference
from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.candidates.trial import Candidate
from deltasweep.checks import fit as fit_checks
from deltasweep.checks import scores as score_checks
from deltasweep.checks import training as training_checks
from deltasweep.findings import Finding
from deltasweep.metrics.subgroups import FEWEST_ROWS
from deltasweep.settings.jobs import shown
from deltasweep.support import wording
from deltasweep.support.wording import as_text, count, figure, joined, listing
from deltasweep.tasks import Task

_TOP_ROWS = 5
_SHOWN_METRICS = 3
_SHOWN_LEVELS = 12
_BASELINE_HEADINGS = BASELINE_LABELS | {"majority": "majority class"}
_ALARMS = fit_checks.ALARMS | score_checks.ALARMS | training_checks.ALARMS
_AFTER_THE_SCORE = training_checks.ABOUT_THE_SCORE | score_checks.ABOUT_GROUPS
_NO_CAUTIONS = _ALARMS | fit_checks.ADVICE | _AFTER_THE_SCORE | training_checks.ABOUT_THE_SWEEP


@dataclass(frozen=True)
class VerdictParts:
    """The sentences of a verdict, by the question that each part answers."""

    alarms: list[str]  # why the rest may be beside the point
    compared: list[str]
    how_good: list[str]
    cautions: list[str]
    about_the_sweep: list[str]  # these stand under the leaderboard

    def all(self) -> list[str]:
        return [*self.alarms, *self.compared, *self.how_good, *self.cautions]


def verdict_parts(findings: Sequence[Finding], scored: ScoredRows, fit: Fit | None = None) -> VerdictParts:
    """A finding's code decides its part. A stored model that is scored on a new table has no `fit`."""

    def said(codes: Container[str]) -> list[str]:
        return checks.sentences(finding for finding in findings if finding.code in codes)

    alarms, compared = alarms_in(findings), _against_the_baselines(fit) if fit else []
    if (advice := " ".join(said(fit_checks.ADVICE))) and not _explains_an_alarm(findings):
        compared.append(advice)
    compared += _about_the_networks(fit) if fit and fit.candidate.baseline_weights else []
    compared += _about_the_blend(fit) if fit and not fit.jobs.is_one_run else []
    how_good = [] if scored.name is RowSet.TRAINING else [checks.TASKS[scored.model.target.kind].how_good(scored)]
    cautions = checks.sentences(finding for finding in findings if finding.code not in _NO_CAUTIONS)
    about_the_sweep = said(training_checks.ABOUT_THE_SWEEP.keys() - ({"grid_edge"} if alarms else set()))
    return VerdictParts(alarms, compared, how_good + said(_AFTER_THE_SCORE), cautions, about_the_sweep)


def alarms_in(findings: Sequence[Finding]) -> list[str]:
    """The verdict's first part, without the work of the others."""
    alarms = checks.sentences(finding for finding in findings if finding.code in _ALARMS)
    advice = checks.sentences(finding for finding in findings if finding.code in fit_checks.ADVICE)
    return [*alarms, " ".join(advice)] if advice and _explains_an_alarm(findings) else alarms


def _explains_an_alarm(findings: Sequence[Finding]) -> bool:
    return any(finding.code in ("no_signal", "missed_signal", "broken_fit") for finding in findings)


def members_in_words(blend: Candidate) -> str:
    """`4 networks (62%), boosted trees (30%) and logistic regression (8%)`"""
    weights = [weight for weight in blend.ingredients.values() if weight]
    networks = count(len(weights), "network")
    if not blend.baseline_weights:
        return networks
    shares = {networks: sum(weights)} if weights else {}
    shares |= {BASELINE_LABELS[name]: weight for name, weight in blend.baseline_weights.items()}
    largest_first = sorted(shares.items(), key=lambda item: -item[1])
    return joined([f"{name} ({f'{share:.0%}' if share >= 0.01 else 'under 1%'})" for name, share in largest_first])


def _against_the_baselines(fit: Fit) -> list[str]:
    return _against(fit.baselines.values(), fit.candidate, "With {}, the " + fit.candidate.kind + " is")


def _about_the_networks(fit: Fit) -> list[str]:
    *learners, _ = fit.baselines.values()  # all but the guess
    return _against(learners, fit.networks_alone, "The networks alone, with {}, are")


def _against(baselines: Iterable[ScoredBaseline], candidate: Candidate, start: str) -> list[str]:
    """A sentence for each metric by which it is compared. `start` has a place for the candidate's score."""
    by_score: dict[str, list[str]] = {}
    for baseline in baselines:
        difference = FoldDifference.of(candidate, baseline.fold_scores)
        score = f"cv_{difference.metric.name} {figure(difference.ours)}"
        by_score.setdefault(score, []).append(_in_words(difference, baseline.label))
    return [f"{start.format(score)} {joined(clauses)}." for score, clauses in by_score.items()]


def _about_the_blend(fit: Fit) -> list[str]:
    if not (difference := fit.blend_gain):
        return []
    (blend,) = fit.ranking.blends
    if len(blend.members) == 1 and not blend.baseline_weights:
        return [f"Blending gained nothing: it chose {blend.lead.name} alone."]
    members = members_in_words(blend) if blend.baseline_weights else f"{len(blend.members)} configurations"
    sentence = (
        f"The blend of {members} has cv_{difference.metric.name} {figure(difference.ours)}, "
        f"{_in_words(difference, 'the best single network' if blend.baseline_weights else 'the best single one')}."
    )
    if blend is fit.candidate and not difference.is_ahead:
        sentence += " The blend wins all the same, because that score is flattered by being the best of many."
    return [sentence]


def _in_words(difference: FoldDifference, other: str) -> str:
    """`3% ahead of logistic regression (0.404; within noise, p = 0.595)`: the size comes first."""
    is_plain = difference.metric.higher_is_better or not difference.theirs
    size = figure(abs(difference.ours - difference.theirs)) if is_plain else _percent(difference.size)
    if difference.is_clear:
        judgement = "clearly better" if difference.is_ahead else "clearly worse"
    else:
        judgement = "within noise" if difference.is_noise else "a large difference, though the folds vary widely"
    side = "ahead of" if difference.is_ahead else "behind"
    return f"{size} {side} {other} ({figure(difference.theirs)}; {judgement}, {wording.p_value(difference.p_value)})"


def _percent(share: float) -> str:
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def ranking_lines(fit: Fit, notes: list[str]) -> list[str]:
    best, and_blend = fit.candidate, " and their blend" if fit.ranking.blends else ""
    title = best.name or "the only one"
    if best in fit.ranking.blends:
        title += " of " + listing([f"{weight:.2f} {name}" for name, weight in best.members], 6)
    heading = f"The best of {count(len(fit.trials), 'configuration')}{and_blend}, by {best.ranked_by}:"
    return [heading, as_text(_leaderboard(fit)), *notes, "", f"Winner: {title}", ""]


def _leaderboard(fit: Fit) -> list[list[str]]:
    first, ranked, task = fit.candidate, fit.ranked[:_TOP_ROWS], fit.data.task
    names = [first.ranked_by, f"{first.ranked_by}_std", f"cv_{task.loss}", *(f"cv_{n}" for n in task.main_metrics[:3])]
    names = [name for name in dict.fromkeys(names) if name in first.outcome.metrics]
    keys = list(dict.fromkeys(key for candidate in ranked for key in candidate.swept))
    rows = [["rank", *keys, *names, "epoch"]]
    for rank, candidate in enumerate(ranked, 1):
        metrics = candidate.outcome.metrics
        values = [shown(candidate.swept.get(key, "")) for key in keys]
        scores = [figure(metrics[name], 4) if name in metrics else "" for name in names]
        place = f"{rank} blend" if candidate in fit.ranking.blends else candidate.mishap or str(rank)
        rows.append([place, *values, *scores, str(metrics.get("epoch", ""))])
    return rows


def score_table(metrics: Mapping[str, float], task: Task, own: Sequence[str] = ()) -> list[list[str]]:
    patterns_by_label = {
        "training rows": ["train_{}"],
        "cross-validation, mean": ["cv_{}"],
        "  spread (sd)": ["cv_{}_std"],
        **{f"  {_BASELINE_HEADINGS[name]}": [f"baseline_{name}_cv_{{}}"] for name in task.all_baselines},
        "test rows": ["test_{}"],
        "  95% interval": ["test_{}_low", "test_{}_high"],
        "rows not known to be new": ["unverified_{}"],
        "  95% interval ": ["unverified_{}_low", "unverified_{}_high"],
    }
    names = [*own, *task.main_metrics]
    rows = [["", *names]]
    for label, patterns in patterns_by_label.items():
        cells = [_cell([metrics.get(pattern.format(name)) for pattern in patterns]) for name in names]
        if any(cells):
            rows.append([label.rstrip(), *cells])
    return rows


def _cell(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    between = " to " if any(value < 0 or 0 < value < 0.001 for value in known) else "-"
    return between.join(figure(value, 4 - len(values)) for value in known)


def group_lines(scores: pd.DataFrame, title: str) -> list[str]:
    """The first scores of each column's first groups or subgroups, under one title."""
    if scores.empty:
        return []
    metrics = list(scores["metric"].unique()[:_SHOWN_METRICS])
    rows = [["", "rows", *metrics]]
    for column, table in scores.groupby("column", sort=False):
        levels = list(table.groupby("level", sort=False))
        for level, its in levels[:_SHOWN_LEVELS]:
            cells = {score["metric"]: _group_cell(score) for _, score in its.iterrows()}
            rows.append([f"{column}: {level}", f"{its['rows'].iloc[0]:,}", *(cells.get(name, "") for name in metrics)])
        if len(levels) > _SHOWN_LEVELS:
            rows.append([f"{column}: {len(levels) - _SHOWN_LEVELS} more", *[""] * (1 + len(metrics))])
    return ["", f"{title}, with 95% intervals:", as_text(rows)]


def _group_cell(score: pd.Series) -> str:
    if np.isnan(score["value"]):
        return "too small" if score["rows"] < FEWEST_ROWS else "undefined"
    if np.isnan(score["low"]):
        return f"{figure(score['value'])} (no interval)"
    return f"{figure(score['value'])} ({figure(score['low'], 2)} to {figure(score['high'], 2)})"
