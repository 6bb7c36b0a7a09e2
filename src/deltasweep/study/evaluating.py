"""The evaluate stage: measures each winner, checks it, and trains it further where the settings ask for that."""

from collections.abc import Sequence
from dataclasses import replace

from deltasweep.candidates.baselines import TREES
from deltasweep.candidates.fit import gradient_errors
from deltasweep.candidates.leaderboard import Leaderboard, Ranking
from deltasweep.checks import run_checks
from deltasweep.errors import UserError
from deltasweep.executors.base import Executor
from deltasweep.executors.threads import finished
from deltasweep.findings import Finding, warning
from deltasweep.settings.jobs import TUNED, shapes_the_network
from deltasweep.study.gate import Gate
from deltasweep.study.listener import Listener, announce
from deltasweep.study.new_table import check_scores
from deltasweep.study.result import StudyResult
from deltasweep.study.retraining import leading_column, learning_curve, refit, wants_refit, without_column
from deltasweep.study.summary import alarms_in
from deltasweep.study.winner import Winner


def evaluate(leaderboard: Leaderboard, executor: Executor, listeners: Sequence[Listener]) -> StudyResult:
    announce(listeners, "Scoring the winner and the baselines")
    rankings = [ranking for ranking in leaderboard.rankings() if any(trial.can_win for trial in ranking.trials)]
    if not rankings:
        raise _failure(leaderboard, listeners)
    result = StudyResult(leaderboard, [examine(ranking, leaderboard) for ranking in rankings])
    for winner in result.winners:
        _train_further(winner, result.has_one_winner, executor, listeners)
        captions = replace(
            winner.model.captions, alarms=alarms_in(winner.result_findings)
        )  # so that its exports keep them
        winner.model = replace(winner.model, captions=captions)
    _apply_the_gate(result)
    for listener in listeners:
        listener.evaluated(result)
    return result


def examine(ranking: Ranking, leaderboard: Leaderboard) -> Winner:
    """Scores the best candidate and the baselines, and runs the checks on them."""
    best, jobs = ranking.candidates[0], leaderboard.jobs
    settings = (ranking.trials[0] if leaderboard.blends_baselines else best).settings  # those of the blend's baselines
    fits = finished(leaderboard.baselines(best.data, settings))
    winner = Winner(ranking, fits.scored(best.settings), jobs)
    if winner.baselines and TREES not in fits.names and not winner.has_signal:  # trees may find what these did not
        with_trees = replace(settings, evaluate=replace(settings.evaluate, baselines=(TREES,)))
        fits = finished(leaderboard.baselines(best.data, with_trees))
        winner = Winner(ranking, fits.scored(best.settings), jobs)
    if fits.failure:
        winner.result_findings.append(warning("trees_failed", cause=fits.failure))
    winner.result_findings += check_scores(winner.shown)
    found = run_checks("result", winner, task=winner.model.target.kind)
    winner.result_findings += map(_staying_tuned, found) if jobs.preset == TUNED else found
    return winner


def _staying_tuned(finding: Finding) -> Finding:
    """Advice on the network would otherwise, once followed, turn experiment=auto into the plain network."""
    if not any(map(shapes_the_network, finding.fix)):
        return finding
    return replace(finding, fix={"experiment": TUNED, **finding.fix})


def _train_further(winner: Winner, is_delivered: bool, executor: Executor, listeners: Sequence[Listener]) -> None:
    if column := leading_column(winner):
        announce(listeners, "Training without the leading column")
        winner.result_findings += without_column(winner, column, executor)
    if winner.candidate.settings.evaluate.learning_curve:
        announce(listeners, "Training on parts of the rows, for the learning curve")
        winner.result_findings.append(learning_curve(winner, executor))
    if wants_refit(winner, is_delivered):
        announce(listeners, "Training on all rows")
        winner.result_findings.append(refit(winner, executor))


def _apply_the_gate(result: StudyResult) -> None:
    gate = Gate.of(result.winners[0].candidate.settings, "train")
    for winner in result.winners:
        winner.result_findings += gate.unmet(winner.metrics, winner.findings + result.ranking.findings)
    if len(result.winners) < result.ranking.cohorts:  # a table or split on which all failed has no score
        result.winners[-1].result_findings += gate.unmet({}, [])


def _failure(leaderboard: Leaderboard, listeners: Sequence[Listener]) -> UserError:
    trial = next(trial for ranking in leaderboard.rankings() for trial in ranking.trials if trial.outcome.failure)
    cause = f"Every configuration failed. {trial.name} " if leaderboard.jobs.is_sweep else "Training "
    metrics = {}
    if trial.outcome.diverged:  # a wrong gradient is one way to diverge
        cause += f"{trial.outcome.failure}"
        metrics["gradient_error"] = max(error.worst for error in gradient_errors(trial))
    else:
        cause += f"failed: {trial.outcome.failure}"
    for listener in listeners:
        listener.failed(leaderboard, cause, metrics)
    return UserError(cause)
