"""What a model remembers of its training rows for `drift`: counts and means, as plain JSON values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns import kind_of
from deltasweep.data.columns.histograms import Ranges, crowding_of, histogram_of
from deltasweep.data.columns.number import mean_and_std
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
