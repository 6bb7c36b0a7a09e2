"""The winner against the baselines and the other configurations, fold by fold, in numbers and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deltasweep.candidates.baselines import ScoredBaseline
from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.leaderboard import Ranking
from deltasweep.candidates.outcome import summarise_folds
from deltasweep.metrics.comparison import SIGNIFICANT, has_signal, paired_p_value
from deltasweep.metrics.definitions import BuiltInMetric
from deltasweep.metrics.own import OwnMetric
from deltasweep.study.advice import about_the_time_limit, advice
from deltasweep.support import wording
from deltasweep.support.wording import count, figure, joined

_LARGE = 0.15  # a gap of this share is never called noise
_CLEARLY_WORSE, _LEVEL = 0.05, 0.002


@dataclass(frozen=True)
class FoldDifference:
    """Between the mean fold scores of a candidate and of something else."""

    metric: BuiltInMetric | OwnMetric
    ours: float
    theirs: float
    p_value: float

    @classmethod
    def of(
        cls, candidate: Candidate, others: Mapping[str, Sequence[float]], name: str | None = None
    ) -> "FoldDifference":
        """By the ranking metric where both have it, and else by the task's own loss."""
        ours, theirs = candidate.outcome.metrics, summarise_folds(others)
        name = name or candidate.metric.name
        if f"cv_{name}" not in ours.keys() & theirs.keys():
            name = candidate.data.task.loss
        split = candidate.data.split
        held_out_share = split.held_out[1:].sum() / (split.held_out[1:].sum() + split.training[1:].sum())
        p_value = paired_p_value(candidate.outcome.fold_scores[name], others[name], float(held_out_share))
        return cls(candidate.metrics[name], ours[f"cv_{name}"], theirs.get(f"cv_{name}", np.inf), p_value)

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
        ends_at_1 = self.metric.higher_is_better and isinstance(self.metric, BuiltInMetric)
        return difference if ends_at_1 or not self.theirs else difference / abs(self.theirs)

    def in_words(self, other: str) -> str:
        """`3% ahead of logistic regression (0.404; within noise, p = 0.595)`: the size comes first."""
        is_plain = self.metric.higher_is_better or not self.theirs
        size = figure(abs(self.ours - self.theirs)) if is_plain else _percent(self.size)
        if self.is_clear:
            judgement = "clearly better" if self.is_ahead else "clearly worse"
        else:
            judgement = "within noise" if self.is_noise else "a large gap, though the folds vary widely"
        side = "ahead of" if self.is_ahead else "behind"
        return f"{size} {side} {other} ({figure(self.theirs)}; {judgement}, {wording.p_value(self.p_value)})"


