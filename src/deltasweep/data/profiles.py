"""What a model remembers of its training columns: their ranges, levels and gaps."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deltasweep.portable.schema import Column, Schema


def with_profiles(schema: Schema, features: pd.DataFrame) -> Schema:
    columns = tuple(_with_profile(column, features[column.name]) for column in schema.columns)
    return replace(schema, columns=columns)


def _with_profile(column: Column, values: pd.Series) -> Column:
    known = values.dropna()
    column = replace(column, gap_share=1 - len(known) / len(values))
    if known.empty:
        return replace(column, minimum=None, maximum=None, median=None, commonest=None)
    if column.kind == "category":
        return replace(column, commonest=str(known.value_counts(sort=False).idxmax()))
    return replace(column, minimum=float(known.min()), maximum=float(known.max()), median=float(np.median(known)))
