"""A model as the API hands it out, and the warnings that stand in for the terminal's notices."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.checks import sentence
from deltasweep.data import new_rows
from deltasweep.data.columns.number import advising
from deltasweep.data.reading.grid import as_pandas
from deltasweep.drift.measuring import drift_notice
from deltasweep.errors import UserError
from deltasweep.explain.contributions import explanations
from deltasweep.findings import Finding, from_doubts
from deltasweep.portable.columns.base import Doubt, Values, features_of
from deltasweep.portable.doubts import doubts_about
from deltasweep.portable.model import Model, frame_of
from deltasweep.settings import DataSettings
from deltasweep.tracking.calls import RunFacts


class Notice(UserWarning):
    """Something to know about a table or a run, such as a column that was left out."""


def warn_of(notices: Iterable[Finding | str]) -> None:
    """To be called by a function of the API itself, so that the warning points at the user's line."""
    for text in dict.fromkeys(each if isinstance(each, str) else sentence(each, cells=True) for each in notices):
        warnings.warn(text, Notice, stacklevel=3)


@dataclass(frozen=True, repr=False)
class TrainedModel(Model):
    """It warns of doubtful rows, and remembers how and on what it was trained. Its stored files do neither."""

    training_rows: NDArray[np.uint64] | None = field(default=None, compare=False)  # their fingerprints
    facts: RunFacts = field(default=RunFacts({}, {}), compare=False)  # its settings, and hashes of its data and code

    @classmethod
    def of(cls, model: Model, training_rows: NDArray[np.uint64] | None, facts: RunFacts) -> Self:
        parts = {item.name: getattr(model, item.name) for item in fields(Model)}
        return cls(**parts, training_rows=training_rows, facts=facts)

    def predict(self, rows: Any, params: None = None) -> pd.DataFrame:
        """Raw rows to `prediction`, with `probability_<label>`, `prediction_low` and `_high`, or `risk_<horizon>`."""
        frame = _as_frame(rows)
        if not len(frame):
            return super().predict(frame)
        values, doubts = self._read(frame)
        features = features_of(values, pd.RangeIndex(len(frame)))
        predictions = self.predict_features(features)
        warn_of(from_doubts(doubts))
        warn_of(drift_notice(self, self.training_rows, features, predictions, doubts))
        predictions.index = frame.index
        return predictions

    def explain(self, rows: Any, top: int = 3) -> pd.DataFrame:
        """The predictions, with each row's largest contributions by column, as `deltasweep predict explain=3`."""
        frame = _as_frame(rows)
        values, doubts = self._read(frame) if len(frame) else (self.schema.features(frame), [])
        features = pd.DataFrame(values)
        warn_of(from_doubts(doubts))
        columns = [self.predict_features(features), explanations(self, features, top)]
        return pd.concat(columns, axis=1).set_axis(frame.index)

    def _read(self, frame: pd.DataFrame) -> tuple[Values, list[Doubt]]:
        table = new_rows.read_new_table(frame, self, self._settings)
        with advising(table, self.schema.notation, self._settings):
            cells = self.schema.cells(table.cells)
            values = self.schema.values(cells)
        return values, doubts_about(self, self.schema, table.cells, cells, values)

    @cached_property
    def _settings(self) -> DataSettings:
        return new_rows.settings_for(self, {})

    def __repr__(self) -> str:
        networks = sum(each.members for each in self.networks)
        trees = f", {sum(len(each.inputs) for each in self.trees):,} trees" if self.trees else ""
        return f"<model of {self.target.column!r}: {len(self.schema.columns)} columns, {networks} network(s){trees}>"


def _as_frame(rows: Any) -> pd.DataFrame:
    if isinstance(rows, str | Path):
        raise UserError("The model takes a DataFrame. For a file, read it with pandas or run deltasweep predict.")
    if isinstance(rows, pd.Series):
        return rows.to_frame().T
    frame = as_pandas(rows)
    return frame_of(rows if frame is None else frame)
