"""A winner's winner as plain text, for the terminal and for `Result.verdict`."""

from collections.abc import Mapping, Sequence
from numbers import Real

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.trial import Trial
from deltasweep.metrics.own import own_metric
from deltasweep.settings.jobs import Jobs, shown
from deltasweep.study import groups
from deltasweep.study.winner import Winner
from deltasweep.support.wording import as_text, count, figure
from deltasweep.tasks import Task

_TOP_ROWS = 5


def summary(winner: Winner, jobs: Jobs) -> str:
    ranking = _ranking(winner, jobs) if jobs.is_sweep else []
    own = own_metric(winner.candidate.settings.evaluate.metric)
    scores = as_text(score_table(winner.metrics, winner.data.task, [own.name] if own else []))
    by_group = groups.as_lines(winner.by_group, "Each group, left out in turn")
    subgroups = groups.as_lines(winner.shown.subgroups, f"Subgroups of the {winner.shown.name}")
    return "\n".join([*ranking, scores, *by_group, *subgroups, "", *winner.sentences.all()])


def sweep_notes(winner: Winner, jobs: Jobs) -> list[str]:
    trials = winner.trials
    notes = [] if jobs.search or winner.sentences.alarms else edge_hints(trials)
    failed = [trial for trial in trials if trial.outcome.failure]
    if failed:
        notes.append(f"{len(failed):,} failed, such as {failed[0].name}: {failed[0].outcome.failure}")
    stopped = sum(trial.outcome.stopped for trial in trials)
    if stopped:
        notes.append(f"Stopped early for falling behind: {count(stopped, 'configuration')}.")
    return notes


def _ranking(winner: Winner, jobs: Jobs) -> list[str]:
    ranked, candidate = winner.ranked, winner.candidate
    and_blend = " and their blend" if winner.ranking.blends else ""
    lines = [
        f"The best of {count(len(winner.trials), 'configuration')}{and_blend}, by {candidate.ranked_by}:",
        as_text(leaderboard(ranked[:_TOP_ROWS])),
    ]
    return [*lines, *sweep_notes(winner, jobs), "", f"Winner: {candidate.title()}", ""]


def varied(trials: Sequence[Trial]) -> list[str]:
    """The swept keys that take more than one value among these trials."""
    return [key for key in trials[0].swept if len({str(trial.swept[key]) for trial in trials}) > 1]


def numbers_of(trials: Sequence[Trial], key: str) -> list[float] | None:
    """The key's distinct values in order, if all are numbers."""
    values = [trial.swept[key] for trial in trials]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return sorted(set(values)) if numeric else None


def edge_hints(ranked: Sequence[Trial]) -> list[str]:
    hints = []
    for key in varied(ranked):
        values, best = numbers_of(ranked, key), ranked[0].swept[key]
        fewest = 2 if key.startswith("train.") else 3
        if key.endswith("seed") or not values or len(values) < fewest or best == 0:
            continue
        if best in (values[0], values[-1]):
            direction = "smaller" if best == values[0] else "larger"
            hints.append(f"The winner lies on the grid's edge, at {key}={best:g}. Try {direction} values too.")
    return hints


def score_table(metrics: Mapping[str, float], task: Task, own: Sequence[str] = ()) -> list[list[str]]:
    patterns_by_label = {
        "training rows": ["train_{}"],
        "cross-validation, mean": ["cv_{}"],
        "  spread (sd)": ["cv_{}_std"],
        **{
            f"  {each.heading or each.label}": [f"baseline_{name}_cv_{{}}"] for name, each in task.all_baselines.items()
        },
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


def leaderboard(ranked: Sequence[Candidate]) -> list[list[str]]:
    first = ranked[0]
    task = first.data.task
    names = [first.ranked_by, f"{first.ranked_by}_std", f"cv_{task.loss}", *(f"cv_{n}" for n in task.main_metrics[:3])]
    names = [name for name in dict.fromkeys(names) if name in first.outcome.metrics]
    keys = list(dict.fromkeys(key for candidate in ranked for key in candidate.swept))
    rows = [["rank", *keys, *names, "epoch"]]
    for rank, candidate in enumerate(ranked, 1):
        metrics = candidate.outcome.metrics
        values = [shown(candidate.swept.get(key, "")) for key in keys]
        scores = [figure(metrics[name], 4) if name in metrics else "" for name in names]
        rows.append([candidate.place(rank), *values, *scores, str(metrics.get("epoch", ""))])
    return rows
