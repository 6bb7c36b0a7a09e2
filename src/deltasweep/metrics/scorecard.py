"""The scores of some rows, each with its interval or the reason why something is missing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from deltasweep.metrics.definitions import METRICS, label_of, scores, why_undefined
from deltasweep.metrics.intervals import intervals
from deltasweep.metrics.predictions import Predictions
from deltasweep.support.wording import figures, joined


@dataclass(frozen=True)
class Scorecard:
    predictions: Predictions
    values: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # for a missing value, or else for its missing interval

    @classmethod
    def of(cls, predictions: Predictions, names: Sequence[str]) -> "Scorecard":
        card = cls(predictions)
        found = intervals(predictions, names)
        for name, value in scores(predictions, names).items():
            card.add(name, value, found[name] if math.isfinite(value) else why_undefined(name, predictions))
        return card

    def add(self, name: str, value: float, interval: tuple[float, float] | str) -> None:
        if math.isfinite(value):
            self.values[name] = float(value)
        if isinstance(interval, str):
            self.reasons[name] = interval
        elif np.isfinite(interval).all():
            self.intervals[name] = float(interval[0]), float(interval[1])

    def metrics(self, prefix: str) -> dict[str, float]:
        """`test_accuracy`, `test_accuracy_low`, `test_accuracy_high` and so on."""
        metrics = {f"{prefix}{name}": value for name, value in self.values.items()}
        for name, (low, high) in self.intervals.items():
            metrics |= {f"{prefix}{name}_low": low, f"{prefix}{name}_high": high}
        return metrics

    def table(self) -> pd.DataFrame:
        """A row for each score. `note` says why its value or its interval is missing."""
        rows = []
        for name in dict.fromkeys([*self.values, *self.reasons]):
            low, high = self.intervals.get(name, (math.nan, math.nan))
            rows.append((name, label_of(name), self.values.get(name, math.nan), low, high, self.reasons.get(name, "")))
        return pd.DataFrame(rows, columns=["metric", "label", "value", "low", "high", "note"])

    def phrases(self, *names: str) -> str:
        """`accuracy is 0.885 (95% interval: 0.779 to 0.944) and AUC is 0.957 (0.880 to 0.990)`"""
        phrases, explained = [], "95% interval: "
        for name in names:
            value, low, high = figures([self.values.get(name, math.nan), *self.intervals.get(name, [math.nan] * 2)])
            phrase = f"{METRICS[name].label} is {value or 'undefined'}"
            if name in self.intervals:
                phrase += f" ({explained}{low} to {high})"
                explained = ""
            phrases.append(phrase)
        return joined(phrases)
