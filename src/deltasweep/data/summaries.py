"""What a model remembers of its training rows for `drift`: counts and means, as plain JSON values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import kind_of
from deltasweep.data.columns.histograms import OTHER, Halves, Histogram, LevelCounts, Ranges, crowding_of, histogram_of
from deltasweep.data.columns.number import mean_and_std
from deltasweep.portable.columns.base import Coding, Column
from deltasweep.portable.columns.category import CategoryCoding
from deltasweep.portable.columns.number import NumberCoding
from deltasweep.portable.schema import Schema


def column_summaries(
    schema: Schema, features: pd.DataFrame, groups: NDArray[np.integer], fewest: int
) -> dict[str, Any]:
    """A histogram for each aspect that is watched, by its name. None names a word of under `fewest` rows."""
    return {
        aspect.name: vars(histogram_of(aspect.values, fewest).in_groups(aspect.values, groups))
        for column in schema.columns
        for aspect in kind_of(column).aspects(schema, features)
        if aspect.put
    }


def older_histogram(column: Column, coding: Coding, rows: int) -> Histogram | None:
    """What a model of format 1 or 2, which has no summaries and only two kinds of column, can tell of so many rows."""
    if isinstance(coding, CategoryCoding):
        named = len(coding.levels)
        counts = [rows * share for share in coding.shares]
        rare = sum(counts[named:])
        return LevelCounts(counts=[*counts[:named], rare], typical=[*coding.levels, OTHER], gaps=None, unique=rare)
    if not isinstance(coding, NumberCoding):
        return None
    mean, median, step = coding.center, coding.fill, 0.8 * coding.scale  # the mean distance, in a normal column
    if median in (0, 1) and abs(coding.scale**2 - mean * (1 - mean)) < 1e-9:  # only zeros and ones have that spread
        ones = (mean - column.gap_share * median) / (1 - column.gap_share)  # the mean is of the filled column
        return Ranges(counts=[rows * (1 - ones), rows * ones], typical=[0, 1], gaps=None, unique=2, edges=[0.5])
    edges, typical = [float(np.nextafter(median, -np.inf)), median], [median - step, median, median + step]
    return Halves(counts=[rows / 2, 0, rows / 2], typical=typical, gaps=None, unique=2, edges=edges)


def prediction_summaries(columns: Mapping[str, NDArray[Any]], groups: NDArray[np.integer]) -> dict[str, Any]:
    """`columns` are those that the model returns for its training rows."""
    summaries: dict[str, dict[str, Any]] = {}
    for name, values in main_outputs(columns).items():
        mean, spread = mean_and_std(values, np.ones(len(values)))
        summaries[name] = {"mean": mean, "spread": spread, "crowding": crowding_of(values, groups)}
        summaries[name] |= {"histogram": vars(Ranges.of(pd.Series(values)))}
        if label := class_of(name):
            summaries[name]["chosen"] = float(np.mean(np.asarray(columns["prediction"]).astype(str) == label))
    return summaries


def main_outputs(columns: Mapping[str, Any] | pd.DataFrame) -> dict[str, NDArray[np.float64]]:
    """The probabilities or risks where a model returns them, and else its prediction. Of two classes, one says all."""
    names = [name for name in columns if not name.startswith("prediction")] or ["prediction"]
    if len(names) == 2 and class_of(names[0]):
        names = names[1:]
    return {name: np.asarray(columns[name], float) for name in names}


def class_of(output: str) -> str:
    """The label in the name of an output column, if it has one."""
    return output.partition("probability_")[2]
