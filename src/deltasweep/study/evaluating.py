"""The evaluate stage: scores a data's winner on the test set, and says in plain words what it is worth."""

from collections.abc import Sequence

import numpy as np

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.errors import UserError
from deltasweep.evaluation.comparison import SIGNIFICANT, paired_p_value
from deltasweep.evaluation.importance import permutation_importance
from deltasweep.evaluation.metrics import loss
from deltasweep.evaluation.scored import Scored
from deltasweep.executors.blocks import encode_rows, summarise_folds
from deltasweep.study.baselines import NAMES, baselines
from deltasweep.study.findings import Findings
from deltasweep.study.leaderboard import Leaderboard
from deltasweep.study.listener import Listener, announce
from deltasweep.study.result import Result
from deltasweep.training.check import TOLERANCE, GradientError, check_gradients
from deltasweep.trials import Trial
from deltasweep.wording import count


def evaluate(leaderboard: Leaderboard, listeners: Sequence[Listener]) -> Result:
    announce(listeners, "Evaluating")
    findings = [examine(ranked) for ranked in leaderboard.rankings() if not ranked[0].outcome.failure]
    if not findings:
        raise _failure(leaderboard, listeners)
    result = Result(leaderboard, findings)
    for listener in listeners:
        listener.evaluated(result)
    return result


def _failure(leaderboard: Leaderboard, listeners: Sequence[Listener]) -> UserError:
    trial = leaderboard.rankings()[0][0]
    cause = f"Every configuration failed. {trial.job.name} " if leaderboard.jobs.is_sweep else "Training "
    metrics = {}
    if trial.outcome.diverged:  # a wrong gradient is one way to diverge
        cause += f"{trial.outcome.failure}"
        metrics["gradient_error"] = max(error.worst for error in gradient_errors(trial))
    else:
        cause += f"failed: {trial.outcome.failure}"
    for listener in listeners:
        listener.failed(leaderboard, cause, metrics)
    return UserError(cause)


def examine(ranked: list[Trial]) -> Findings:
    data, model = ranked[0].data, ranked[0].outcome.model
    assert model
    winner, dataset, split = ranked[0], data.dataset, data.split
    settings, metrics = winner.job.settings, dict(winner.outcome.metrics)
    rows = split.test if len(split.test) else split.train
    features, labels = dataset.features.iloc[rows], dataset.labels[rows]
    if winner.outcome.out_of_fold is not None and not len(split.test):
        shown = Scored("out-of-fold rows", labels[np.nonzero(split.held_out)[1]], winner.outcome.out_of_fold, model)
    else:
        shown = Scored(
            "test rows" if len(split.test) else "training rows", labels, model.probabilities(features), model
        )

    sentences = ["Without folds there is no baseline to compare with. Set split.folds=5 to get one."]
    if split.folds:
        compared, sentences = _compare(data, ranked)
        metrics |= compared
    if len(split.test):
        metrics |= shown.test_metrics(dataset.groups[rows])
        sentences.append(shown.sentence(metrics))
    else:
        sentences.append("There is no test set, so no score here is from rows that played no part in training.")
    gradients = gradient_errors(winner)
    metrics["gradient_error"] = max(error.worst for error in gradients)
    if not metrics["gradient_error"] < TOLERANCE:
        sentences.insert(
            0, "The gradient check failed, so training is not to be trusted. See deltasweep check-gradients."
        )
    if isinstance(settings.evaluate.threshold, str):
        sentences.append(
            f"The threshold {model.threshold:.3f} was chosen for {settings.evaluate.threshold} on out-of-fold "
            "predictions, so the cv_ scores that depend on it are optimistic."
        )
    importance = permutation_importance(model, features, labels)
    return Findings(data, ranked, model, metrics, sentences, shown, importance, gradients)


def gradient_errors(trial: Trial, samples: int = 16) -> list[GradientError]:
    settings = trial.job.settings
    rows = encode_rows(trial.data, settings.encode, folds=1)
    return check_gradients(rows, settings.model, settings.train, settings.seed, samples)


def _compare(data: SplitDataset, ranked: list[Trial]) -> tuple[dict[str, float], list[str]]:
    """The winner against the baselines and against its rivals, fold by fold."""
    winner = ranked[0]
    name = winner.job.settings.evaluate.metric.partition("_")[2]
    if f"cv_{name}" not in winner.outcome.metrics:
        name = "log_loss"
    metric, share = f"cv_{name}", float(data.split.held_out[1:].mean())
    ours = winner.outcome.metrics[metric]

    def p_value(fold_scores: dict[str, list[float]]) -> float:
        return paired_p_value(winner.outcome.fold_scores[name], fold_scores[name], share)

    metrics: dict[str, float] = {}
    clauses = []
    for baseline, fold_scores in baselines(data, winner.job.settings).items():
        summary, p = summarise_folds(fold_scores), p_value(fold_scores)
        metrics |= {f"baseline_{baseline}_{key}": value for key, value in summary.items()}
        metrics[f"baseline_{baseline}_p_value"] = p
        side = "better than" if loss(metric, ours) < loss(metric, summary[metric]) else "worse than"
        relation = side if p < SIGNIFICANT else "within noise of"
        clauses.append(
            f"{relation} {NAMES[baseline]} ({summary[metric]:.3f}, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'})"
        )
    sentences = [f"With {metric} {ours:.3f}, the network is {' and '.join(clauses)}."]

    if rivals := [trial for trial in ranked[1:] if not trial.outcome.failure]:
        metrics["ties"] = sum(p_value(trial.outcome.fold_scores) >= SIGNIFICANT for trial in rivals)
        sentences.append(
            f"Of {count(len(rivals), 'other configuration')}, {metrics['ties']} tie{'s' * (metrics['ties'] == 1)} with "
            "the winner within noise. The winner's cv_ scores are optimistic, because it was picked on them."
        )
    elif winner.job.settings.train.patience:
        sentences.append("The cv_ scores are optimistic, because the epoch was picked on the same folds.")
    return metrics, sentences
