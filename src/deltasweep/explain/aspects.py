"""Which aspects of a column a model leans on, such as a date's weekday, and how its predictions follow each.

One aspect cannot be changed in a cell without changing others, so a row takes that aspect's inputs from another
row, its donor.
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
_MOST_VALUES, _RANGES = 31, 20
_ROWS_AT_A_VALUE = 60
_MOST_SHOWN = 6
_MATTERS = 0.03  # of the loss
_BEYOND_CHANCE = 2.5  # standard errors


class Rise(NamedTuple):
    """Permutation importance: the rise in the loss when some aspects are shuffled, as a share of the loss."""

    size: float
    error: float  # its standard error


class Aspects:
    """The aspects that have inputs of their own, on a sample of the scored rows."""

    def __init__(self, model: Model, features: pd.DataFrame, predictions: Predictions, loss: Loss) -> None:
        self._model, self._loss = model, loss
        sample = np.random.default_rng(0).permutation(np.flatnonzero(predictions.row_weights()))[:_MOST_ROWS]
        rows, self._scored = features.iloc[sample], predictions.take(sample)
        encoders, self._places = distinct_encoders(model.parts)
        self._aspect_of_input = [  # for each encoder; "" for an input that is no aspect
            np.array([name for coding in encoder.codings for name in coding.input_aspects]) for encoder in encoders
        ]
        with_inputs = set().union(*self._aspect_of_input) - {""}
        columns = model.schema.columns if with_inputs else ()
        every = [(column.name, aspect) for column in columns for aspect in kind_of(column).aspects(model.schema, rows)]
        self._all = [(name, aspect) for name, aspect in every if aspect.name in with_inputs]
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

    def table(self) -> pd.DataFrame:
        """The partial dependence on each of the aspects that matter most."""
        found = [(column, aspect, self._rise([aspect.name])) for column, aspect in self._all]
        clear = [(column, aspect, rise.size) for column, aspect, rise in found if rise.size > rise.error]
        records = []
        for column, aspect, rise in sorted(clear, key=lambda each: -each[2])[:_MOST_SHOWN]:
            for value, means in self._partial_dependence(aspect).items():
                for place, label in self._model.target.explained.items():
                    records.append((column, aspect.name, rise, aspect.text(value), label, means[place]))
        return pd.DataFrame(records, columns=["column", "aspect", "rise", "value", "label", "prediction"])

    def _rise(self, names: list[str]) -> Rise:
        random, rows = np.random.default_rng(0), np.arange(len(self._scored))
        shuffles = [random.permutation(rows) for _ in range(max(1, _SWAPS // len(rows)))]
        as_they_are, *shuffled = (
            self._loss.by_row(replace(self._scored, outputs=outputs)) * self._scored.row_weights()
            for outputs in self._swapped(names, rows, [rows, *shuffles])
        )
        rises = (np.mean(shuffled, axis=0) - as_they_are) / (as_they_are.mean() or 1)
        return Rise(float(rises.mean()), float(rises.std() / np.sqrt(len(rows))))

    def _partial_dependence(self, aspect: Aspect) -> dict[float, Array]:
        """By value, the mean outputs of some rows when their donors all have that value.

        An aspect with many values is cut into ranges of equally many rows, and a range's median stands for it.
        """
        known = aspect.values.reset_index(drop=True).dropna()
        ranges = known if known.nunique() <= _MOST_VALUES else np.ceil(known.rank() * _RANGES / len(known))
        rows = np.arange(min(_ROWS_AT_A_VALUE, len(self._scored)))
        donors = {float(values.median()): np.resize(values.index, len(rows)) for _, values in known.groupby(ranges)}
        means = self._swapped([aspect.name], rows, list(donors.values())).mean(1)
        return dict(zip(donors, means, strict=True))

    def _swapped(self, names: list[str], rows: NDArray[np.intp], donors: list[NDArray[np.intp]]) -> Array:
        """The rows' outputs with these aspects' inputs taken from each set of donors, as (set, row, output)."""
        mixed = [
            np.concatenate([np.where(np.isin(aspect_of_input, names), x[each], x[rows]) for each in donors])
            for aspect_of_input, x in zip(self._aspect_of_input, self._inputs, strict=True)
        ]
        parts = self._model.parts
        outputs = [part.outputs(mixed[place]) for part, place in zip(parts, self._places, strict=True)]
        mean = np.average(outputs, 0, [part.weight for part in parts])
        return self._model.rule.adjust(mean).reshape(len(donors), len(rows), -1)
