"""What each column adds to a row's prediction: Shapley values, against the model's typical rows.

A path starts at a typical row and gives it the explained row's cells, one column at a time. A column's contribution
is the mean step that the prediction takes at its turn. The steps of every path add up to the whole difference.
"""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import typical_rows
from deltasweep.errors import UserError
from deltasweep.metrics.predictions import Array
from deltasweep.portable.model import Model, Progress
from deltasweep.portable.parts import distinct_encoders

_WORK_FOR_A_ROW = 3e8  # multiplications; a large model gets fewer typical rows, to stay near this
_CHEAP = 2e7  # a model that takes less than this tries more orders of the columns
_MOST_ROUNDS = 4
_MOST_WORK = 3e12  # for all rows: about ten minutes
_UNIT_WORK = 100  # what copying an input or activating a unit costs, in multiplications
_FEWEST_TYPICAL, _MOST_TYPICAL = 16, 64
_NUMBERS_AT_ONCE = 2**18  # in one layer


def explanations(model: Model, features: pd.DataFrame, top: int, progress: Progress | None = None) -> pd.DataFrame:
    """Each row's largest contributions, the remainder, and the average prediction from which they start."""
    check_top(top)
    explainer = Explainer(model)
    explainer.refuse_too_many(len(features))
    places = np.array(list(model.target.explained))
    explained = places[model.outputs(features)[:, places].argmax(1)]  # of several classes, the predicted one
    found = explainer.contributions(features, explained, progress)

    names = features.columns.to_numpy()
    largest_first = np.argsort(-np.abs(found).round(12), axis=1, kind="stable")
    ordered = np.take_along_axis(found, largest_first, 1)
    table = {"average_prediction": explainer.average[explained]}
    for place in range(min(top, len(names))):
        table[f"reason_{place + 1}"] = names[largest_first[:, place]]
        table[f"contribution_{place + 1}"] = ordered[:, place]
    table["other_contributions"] = ordered[:, top:].sum(1)
    return pd.DataFrame(table, index=features.index)


def check_top(top: object) -> None:
    if isinstance(top, bool) or not isinstance(top, Integral) or int(top) < 1:
        raise UserError(f"explain takes the number of reasons for each row, such as 3, not {top!r}.")


class Explainer:
    """Its paths depend on the model alone, so a row gets the same answer in any batch."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._columns = len(model.schema.columns)
        self._encoders, self._places = distinct_encoders(model.parts)
        units = sum(W[:, 0].size for networks in model.networks for W, _ in networks.layers)
        one_prediction = model.work + _UNIT_WORK * units
        two_paths = 2 * (self._columns + 1) * one_prediction  # an order of the columns, and its reverse
        count = int(np.clip(_WORK_FOR_A_ROW / two_paths, _FEWEST_TYPICAL, _MOST_TYPICAL))
        self._rounds = int(np.clip(_CHEAP / (count * two_paths), 1, _MOST_ROUNDS))
        self._work = self._rounds * count * two_paths
        self.typical = typical_rows(model.schema, model.parts[0].encoder, count)
        self.average: Array = model.outputs(self.typical).mean(0)
        self._starts = [encoder.encode(self.typical) for encoder in self._encoders]

    def refuse_too_many(self, rows: int) -> None:
        most = max(1, int(_MOST_WORK / self._work))
        if rows > most:
            raise UserError(f"This model can explain up to {most:,} rows at once, not {rows:,}. Give it fewer.")

    def contributions(
        self, features: pd.DataFrame, explained: NDArray[np.intp], progress: Progress | None = None
    ) -> Array:
        """Shape (row, column). `explained` holds the place of each row's output."""
        widest = max(part.width for part in self._model.parts)
        at_once = max(1, _NUMBERS_AT_ONCE // (widest * (self._columns + 1)))
        found = np.zeros((len(features), self._columns))
        for first in range(0, len(features), at_once):
            piece = slice(first, first + at_once)
            inputs = [encoder.encode(features.iloc[piece]) for encoder in self._encoders]
            for start, turns in self._paths():
                along = np.take_along_axis(self._along(inputs, start, turns), explained[piece, None, None], 2)
                found[piece] += np.diff(along[:, :, 0])[:, turns]
            if progress:
                progress(min(first + at_once, len(features)), len(features))
        return found / (2 * self._rounds * len(self.typical))

    def _paths(self) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """A typical row, and each column's turn. With its reverse, an order is exact for columns that act in pairs."""
        random = np.random.default_rng(0)
        places = np.argsort([column.rank for column in self._model.schema.columns], kind="stable").argsort()
        for start in list(range(len(self.typical))) * self._rounds:
            turns = random.permutation(self._columns)[places]
            yield start, turns
            yield start, self._columns - 1 - turns

    def _along(self, inputs: list[NDArray[np.float32]], start: int, turns: NDArray[np.intp]) -> Array:
        """The outputs along one path, as (row, step, output)."""
        steps = np.arange(self._columns + 1)[:, None]
        mixed = []
        for encoder, x, starts in zip(self._encoders, inputs, self._starts, strict=True):
            has_had_its_turn = turns[encoder.input_columns] < steps
            mixed.append(np.where(has_had_its_turn, x[:, None], starts[start]).reshape(-1, encoder.width))
        parts = self._model.parts
        outputs = [part.outputs(mixed[place]) for part, place in zip(parts, self._places, strict=True)]
        mean = np.average(outputs, 0, [part.weight for part in parts])
        return self._model.rule.adjust(mean).reshape(len(inputs[0]), len(steps), -1)
