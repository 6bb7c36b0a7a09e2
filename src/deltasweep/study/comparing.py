"""The winner against the baselines and the other configurations, fold by fold, in numbers and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.outcome import summarise_folds
from deltasweep.evaluation.comparison import SIGNIFICANT, has_signal, paired_p_value
from deltasweep.evaluation.metrics import METRICS, Metric
from deltasweep.study.leaderboard import Ranking
from deltasweep.study.rivals import Rival
from deltasweep.support.wording import count, figure, joined

_LARGE = 0.15  # a gap of this share is never called noise
_CLEARLY_WORSE = 0.05


@dataclass(frozen=True)
class Gap:
    """Between the mean fold scores of a candidate and of something else."""

    metric: Metric
    ours: float
    theirs: float
    p_value: float

    @classmethod
    def of(cls, candidate: Candidate, others: Mapping[str, Sequence[float]], name: str | None = None) -> "Gap":
        """By the ranking metric where both have it, and else by the task's own loss."""
        ours, theirs = candidate.outcome.metrics, summarise_folds(others)
        name = name or candidate.metric.name
        if f"cv_{name}" not in ours.keys() & theirs.keys():
            name = candidate.data.task.loss
        split = candidate.data.split
        held_out_share = split.held_out[1:].sum() / (split.held_out[1:].sum() + split.training[1:].sum())
        p_value = paired_p_value(candidate.outcome.fold_scores[name], others[name], float(held_out_share))
        return cls(METRICS[name], ours[f"cv_{name}"], theirs.get(f"cv_{name}", np.inf), p_value)

    @property
    def is_ahead(self) -> bool:
        return self.metric.loss(self.ours) <= self.metric.loss(self.theirs)

    @property
    def is_clear(self) -> bool:
        return self.p_value < SIGNIFICANT

    @property
    def is_noise(self) -> bool:
        return not self.is_clear and self.size <= _LARGE

    @property
    def size(self) -> float:
        """A share of their score for a loss, and a plain difference for a score that ends at 1."""
        difference = abs(self.ours - self.theirs)
        return difference if self.metric.higher_is_better or not self.theirs else difference / self.theirs

    def in_words(self, other: str) -> str:
        """`3% ahead of logistic regression (0.404; within noise, p = 0.595)`: the size comes first."""
        size = figure(self.size) if self.metric.higher_is_better else _percent(self.size)
        if self.is_clear:
            judgement = "clearly better" if self.is_ahead else "clearly worse"
        else:
            judgement = "within noise" if self.is_noise else "a large gap, though the folds vary widely"
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        side = "ahead of" if self.is_ahead else "behind"
        return f"{size} {side} {other} ({figure(self.theirs)}; {judgement}, {p_value})"


def _percent(share: float) -> str:
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def baseline_metrics(winner: Candidate, rivals: Mapping[str, Rival]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for name, rival in rivals.items():
        metrics |= {f"baseline_{name}_{key}": value for key, value in rival.metrics.items()}
        metrics[f"baseline_{name}_p_value"] = Gap.of(winner, rival.fold_scores).p_value
    if "majority" in rivals:  # it may predict no positive row; its precision is then 0 by convention
        metrics = {"baseline_majority_cv_precision": 0.0, "baseline_majority_cv_precision_std": 0.0} | metrics
    return metrics


def alarms(winner: Candidate, rivals: Mapping[str, Rival]) -> list[str]:
    """What makes everything else beside the point: there is nothing to learn, or the fit is worse than guessing."""
    data, settings = winner.data, winner.settings
    task = data.task
    assert winner.outcome.outputs
    learners = [rival.folds for name, rival in rivals.items() if name != task.guess]
    gap = Gap.of(winner, rivals[task.guess].fold_scores, task.loss)
    scores = f"cv_{task.loss} is {figure(gap.ours)}, against {figure(gap.theirs)} for {rivals[task.guess].label}"
    is_shifted = settings.train.class_weight and not settings.evaluate.calibrate
    is_worse = not gap.is_ahead and not is_shifted
    broken = f"This fit is broken: it is worse than guessing. Its {scores}."

    has_learnt = gap.is_ahead and gap.is_clear
    learners.insert(0, data.by_fold(winner.outcome.outputs.out_of_fold))
    if not has_learnt and not any(has_signal(folds, task.ideal_outputs) for folds in learners):
        nothing = (
            f"No signal was found: in cross-validation, no model predicts {data.dataset.target.column!r} clearly "
            "better than chance. "
            "More rows or other columns may help."
        )
        return [nothing, broken] if is_worse and gap.size > _CLEARLY_WORSE else [nothing]
    return [f"{broken} Lower train.lr or raise train.l2_lambda."] if is_worse else []


def against_baselines(winner: Candidate, rivals: Mapping[str, Rival]) -> list[str]:
    gaps = {name: Gap.of(winner, rival.fold_scores) for name, rival in rivals.items()}
    # One sentence can speak of one metric only.
    sentences = []
    for metric in dict.fromkeys(gap.metric for gap in gaps.values()):
        its = {rivals[name].label: gap for name, gap in gaps.items() if gap.metric is metric}
        score = figure(winner.outcome.metrics[f"cv_{metric.name}"])
        clauses = joined([gap.in_words(label) for label, gap in its.items()])
        sentences.append(f"With cv_{metric.name} {score}, the {winner.noun} is {clauses}.")
    if "boosting" in gaps and not gaps["boosting"].is_ahead:
        how = "win" if gaps["boosting"].is_clear else "are ahead"
        sentences.append(f"Boosted trees {how} on this table, so CatBoost or LightGBM may serve you better.")
    return sentences


def blend_gain(ranking: Ranking) -> tuple[dict[str, float], list[str]]:
    if not ranking.blends:
        return {}, []
    (blend,) = ranking.blends
    gap = Gap.of(blend, ranking.trials[0].outcome.fold_scores)
    gain = gap.metric.loss(gap.theirs) - gap.metric.loss(gap.ours)
    sentence = (
        f"The blend of {count(len(blend.ingredients), 'configuration')} has cv_{gap.metric.name} {figure(gap.ours)}, "
        f"{gap.in_words('the best single one')}."
    )
    if len(blend.ingredients) == 1:
        sentence = f"Blending gained nothing: it chose {blend.lead.name} alone."
    return {"blend_gain": gain, "blend_p_value": gap.p_value}, [sentence]


def ties(ranking: Ranking) -> tuple[dict[str, float], list[str]]:
    """Who is as good as the winner, and whether choosing it has flattered its scores."""
    winner = ranking.candidates[0]
    train = winner.settings.train
    others = [trial for trial in ranking.trials if trial.can_win and trial is not winner]
    tied = sum(Gap.of(winner, other.outcome.fold_scores).is_noise for other in others)
    metrics: dict[str, float] = {"ties": tied} if others else {}
    if others and winner.flattered_by_winning:
        return metrics, [
            f"Of {count(len(others), 'other configuration')}, {tied} {'ties' if tied == 1 else 'tie'} with the winner "
            "within noise. The winner's cv_ scores are optimistic, because it was picked on them."
        ]
    if train.patience and not train.bag:
        return metrics, ["The cv_ scores are optimistic, because the epoch was picked on the same folds."]
    return metrics, []
