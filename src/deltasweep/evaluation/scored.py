"""A model's predictions for labelled rows."""

from dataclasses import dataclass

from deltasweep.evaluation.intervals import intervals
from deltasweep.evaluation.metrics import Array, Labels, defined, scores
from deltasweep.portable.model import Model


@dataclass(frozen=True)
class Scored:
    rows: str  # what they are, such as "test rows"
    labels: Labels
    probabilities: Array
    model: Model

    def test_metrics(self, groups: Labels) -> dict[str, float]:
        """`test_accuracy` and so on, each with the `_low` and `_high` of its 95% interval."""
        metrics = scores(self.labels, self.probabilities, self.model.threshold)
        for name, (low, high) in intervals(self.labels, self.probabilities, self.model.threshold, groups).items():
            metrics |= {f"{name}_low": low, f"{name}_high": high}
        return defined(metrics, "test_")

    def sentence(self, metrics: dict[str, float]) -> str:
        start = f"On {len(self.labels):,} {self.rows}, accuracy is {metrics['test_accuracy']:.1%}"
        if "test_accuracy_low" not in metrics:
            return f"{start}. They are all of one group, so no interval can be given."
        return f"{start} (95% interval: {metrics['test_accuracy_low']:.1%} to {metrics['test_accuracy_high']:.1%})."
