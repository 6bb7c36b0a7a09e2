"""Made-up rows that resemble the training rows, from what a model remembers of each column."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri

from deltasweep.evaluation.predictions import Array
from deltasweep.portable.encoder import CategoryCoding, NumberCoding
from deltasweep.portable.model import Model
from deltasweep.portable.schema import Column


def typical_rows(model: Model, count: int) -> pd.DataFrame:
    """Each column holds evenly spaced quantiles in an order of its own. A model always gets the same rows."""
    random = np.random.default_rng(0)
    columns = {}
    for column, coding in zip(model.schema.columns, model.parts[0].encoder.codings, strict=True):
        shares = (random.permutation(count) + 0.5) / count
        if isinstance(coding, NumberCoding):
            values = pd.Series(_numbers(column, coding, shares))
        else:
            values = _categories(coding, shares)
        if coding.flag_gaps:  # otherwise a gap is only another way to write a typical value
            values = values.mask((random.permutation(count) + 0.5) / count < column.gap_share)
        columns[column.name] = values
    return pd.DataFrame(columns)


def _numbers(column: Column, coding: NumberCoding, shares: Array) -> Array:
    """From a beta distribution with the column's range, centre and spread. It can be skewed, or two-valued."""
    if column.minimum is None or column.maximum is None:
        normal: Array = coding.center + coding.scale * ndtri(shares)
        return normal
    width = column.maximum - column.minimum
    if not width:
        return np.full(len(shares), column.minimum)
    mean = np.clip((coding.center - column.minimum) / width, 1e-6, 1 - 1e-6)
    concentration = np.clip(mean * (1 - mean) / max(coding.scale / width, 1e-9) ** 2 - 1, 1e-4, 1e9)
    places: Array = betaincinv(mean * concentration, (1 - mean) * concentration, shares)
    return column.minimum + width * places.round(9)


def _categories(coding: CategoryCoding, shares: Array) -> pd.Series:
    levels = [*coding.levels, *coding.rare[:1]]
    places = np.searchsorted(np.cumsum(coding.shares), shares).clip(max=len(levels) - 1)
    return pd.Series(pd.Categorical.from_codes(places, levels))
