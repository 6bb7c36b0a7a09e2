"""What is known about the winner on one table and split."""

from dataclasses import dataclass

from deltasweep.data.split_dataset import SplitDataset
from deltasweep.evaluation.scored import Scored
from deltasweep.portable.model import Model
from deltasweep.training.check import GradientError
from deltasweep.trials import Trial


@dataclass(frozen=True)
class Findings:
    data: SplitDataset
    ranked: list[Trial]  # the winner first
    model: Model
    metrics: dict[str, float]  # the winner's, with test scores, intervals and baselines
    sentences: list[str]
    shown: Scored  # the predictions that figures draw
    importance: list[tuple[str, float]]
    gradients: list[GradientError]

    @property
    def winner(self) -> Trial:
        return self.ranked[0]
