"""The evaluate stage: scores a cohort's winner on the test set, and says in plain words what it is worth."""

from dataclasses import dataclass

import numpy as np

from deltasweep.evaluation.comparison import SIGNIFICANT, paired_p_value
from deltasweep.evaluation.metrics import loss
from deltasweep.portable.model import Model
from deltasweep.study.baselines import NAMES, baselines
from deltasweep.study.blocks import encode_rows, summarise_folds
from deltasweep.study.board import Entry
from deltasweep.study.cohort import Cohort
from deltasweep.study.importance import permutation_importance
from deltasweep.study.scored import Scored
from deltasweep.training.check import TOLERANCE, GradientError, check_gradients
from deltasweep.wording import count


@dataclass(frozen=True)
class Verdict:
    cohort: Cohort
    ranked: list[Entry]  # the winner first
    model: Model
    metrics: dict[str, float]  # the winner's, with test scores, intervals and baselines
    sentences: list[str]
    shown: Scored  # the predictions that figures draw
    importance: list[tuple[str, float]]
    gradients: list[GradientError]

    @property
    def winner(self) -> Entry:
        return self.ranked[0]


def judge(cohort: Cohort, ranked: list[Entry], model: Model) -> Verdict:
    winner, dataset, split = ranked[0], cohort.dataset, cohort.split
    settings, metrics = winner.job.settings, dict(winner.outcome.metrics)
    rows = split.test if len(split.test) else split.train
    features, labels = dataset.features.iloc[rows], dataset.labels[rows]
    if winner.outcome.out_of_fold:
        shown = Scored("out-of-fold rows", labels, np.array(winner.outcome.out_of_fold), model)
    else:
        shown = Scored(
            "test rows" if len(split.test) else "training rows", labels, model.probabilities(features), model
        )

    sentences = ["Without folds there is no baseline to compare with. Set split.folds=5 to get one."]
    if split.folds:
        compared, sentences = _compare(cohort, ranked)
        metrics |= compared
    if len(split.test):
        metrics |= shown.test_metrics(dataset.groups[rows])
        sentences.append(shown.sentence(metrics))
    else:
        sentences.append("There is no test set, so no score here is from rows that played no part in training.")
    gradients = gradient_errors(cohort, winner)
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
    return Verdict(cohort, ranked, model, metrics, sentences, shown, importance, gradients)


def gradient_errors(cohort: Cohort, entry: Entry) -> list[GradientError]:
    settings = entry.job.settings
    return check_gradients(encode_rows(cohort, settings.encode, folds=1), settings.model, settings.train, settings.seed)


def _compare(cohort: Cohort, ranked: list[Entry]) -> tuple[dict[str, float], list[str]]:
    """The winner against the baselines and against its rivals, fold by fold."""
    winner = ranked[0]
    name = winner.job.settings.evaluate.metric.partition("_")[2]
    if f"cv_{name}" not in winner.outcome.metrics:
        name = "log_loss"
    metric, share = f"cv_{name}", float(cohort.split.held_out[1:].mean())
    ours = winner.outcome.metrics[metric]

    def p_value(fold_scores: dict[str, list[float]]) -> float:
        return paired_p_value(winner.outcome.fold_scores[name], fold_scores[name], share)

    metrics: dict[str, float] = {}
    clauses = []
    for baseline, fold_scores in baselines(cohort, winner.job.settings).items():
        summary, p = summarise_folds(fold_scores), p_value(fold_scores)
        metrics |= {f"baseline_{baseline}_{key}": value for key, value in summary.items()}
        metrics[f"baseline_{baseline}_p_value"] = p
        side = "better than" if loss(metric, ours) < loss(metric, summary[metric]) else "worse than"
        relation = side if p < SIGNIFICANT else "within noise of"
        clauses.append(
            f"{relation} {NAMES[baseline]} ({summary[metric]:.3f}, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'})"
        )
    sentences = [f"With {metric} {ours:.3f}, the network is {' and '.join(clauses)}."]

    if rivals := [entry for entry in ranked[1:] if not entry.outcome.failure]:
        metrics["ties"] = sum(p_value(entry.outcome.fold_scores) >= SIGNIFICANT for entry in rivals)
        sentences.append(
            f"Of {count(len(rivals), 'other configuration')}, {metrics['ties']} tie{'s' * (metrics['ties'] == 1)} with "
            "the winner within noise. The winner's cv_ scores are optimistic, because it was picked on them."
        )
    elif winner.job.settings.train.patience:
        sentences.append("The cv_ scores are optimistic, because the epoch was picked on the same folds.")
    return metrics, sentences
