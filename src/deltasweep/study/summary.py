"""A winner's findings as plain text, for the terminal and for `Result.verdict`."""

from deltasweep.jobs import Jobs
from deltasweep.study import tables
from deltasweep.study.findings import Findings
from deltasweep.study.swept import edge_hints
from deltasweep.wording import as_text, count

_TOP_ROWS = 5


def summary(findings: Findings, jobs: Jobs) -> str:
    ranking = _ranking(findings, jobs) if jobs.is_sweep else []
    scores = as_text(tables.score_table(findings.metrics))
    return "\n".join([*ranking, scores, "", *findings.sentences])


def _ranking(findings: Findings, jobs: Jobs) -> list[str]:
    ranked, winner = findings.ranked, findings.winner
    lines = [
        f"The best of {count(len(ranked), 'configuration')}, by {winner.settings.evaluate.metric}:",
        as_text(tables.leaderboard(ranked[:_TOP_ROWS])),
    ]
    failed = [trial for trial in ranked if trial.outcome.failure]
    if failed:
        lines.append(f"{len(failed)} failed, such as {failed[0].job.name}: {failed[0].outcome.failure}")
    if not jobs.search:
        lines += edge_hints(ranked)
    return [*lines, "", f"Winner: {winner.job.name}", ""]
