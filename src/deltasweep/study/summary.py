"""A winner's findings as plain text, for the terminal and for `Result.verdict`."""

from deltasweep.jobs import Jobs
from deltasweep.study import groups, tables
from deltasweep.study.findings import Findings
from deltasweep.study.swept import edge_hints
from deltasweep.wording import as_text, count, listing

_TOP_ROWS = 5


def summary(findings: Findings, jobs: Jobs) -> str:
    ranking = _ranking(findings, jobs) if jobs.is_sweep else []
    scores = as_text(tables.score_table(findings.metrics, findings.data.task.main_metrics))
    by_group = groups.as_lines(findings.by_group, "Each group, left out in turn")
    subgroups = groups.as_lines(findings.shown.subgroups, f"Subgroups of the {findings.shown.name}")
    return "\n".join([*ranking, scores, *by_group, *subgroups, "", *findings.sentences.all()])


def sweep_notes(findings: Findings, jobs: Jobs) -> list[str]:
    singles = findings.singles
    notes = [] if jobs.search or findings.sentences.alarms else edge_hints(singles)
    failed = [trial for trial in singles if trial.outcome.failure]
    if failed:
        notes.append(f"{len(failed):,} failed, such as {failed[0].name}: {failed[0].outcome.failure}")
    stopped = sum(trial.outcome.stopped for trial in singles)
    if stopped:
        notes.append(f"Stopped early for falling behind: {count(stopped, 'configuration')}.")
    return notes


def _ranking(findings: Findings, jobs: Jobs) -> list[str]:
    ranked, winner = findings.ranked, findings.winner
    and_blend = " and their blend" if len(findings.singles) < len(ranked) else ""
    lines = [
        f"The best of {count(len(findings.singles), 'configuration')}{and_blend}, by {winner.ranked_by}:",
        as_text(tables.leaderboard(ranked[:_TOP_ROWS])),
    ]
    lines += sweep_notes(findings, jobs)
    weights = [f"{weight:.2f} {member.name}" for member, weight in winner.members.items()]
    return [
        *lines,
        "",
        f"Winner: {winner.name or 'the only one'}" + (f" of {listing(weights, 6)}" if weights else ""),
        "",
    ]
