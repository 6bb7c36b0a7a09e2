"""Hashes of a table's features that do not depend on the file's format."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.portable.cells import Notation, key_of
from deltasweep.portable.schema import Column, Schema

_BITS = 36  # of a number's 53. Programs that save and parse a table disagree about its last digits.


def exact_hashes(features: pd.DataFrame, schema: Schema) -> NDArray[np.uint64]:
    """For each row, a hash of its features."""
    columns = {column.name: _by_key(column, features[column.name], schema.notation) for column in schema.columns}
    hashes: NDArray[np.uint64] = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
    return hashes


def fingerprints(features: pd.DataFrame, schema: Schema) -> NDArray[np.uint64]:
    """The same, of numbers rounded to about eleven digits."""
    rounded = features.copy(deep=False)
    for column in schema.columns:
        if column.kind == "number":
            rounded[column.name] = _rounded(features[column.name].to_numpy())
    return exact_hashes(rounded, schema)


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS)
    return np.where(np.isnan(values), np.nan, rounded + 0.0)  # one NaN, and one zero


def _by_key(column: Column, values: pd.Series, notation: Notation) -> pd.Series:
    """Levels that are taken as written are hashed by their keys, unless that would merge some: "3.0" is then "3"."""
    if not column.as_written:
        return values
    keys = {level: key_of(level, notation) for level in column.spellings}
    if len(set(keys.values())) < len(keys):
        return values
    return values.map(lambda level: keys.get(level, f"unseen {level}"), na_action="ignore").astype("category")
