"""The best candidate on one table and split, and all that is measured about it. The checks of a result read this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from deltasweep.candidates.baselines import ScoredBaseline
from deltasweep.candidates.blend import blend_of
from deltasweep.candidates.encoding import encode, input_order
from deltasweep.candidates.leaderboard import Ranking
from deltasweep.candidates.outcome import summarise_folds
from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.candidates.split_dataset import predictions_of
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.data.people import group_labels
from deltasweep.metrics.comparison import SIGNIFICANT, has_signal
from deltasweep.metrics.definitions import METRICS, BuiltInMetric, scores
from deltasweep.metrics.own import OwnMetric, own_metric
from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.settings.jobs import Jobs
from deltasweep.training.check import TOLERANCE, GradientError, check_gradients
from deltasweep.training.diagnostics import measure, sample_of
from deltasweep.training.packing import threads_within
from deltasweep.training.rows import DeviceRows
from deltasweep.training.stack import new_stack

_LARGE = 0.15  # a difference of this size is never called noise
_AHEAD_IN_TIME = 0.01  # of the loss of guessing
_CLEARLY_WORSE = 0.05
_GAIN_LOST = 0.25  # a fit that is far behind loses this share of what the linear baseline gains over guessing,
_BEHIND = 0.03  # and at least this share of that baseline's loss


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
        p_value = candidate.p_value_against(others, name)
        return cls(candidate.metrics[name], ours[f"cv_{name}"], theirs.get(f"cv_{name}", np.inf), p_value)

    @property
    def is_ahead(self) -> bool:
        return self.metric.loss(self.ours) <= self.metric.loss(self.theirs)

    @property
    def is_clear(self) -> bool:
        return bool(self.p_value < SIGNIFICANT)

    @property
    def is_noise(self) -> bool:
        return not self.is_clear and self.size <= _LARGE

    @property
    def size(self) -> float:
        """A share of their score for a loss, and a plain difference for a score that ends at 1."""
        difference = abs(self.ours - self.theirs)
        ends_at_1 = self.metric.higher_is_better and isinstance(self.metric, BuiltInMetric)
        return difference if ends_at_1 or not self.theirs else difference / abs(self.theirs)


class Fit:
    """What takes time to measure is measured when it is first read."""

    def __init__(self, ranking: Ranking, baselines: Mapping[str, ScoredBaseline], jobs: Jobs) -> None:
        self.ranking, self.jobs = ranking, jobs
        self.baselines = baselines  # the linear one first; there are none without folds
        self.ranked, self.trials = ranking.candidates, ranking.trials  # each with the best first
        self.candidate = self.ranked[0]
        self.lead, self.data = self.candidate.lead, self.candidate.data
        self.loss = METRICS[self.data.task.loss]
        self.linear_baseline = next(iter(baselines), None)
        self.other_trials = [trial for trial in self.trials if trial.can_win and trial is not self.candidate]

        assert self.candidate.outcome.model
        self.model = self.candidate.outcome.model
        self.out_of_fold = self._out_of_fold() if self.data.split.folds else None
        if self.out_of_fold:
            self.model = self.data.task.to_deliver(self.model, self.out_of_fold.features, self.out_of_fold.predictions)
        self.test = self._scored(RowSet.TEST, self.data.split.test) if len(self.data.split.test) else None
        self.is_scored = bool(self.test or self.out_of_fold)  # on rows that it did not train on

    def _out_of_fold(self) -> ScoredRows:
        data, settings, outputs = self.data, self.candidate.settings, self.candidate.outcome.outputs
        assert outputs
        rows = data.held_out[1]
        predictions = data.task.out_of_fold(data.by_fold(outputs.out_of_fold), settings)
        predictions = replace(predictions, repeats=round(len(rows) / len(set(rows))))
        return ScoredRows(RowSet.OUT_OF_FOLD, data.dataset, rows, self.model, predictions, data.subgroups(settings))

    def _scored(self, name: RowSet, rows: np.ndarray) -> ScoredRows:
        return ScoredRows.of(name, self.data.dataset, rows, self.model, self.data.subgroups(self.candidate.settings))

    @cached_property
    def shown(self) -> ScoredRows:
        """The rows that the verdict and the figures are about: the test set, or else the best that there is."""
        shown = self.test or self.out_of_fold or self._scored(RowSet.TRAINING, self.data.split.train)
        if own := own_metric(self.candidate.settings.evaluate.metric):
            value = own.score(shown.predictions)
            shown.card.add(own.name, value, own.undefined_if if math.isnan(value) else own.no_interval)
        return shown

    @cached_property
    def group_names(self) -> pd.Series | None:
        """Each row's group of `split.group`, under a name that may be stored."""
        settings, names = self.candidate.settings, self.data.dataset.group_names
        return None if names is None else group_labels(str(settings.split.group), names, settings.encode.min_count)

    @cached_property
    def groups_left_out(self) -> pd.Series | None:
        """The same, if each fold holds out one group."""
        if self.group_names is None or not self.out_of_fold:
            return None
        folds, rows = self.data.held_out
        pairs = pd.DataFrame({"fold": folds, "name": self.group_names.to_numpy()[rows]}).drop_duplicates()
        return self.group_names if pairs["fold"].is_unique and pairs["name"].is_unique else None

    @cached_property
    def ties(self) -> int:
        """How many other trials are as good, within noise."""
        return sum(FoldDifference.of(self.candidate, each.outcome.fold_scores).is_noise for each in self.other_trials)

    @cached_property
    def blend_gain(self) -> FoldDifference | None:
        """Of the sweep's blend over its best single trial, whichever of them has won."""
        blends = self.ranking.blends
        return FoldDifference.of(blends[0], self.trials[0].outcome.fold_scores) if blends else None

    @cached_property
    def networks_alone(self) -> Candidate:
        """What would have won without `evaluate.blend_baselines`."""
        blend = blend_of(self.trials)
        return Ranking(self.trials, [blend] if blend else []).candidates[0]

    def against(self, baseline: str) -> FoldDifference:
        """By the task's own loss."""
        return FoldDifference.of(self.candidate, self.baselines[baseline].fold_scores, self.loss.name)

    @cached_property
    def against_guessing(self) -> FoldDifference:
        return self.against(self.data.task.guess)

    @cached_property
    def has_signal(self) -> bool:
        """Whether this candidate or any baseline predicts clearly better than chance."""
        return self._has_signal_without_trees or self.only_trees_learn

    @cached_property
    def only_trees_learn(self) -> bool:
        trees = self.baselines.get("boosting")
        if not trees or self._has_signal_without_trees:
            return False
        return self._learns(trees.folds, trees.metrics)

    @cached_property
    def _has_signal_without_trees(self) -> bool:
        if self.against_guessing.is_ahead and not self.against_guessing.is_noise:
            return True
        outputs = self.candidate.outcome.outputs
        assert outputs and self.linear_baseline
        ours, linear = self.data.by_fold(outputs.out_of_fold), self.baselines[self.linear_baseline]
        return self._learns(ours, self.candidate.outcome.metrics) or self._learns(linear.folds, linear.metrics)

    def _learns(self, folds: list[Predictions], metrics: Mapping[str, float]) -> bool:
        """Whether its outputs rise with the truth. Within a period they do so for any two trends, so forward in time
        it must also be ahead of guessing, which class weights would prevent."""
        if self.data.split.forward and not self.candidate.settings.train.class_weight:
            loss = metrics.get(f"cv_{self.loss.name}", math.inf)
            if loss > (1 - _AHEAD_IN_TIME) * self.against_guessing.theirs:
                return False
        return has_signal(folds, self.data.task.ideal_outputs)

    @cached_property
    def is_broken(self) -> bool:
        """Whether it is worse than guessing. Any fit is a little so with nothing to learn, or with class weights."""
        settings = self.candidate.settings
        is_shifted = settings.train.class_weight and not settings.evaluate.calibrate
        if not self.baselines or is_shifted or self.against_guessing.is_ahead:
            return False
        return self.against_guessing.size > _CLEARLY_WORSE or self.has_signal

    @cached_property
    def better_baseline(self) -> str | None:
        """The first that is ahead beyond noise, where there is something to learn."""
        guess = self.data.task.guess
        differences = {name: self.against(name) for name in self.baselines if name != guess}
        ahead = [name for name, each in differences.items() if not (each.is_ahead or each.is_noise)]
        ahead += [guess] if self.is_broken else []
        return ahead[0] if ahead and self.has_signal else None

    def is_far_behind(self, rows: str) -> bool:
        """Whether its loss on these rows, `cv` or `train`, is well above the linear baseline's on the folds.

        Without folds there is no such baseline, and only a fit that has learnt nothing counts.
        """
        if not self.linear_baseline:
            return self.learnt_nothing
        linear, guess = self.against(self.linear_baseline).theirs, self.against_guessing.theirs
        ours = self.candidate.outcome.metrics.get(f"{rows}_{self.loss.name}", np.nan)
        return ours - linear > max(_GAIN_LOST * (guess - linear), _BEHIND * abs(linear))

    @cached_property
    def learnt_nothing(self) -> bool:
        """Whether, even on its own training rows, it is within 1% of a model that always gives its mean output."""
        data, outputs, name = self.data, self.candidate.outcome.outputs, self.loss.name
        assert outputs

        def loss_of(said: Array) -> float:
            return scores(predictions_of(data.dataset, data.split.train, said), [name])[name]

        of_the_mean = loss_of(np.broadcast_to(outputs.in_sample.mean(0), outputs.in_sample.shape))
        return loss_of(outputs.in_sample) > of_the_mean - 0.01 * abs(of_the_mean)

    @property
    def underfits(self) -> bool:
        return self.is_far_behind("train") or self.learnt_nothing

    @cached_property
    def gradients(self) -> list[GradientError]:
        return gradient_errors(self.lead)

    @property
    def gradient_error(self) -> float:
        return max(error.worst for error in self.gradients)

    @property
    def has_right_gradients(self) -> bool:
        return self.gradient_error < TOLERANCE

    @cached_property
    def layers(self) -> dict[str, Array]:
        """The diagnostics of the lead's delivered networks, by layer: one pass forward and one back."""
        settings, model = self.lead.settings, self.lead.outcome.model
        assert model
        encoded = encode(self.data, settings, [self.data.folds_of(settings)[self.data.delivered_fits(settings)[0]]])
        order = input_order(self.data, encoded.encoders[0])
        arrays = replace(encoded.arrays, start=model.parts[0].networks.with_inputs(order))
        configurations = [settings]
        with torch.inference_mode(), threads_within(1):
            rows = DeviceRows(arrays, configurations, "cpu")
            measured = measure(new_stack(rows, configurations), sample_of(rows, configurations))
        return {name: values.mean(0).double().numpy() for name, values in measured.items()}


def gradient_errors(trial: Trial, samples: int = 16) -> list[GradientError]:
    settings = trial.settings
    arrays = encode(trial.data, settings, trial.data.folds_of(settings)[:1]).arrays
    return check_gradients(arrays, settings.model, settings.train, settings.seed, samples)