def _percent(share: float) -> str:
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def baseline_metrics(winner: Candidate, rivals: Mapping[str, ScoredBaseline]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for name, rival in rivals.items():
        metrics |= {f"baseline_{name}_{key}": value for key, value in rival.metrics.items()}
        metrics[f"baseline_{name}_p_value"] = FoldDifference.of(winner, rival.fold_scores).p_value
    if "majority" in rivals:  # it may predict no positive row; its precision is then 0 by convention
        metrics = {"baseline_majority_cv_precision": 0.0, "baseline_majority_cv_precision_std": 0.0} | metrics
    return metrics


def alarms(winner: Candidate, rivals: Mapping[str, ScoredBaseline], is_explained: bool = False) -> list[str]:
    """What makes everything else beside the point: there is nothing to learn, or the fit is worse than guessing.

    `is_explained` says that a diagnosis follows, beside which other advice would only mislead.
    """
    task, sentences = winner.data.task, []
    if not _has_signal(winner, rivals):
        hope = "" if is_explained else about_the_time_limit(winner.lead) or "More rows or other columns may help."
        sentences.append(
            f"No signal was found: in cross-validation, no model predicts {winner.data.dataset.target.column!r} "
            f"clearly better than chance. {hope}".strip()
        )
    if is_broken(winner, rivals):
        gap = _against_guessing(winner, rivals)
        what = "is unfinished" if about_the_time_limit(winner.lead) else "is broken"
        scores = f"cv_{task.loss} is {figure(gap.ours)}, against {figure(gap.theirs)} for {rivals[task.guess].label}"
        remedy = "" if is_explained else _remedy(winner, rivals)
        how = "no better" if gap.size < _LEVEL else "worse"
        sentences.append(f"This fit {what}: it is {how} than guessing. Its {scores}. {remedy}".strip())
    return sentences


def is_broken(winner: Candidate, rivals: Mapping[str, ScoredBaseline]) -> bool:
    """Where there is nothing to learn, any fit is a little worse than guessing. So is one with class weights."""
    gap = _against_guessing(winner, rivals)
    is_shifted = winner.settings.train.class_weight and not winner.settings.evaluate.calibrate
    return not gap.is_ahead and not is_shifted and (gap.size > _CLEARLY_WORSE or _has_signal(winner, rivals))


def _against_guessing(winner: Candidate, rivals: Mapping[str, ScoredBaseline]) -> FoldDifference:
    task = winner.data.task
    return FoldDifference.of(winner, rivals[task.guess].fold_scores, task.loss)


def _has_signal(winner: Candidate, rivals: Mapping[str, ScoredBaseline]) -> bool:
    data, gap = winner.data, _against_guessing(winner, rivals)
    if gap.is_ahead and gap.is_clear:
        return True
    assert winner.outcome.outputs
    learners = [rival.folds for name, rival in rivals.items() if name != data.task.guess]
    learners.insert(0, data.by_fold(winner.outcome.outputs.out_of_fold))
    return any(has_signal(folds, data.task.ideal_outputs) for folds in learners)


def against_baselines(winner: Candidate, rivals: Mapping[str, ScoredBaseline], is_explained: bool = False) -> list[str]:
    gaps = {name: FoldDifference.of(winner, rival.fold_scores) for name, rival in rivals.items()}
    # One sentence can speak of one metric only.
    sentences = []
    for metric in dict.fromkeys(gap.metric for gap in gaps.values()):
        its = {rivals[name].label: gap for name, gap in gaps.items() if gap.metric is metric}
        score = figure(winner.outcome.metrics[f"cv_{metric.name}"])
        clauses = joined([gap.in_words(label) for label, gap in its.items()])
        sentences.append(f"With cv_{metric.name} {score}, the {winner.noun} is {clauses}.")
    remedy = "" if is_explained or is_broken(winner, rivals) else _remedy(winner, rivals)  # an alarm has it otherwise
    return [*sentences, remedy] if remedy else sentences


def _remedy(winner: Candidate, rivals: Mapping[str, ScoredBaseline]) -> str:
    """A network can do all that a linear model does, so being behind one has a cause. Trees may just suit the table."""
    task = winner.data.task
    gaps = {name: FoldDifference.of(winner, rival.fold_scores, task.loss) for name, rival in rivals.items()}
    behind = {name: gap for name, gap in gaps.items() if not gap.is_ahead and not gap.is_noise}
    if not (behind or is_broken(winner, rivals)) or not _has_signal(winner, rivals):
        return ""
    if linear := next((name for name in behind if name not in ("boosting", task.guess)), None):
        return f"The {winner.noun} should not be behind {rivals[linear].label}. {advice(winner, behind[linear].theirs)}"
    if "boosting" in behind:
        how = "win" if behind["boosting"].is_clear else "are far ahead"
        trees = f"Boosted trees {how} on this table, so CatBoost or LightGBM may serve you better."
        return about_the_time_limit(winner.lead) or trees
    return advice(winner, gaps[task.guess].theirs) if is_broken(winner, rivals) else ""


def blend_gain(ranking: Ranking) -> tuple[dict[str, float], list[str]]:
    if not ranking.blends:
        return {}, []
    (blend,) = ranking.blends
    gap = FoldDifference.of(blend, ranking.trials[0].outcome.fold_scores)
    gain = gap.metric.loss(gap.theirs) - gap.metric.loss(gap.ours)
    sentence = (
        f"The blend of {count(len(blend.ingredients), 'configuration')} has cv_{gap.metric.name} {figure(gap.ours)}, "
        f"{gap.in_words('the best single one')}."
    )
    if blend.beats_the_fair_single and not gap.is_ahead:
        sentence += (
            " The blend wins all the same, because that score is flattered by being the best of many: with each fold "
            f"scored by the configuration that is best on the others, it is {figure(blend.fair_single_score)}."
        )
    if len(blend.ingredients) == 1:
        sentence = f"Blending gained nothing: it chose {blend.lead.name} alone."
    return {"blend_gain": gain, "blend_p_value": gap.p_value}, [sentence]


def ties(ranking: Ranking) -> tuple[dict[str, float], list[str]]:
    """Who is as good as the winner, and whether choosing it has flattered its scores."""
    winner = ranking.candidates[0]
    train = winner.settings.train
    others = [trial for trial in ranking.trials if trial.can_win and trial is not winner]
    tied = sum(FoldDifference.of(winner, other.outcome.fold_scores).is_noise for other in others)
    metrics: dict[str, float] = {"ties": tied} if others else {}
    if others and winner.flattered_by_winning:
        return metrics, [
            f"Of {count(len(others), 'other configuration')}, {tied} {'ties' if tied == 1 else 'tie'} with the winner "
            "within noise. The winner's cv_ scores are optimistic, because it was picked on them."
        ]
    if train.patience and not train.bag:
        return metrics, ["The cv_ scores are optimistic, because the epoch was picked on the same folds."]
    return metrics, []
