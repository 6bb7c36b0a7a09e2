"""Which aspects of a column a model leans on, such as a date's weekday, and how its predictions follow each.

One aspect cannot be changed in a cell without changing others, so the rows swap that aspect's inputs instead.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import kind_of
from deltasweep.data.columns.base import Aspect
from deltasweep.metrics.predictions import Array, Loss, Predictions
from deltasweep.portable.model import Model
from deltasweep.portable.parts import distinct_encoders

_MOST_ROWS = 1000
_SWAPS = 1500  # about so many rows are predicted for each aspect
_POINTS, _ROWS_AT_A_POINT = 31, 60
_MOST_SHOWN = 6
_MATTERS = 0.03  # of the loss
_BEYOND_CHANCE = 2.5  # standard errors


class Rise(NamedTuple):
    """In the loss when some aspects are shuffled, as a share of the loss."""

    size: float
    error: float  # its standard error


class Aspects:
    """Those that have inputs of their own, on some of the scored rows."""

    def __init__(self, model: Model, features: pd.DataFrame, predictions: Predictions, loss: Loss) -> None:
        self._model, self._loss = model, loss
        encoders, self._places = distinct_encoders(model.parts)
        self._names = [
            np.array([name for each in encoder.codings for name in each.input_aspects]) for encoder in encoders
        ]
        coded = set().union(*self._names)
        some = np.random.default_rng(0).permutation(np.flatnonzero(predictions.row_weights()))[:_MOST_ROWS]
        rows, self._scored = features.iloc[some], predictions.take(some)
        columns = model.schema.columns if coded != {""} else ()
        every = [(column.name, aspect) for column in columns for aspect in kind_of(column).aspects(model.schema, rows)]
        self._all = [(name, aspect) for name, aspect in every if aspect.name in coded]
        self._inputs = [encoder.encode(rows) for encoder in encoders] if self._all else []

    def leans_on_time(self) -> str | None:
        """The column whose elapsed time matters most, if that of all the dates together matters."""
        elapsed = {column: aspect.name for column, aspect in self._all if aspect.moves_on}
        if not elapsed:
            return None
        rise = self._rise(list(elapsed.values()))  # together, since two close dates may offset each other
        if rise.size <= max(_MATTERS, _BEYOND_CHANCE * rise.error):
            return None
        return max(elapsed, key=lambda column: self._rise([elapsed[column]]))

    def _rise(self, names: list[str]) -> Rise:
        random, size = np.random.default_rng(0), len(self._scored)
        shuffles = max(1, _SWAPS // size)
        rows = np.tile(np.arange(size), 1 + shuffles)
        donors = np.concatenate([np.arange(size), *(random.permutation(size) for _ in range(shuffles))])
        swapped = replace(self._scored.take(rows), outputs=self._outputs(names, rows, donors))
        losses = self._loss.by_row(swapped).reshape(-1, size) * self._scored.row_weights()
        rises = (losses[1:].mean(0) - losses[0]) / (losses[0].mean() or 1)
        return Rise(float(rises.mean()), float(rises.std() / np.sqrt(size)))

    def table(self) -> pd.DataFrame:
        """For the aspects that matter most, the mean prediction of rows that are all given one value."""
        rises = {aspect.name: self._rise([aspect.name]) for _, aspect in self._all}
        clear = [(column, aspect) for column, aspect in self._all if rises[aspect.name].size > rises[aspect.name].error]
        records = []
        for column, aspect in sorted(clear, key=lambda each: -rises[each[1].name].size)[:_MOST_SHOWN]:
            rise = rises[aspect.name].size
            for value, means in self._profile(aspect).items():
                for place, label in self._model.target.explained.items():
                    records.append((column, aspect.name, rise, aspect.text(value), label, means[place]))
        return pd.DataFrame(records, columns=["column", "aspect", "rise", "value", "label", "prediction"])

    def _profile(self, aspect: Aspect) -> dict[float, Array]:
        """The same rows take the inputs of the rows at each value, or in each range of values."""
        known = aspect.values.reset_index(drop=True).dropna()
        points = known if known.nunique() <= _POINTS else known.rank(pct=True) * 20 // 1.000001
        rows = np.arange(min(_ROWS_AT_A_POINT, len(self._scored)))
        donors = {float(values.median()): np.resize(values.index, len(rows)) for _, values in known.groupby(points)}
        outputs = self._outputs([aspect.name], np.tile(rows, len(donors)), np.concatenate(list(donors.values())))
        return dict(zip(donors, outputs.reshape(len(donors), len(rows), -1).mean(1), strict=True))

    def _outputs(self, swapped: list[str], rows: NDArray[np.intp], donors: NDArray[np.intp]) -> Array:
        mixed = [
            np.where(np.isin(names, swapped), x[donors], x[rows])
            for names, x in zip(self._names, self._inputs, strict=True)
        ]
        parts = self._model.parts
        outputs = [part.outputs(mixed[place]) for part, place in zip(parts, self._places, strict=True)]
        return self._model.rule.adjust(np.average(outputs, 0, [part.weight for part in parts]))
