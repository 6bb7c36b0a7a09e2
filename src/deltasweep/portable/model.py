"""A trained model: how to read rows, one or more fits, and the rule that turns their outputs into predictions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import storage
from .captions import Captions
from .columns.category import unseen
from .doubts import doubts_about, marks
from .encoder import Encoder
from .networks import Array, Networks
from .parts import Part, WeightedMean, distinct_encoders
from .regression import TargetCoding
from .rules import Band, Decision, Rule, typed
from .schema import Schema, Target
from .serving import frame_of, refuse_lost_words
from .storage import FORMAT_VERSION

__all__ = ["FORMAT_VERSION", "Band", "Decision", "Model", "Part", "Progress", "Rule", "Target", "TargetCoding", "typed"]

Progress = Callable[[int, int], None]  # is told the rows done, and the rows in all
_NUMBERS_AT_ONCE = 2**20  # in one layer


@dataclass(frozen=True)
class Model:
    schema: Schema
    target: Target
    header: list[str]  # the names that `data.columns` gave to a file without a header
    parts: tuple[Part, ...]
    rule: Rule
    captions: Captions = field(default_factory=Captions)
    summaries: dict[str, Any] = field(default_factory=dict)  # of the training rows, for drift; older formats have none

    def predict(self, rows: Any, params: None = None) -> pd.DataFrame:
        """Raw rows to `prediction`, with `probability_<label>`, `prediction_low` and `_high`, or `risk_<horizon>`."""
        frame = frame_of(rows)
        for warning in self.schema.absent(frame).values():
            warnings.warn(warning, stacklevel=2)
        return self.predict_features(self.schema.features(frame))

    def predict_features(self, features: pd.DataFrame, progress: Progress | None = None) -> pd.DataFrame:
        columns = self.rule_for(features).columns(self.outputs(features, progress), self.target)
        return pd.DataFrame(columns, index=features.index)

    def rule_for(self, features: pd.DataFrame) -> Rule:
        return self.rule.for_rows(features, lambda name: unseen(self.codings[name], features[name].array))

    def outputs(self, features: pd.DataFrame, progress: Progress | None = None) -> Array:
        """Shape (row, output): each class's probability, the number, or the risk by each of the target's times."""
        rows = len(features)
        step = max(1, _NUMBERS_AT_ONCE // self._mean.width)
        outputs = np.empty((rows, self.target.width))
        for start in range(0, rows, step):
            piece = slice(start, start + step)
            outputs[piece] = self.rule.adjust(self._mean.outputs(features.iloc[piece] if rows > step else features))
            if progress:
                progress(min(start + step, rows), rows)
        return outputs

    @cached_property
    def encoders(self) -> list[Encoder]:
        """Those of the parts, each once."""
        return distinct_encoders(self.parts)[0]

    @cached_property
    def codings(self) -> dict[str, list[Any]]:
        """By column, its coding in each of the encoders."""
        names = [column.name for column in self.schema.columns]
        return {name: [encoder.codings[n] for encoder in self.encoders] for n, name in enumerate(names)}

    @cached_property
    def _mean(self) -> WeightedMean:
        return WeightedMean(self.parts)

    @property
    def output_types(self) -> dict[str, np.dtype[Any]]:
        """Of the columns that a served model returns."""
        columns = self.rule.columns(np.ones((1, self.target.width)), self.target)
        return {name: values.dtype for name, values in columns.items()} | {"warning": np.dtype(object)}

    def probabilities(self, features: pd.DataFrame) -> Array:
        """`outputs`, under the name that suits classes."""
        return self.outputs(features)

    @property
    def threshold(self) -> float:
        if not isinstance(self.rule, Decision):
            raise AttributeError("Only a model of classes has a threshold.")
        return self.rule.threshold

    @property
    def encoder(self) -> Encoder:
        return self._only_part.encoder

    @property
    def networks(self) -> Networks:
        return self._only_part.networks

    @property
    def _only_part(self) -> Part:
        if len(self.parts) > 1:
            raise AttributeError(f"This model has {len(self.parts)} parts, each with its own. Look in model.parts.")
        return self.parts[0]

    def files(self) -> dict[str, bytes]:
        contents = self.schema, self.target, self.header, self.parts, self.rule, self.captions, self.summaries
        return storage.to_files(contents)

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        return cls(*storage.from_folder(folder))


class ServedModel(Model):
    """The model behind MLflow, whose rows may have been through a CSV parser that it cannot set.

    A caller sees nothing but the answer, so that marks the doubtful rows.
    """

    def predict(self, rows: Any, params: None = None) -> pd.DataFrame:
        frame = frame_of(rows)
        refuse_lost_words(self.schema, frame)
        cells = self.schema.cells(frame)
        values = self.schema.values(cells)
        features = pd.DataFrame(values, index=frame.index)
        columns = self.rule_for(features).columns(self.outputs(features), self.target)
        columns["warning"] = marks(doubts_about(self, frame, cells, values), len(frame))
        return pd.DataFrame(columns, index=features.index)


def _load_pyfunc(folder: str) -> Model:
    """The entry point that MLflow looks for in a model's `loader_module`."""
    return ServedModel.load(folder)
