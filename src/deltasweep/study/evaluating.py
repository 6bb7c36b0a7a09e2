"""The evaluate stage: scores each winner on its test set, and says in plain words what it is worth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from deltasweep.candidates.baselines import ScoredBaseline, baselines_on
from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.encoding import encode
from deltasweep.candidates.leaderboard import Leaderboard, Ranking
from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.trial import Trial
from deltasweep.checks import sentence
from deltasweep.data.columns.curves import follows_time
from deltasweep.data.two_files import TwoFiles
from deltasweep.errors import UserError
from deltasweep.executors.base import Executor
from deltasweep.findings import from_doubts, in_file
from deltasweep.metrics.own import own_metric
from deltasweep.portable.doubts import find_doubts
from deltasweep.study import comparing, groups
from deltasweep.study.diagnosis import diagnose
from deltasweep.study.listener import Listener, announce
from deltasweep.study.result import StudyResult
from deltasweep.study.retraining import with_learning_curve, with_refit
from deltasweep.study.winner import Sentences, Winner
from deltasweep.support.wording import count, joined, override
from deltasweep.training.check import TOLERANCE, GradientError, check_gradients


def evaluate(leaderboard: Leaderboard, executor: Executor, listeners: Sequence[Listener]) -> StudyResult:
    announce(listeners, "Scoring the winner and the baselines")
    winners = [examine(each) for each in leaderboard.rankings() if any(trial.can_win for trial in each.trials)]
    if not winners:
        raise _failure(leaderboard, listeners)
    result = StudyResult(leaderboard, [_train_further(each, executor, listeners) for each in winners])
    for listener in listeners:
        listener.evaluated(result)
    return result


def examine(ranking: Ranking) -> Winner:
    winner = ranking.candidates[0]
    data, model = winner.data, winner.outcome.model
    assert model
    metrics, sentences = dict(winner.outcome.metrics), Sentences()

    gradients = gradient_errors(winner.lead)
    metrics["gradient_error"] = max(error.worst for error in gradients)
    if not metrics["gradient_error"] < TOLERANCE:
        sentences.alarms.append(
            "The gradient check failed, so training is not to be trusted. See deltasweep check-gradients."
        )

    out_of_fold = _out_of_fold(winner) if data.split.folds else None
    rivals = baselines_on(data, winner.settings) if out_of_fold else {}
    diagnosis = diagnose(winner, rivals)
    if out_of_fold:
        model = data.task.to_deliver(model, out_of_fold.features, out_of_fold.predictions)
        metrics |= _compare(ranking, rivals, sentences, is_explained=bool(diagnosis))
    else:
        advice = "" if winner.settings.split.folds else " Set split.folds=5 to get one."
        sentences.compared.append(f"Without folds there is no baseline to compare with.{advice}")
    sentences.alarms += [str(diagnosis)] if diagnosis else []
    sentences.is_poor = bool(diagnosis)

    by_group = groups.scores_by_group(winner, out_of_fold)
    by = data.subgroups(winner.settings)
    test = ScoredRows.of("test rows", data.dataset, data.split.test, model, by) if len(data.split.test) else None
    shown = test or out_of_fold or ScoredRows.of("training rows", data.dataset, data.split.train, model, by)
    _add_own_metric(shown, winner)
    if test:
        metrics |= test.card.metrics("test_")
        sentences.cautions += _doubts_about_the_file(test)
    elif not by_group.empty:
        sentences.cautions.append(
            "Each group was scored by a model that never saw it. The delivered model is trained on all of them, "
            "so it has no test score of its own."
        )
    else:
        sentences.cautions.append(
            "There is no test set, so no score here is from rows that played no part in training."
        )
    if test or out_of_fold:
        sentences.how_good.append(shown.how_good())
        sentences.cautions[:0] = shown.cautions() + ([] if diagnosis else data.task.advice(shown.card, winner.settings))
    sentences.how_good += groups.about_groups(winner, out_of_fold)
    sentences.cautions += groups.about_subgroups(shown)
    sentences.cautions += _about_a_bag_in_time(winner)
    sentences.cautions += _about_elapsed_time(winner, shown)
    sentences.cautions += data.task.about_settings(winner.settings, model.rule)
    return Winner(ranking, model, metrics, sentences, test, out_of_fold, shown, gradients, by_group)


def _train_further(winner: Winner, executor: Executor, listeners: Sequence[Listener]) -> Winner:
    settings = winner.candidate.settings
    if settings.evaluate.learning_curve:
        announce(listeners, "Training on parts of the rows, for the learning curve")
        winner = with_learning_curve(winner, executor)
    if settings.train.refit and winner.test:
        announce(listeners, "Training on all rows")
        winner = with_refit(winner, executor)
    return winner


def _add_own_metric(scored: ScoredRows, winner: Candidate) -> None:
    if own := own_metric(winner.settings.evaluate.metric):
        value = own.score(scored.predictions)
        scored.card.add(own.name, value, own.undefined_if if math.isnan(value) else own.no_interval)


def _about_elapsed_time(winner: Candidate, shown: ScoredRows) -> list[str]:
    name = None if winner.settings.split.time else shown.aspects.leans_on_time()
    if name is None:
        return []
    if not len(winner.data.split.test) and not follows_time(name, winner.data.rows_of(0)):
        return []  # on its own training rows, a model also leans on what it has learnt by heart
    return [
        f"The model leans on the elapsed time in {name!r}, and its folds mix earlier and later rows. If it is meant "
        f"for later rows, that flatters it: add {override('split.time', name)} to score it on those."
    ]


def _about_a_bag_in_time(winner: Candidate) -> list[str]:
    settings = winner.settings
    if not (settings.split.time and settings.train.bag) or settings.train.refit:
        return []
    return [
        "The model is a bag of the folds' networks, and forward in time none of them has trained on the last "
        "training period. Add train.refit=all to deliver one that has."
    ]


def _doubts_about_the_file(test: ScoredRows) -> list[str]:
    """A second file may have other units or new categories."""
    if not isinstance(test.dataset, TwoFiles):
        return []
    second = test.dataset.second
    doubts = find_doubts(test.model, second.table.cells, second.features)
    return list(map(sentence, in_file(second.name, from_doubts(doubts))))


def gradient_errors(trial: Trial, samples: int = 16) -> list[GradientError]:
    settings = trial.settings
    arrays = encode(trial.data, settings, trial.data.folds_of(settings)[:1]).arrays
    return check_gradients(arrays, settings.model, settings.train, settings.seed, samples)


def _out_of_fold(winner: Candidate) -> ScoredRows:
    data, outcome = winner.data, winner.outcome
    assert outcome.outputs and outcome.model
    predictions = data.task.out_of_fold(data.by_fold(outcome.outputs.out_of_fold), winner.settings)
    rows, by = data.held_out[1], data.subgroups(winner.settings)
    predictions = replace(predictions, repeats=round(len(rows) / len(set(rows))))
    return ScoredRows("out-of-fold rows, pooled", data.dataset, rows, outcome.model, predictions, by)


def _compare(
    ranking: Ranking, rivals: dict[str, ScoredBaseline], sentences: Sentences, is_explained: bool
) -> dict[str, float]:
    """Adds to the sentences, and returns the metrics behind them."""
    winner = ranking.candidates[0]
    blend_metrics, about_the_blend = comparing.blend_gain(ranking)
    tie_metrics, about_ties = comparing.ties(ranking)
    sentences.alarms += comparing.alarms(winner, rivals, is_explained)
    sentences.is_broken = comparing.is_broken(winner, rivals)
    sentences.compared += comparing.against_baselines(winner, rivals, is_explained) + about_the_blend
    sentences.cautions += about_ties + _undefined_on_folds(winner) + _others_on_fewer_folds(ranking, rivals)
    return comparing.baseline_metrics(winner, rivals) | blend_metrics | tie_metrics


def _undefined_on_folds(winner: Candidate) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, values in winner.outcome.fold_scores.items():
        undefined = sum(not math.isfinite(value) for value in values)
        if undefined:
            reason = f"{undefined} of {len(values)} folds, in which {winner.metrics[name].undefined_if}"
            by_reason.setdefault(reason, []).append(f"cv_{name}")
    return [f"Left out of {joined(names)}: {reason}." for reason, names in by_reason.items()]


def _others_on_fewer_folds(ranking: Ranking, rivals: Mapping[str, ScoredBaseline]) -> list[str]:
    """Of the means that are shown beside the winner's, those that rest on fewer folds than it does."""
    winner, *others = ranking.candidates
    task, its = winner.data.task, winner.outcome.metrics
    shown = dict.fromkeys(f"cv_{name}" for name in (*task.main_metrics, winner.metric.name))

    def on_fewer(metrics: Mapping[str, float]) -> list[str]:
        return [key for key in shown if metrics.get(f"{key}_folds", math.inf) < its.get(f"{key}_folds", math.inf)]

    short = {rival.label: on_fewer(rival.metrics) for rival in rivals.values()}
    of_others = [keys for other in others if (keys := on_fewer(other.outcome.metrics))]
    short[count(len(of_others), "other configuration")] = sorted({key for keys in of_others for key in keys})
    return [
        f"For {whose}, the folds without a score are left out of {joined(keys)}; {keys[0]}_folds counts the rest."
        for whose, keys in short.items()
        if keys
    ]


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
