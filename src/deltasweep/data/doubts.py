"""Rows on which a model's prediction deserves less trust: nearly empty, far from training, or with new categories."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.portable.encoder import CategoryCoding, NumberCoding
from deltasweep.portable.model import Model
from deltasweep.portable.parts import distinct_encoders
from deltasweep.portable.schema import Column, blanks
from deltasweep.support.wording import count, listing

_MANY_ROWS = 5
FAR = 25  # standard deviations, for a model that does not know its training range


class Doubt(NamedTuple):
    rows: NDArray[np.bool_]
    mark: str  # for each of those rows
    warning: str  # for all of them


def find_doubts(model: Model, cells: pd.DataFrame, features: pd.DataFrame) -> list[Doubt]:
    doubts = list(_nearly_empty(model, features))
    encoders, _ = distinct_encoders(model.parts)
    places = model.schema.places(cells)
    for n, column in enumerate(model.schema.columns):
        values = features[column.name]
        doubts += _wholly_empty(column, values)
        codings = [encoder.codings[n] for encoder in encoders]
        if isinstance(codings[0], NumberCoding):
            doubts += _out_of_range(column, codings[0], values.to_numpy())
        else:
            doubts += _unseen([coding for coding in codings if isinstance(coding, CategoryCoding)], values)
            doubts += _blank_as_level(column, cells.iloc[:, places[n]])
    return doubts


def marks(doubts: list[Doubt], rows: int) -> NDArray[np.object_]:
    """By row, its marks as one text, which is empty for most."""
    texts = np.full(rows, "", dtype=object)
    for doubt in doubts:
        texts[doubt.rows & (texts != "")] += "; "
        texts[doubt.rows] += doubt.mark
    return texts


def _nearly_empty(model: Model, features: pd.DataFrame) -> Iterator[Doubt]:
    filled = features.notna().to_numpy().sum(1)
    usual = sum(1 - column.gap_share for column in model.schema.columns)
    empty = filled == 0
    if empty.any():
        warning = f"Every column that the model reads is empty in {count(int(empty.sum()), 'row')}."
        yield Doubt(empty, "empty row", warning)
    sparse = ~empty & (filled < usual / 2)
    if sparse.any():
        warning = f"Most columns that the model reads are empty in {count(int(sparse.sum()), 'row')}."
        yield Doubt(sparse, "nearly empty row", warning)


def _wholly_empty(column: Column, values: pd.Series) -> Iterator[Doubt]:
    """In so many rows that it is no chance, of a column that was mostly filled in training."""
    if len(values) >= _MANY_ROWS and column.gap_share < 0.5 and values.isna().all():
        warning = f"{column.name!r} is empty in every row, so the model fills in a typical value."
        yield Doubt(np.ones(len(values), bool), f"empty column: {column.name}", warning)


def _out_of_range(column: Column, coding: NumberCoding, values: NDArray[np.float64]) -> Iterator[Doubt]:
    if column.minimum is None or column.maximum is None or column.median is None:
        low, high = coding.center - FAR * coding.scale, coding.center + FAR * coding.scale
        where = f"around {coding.center:.3g}"
    else:
        low, high = _plausible(column.minimum, column.median, column.maximum)
        where = f"from {column.minimum:g} to {column.maximum:g}"
    far = (values < low) | (values > high)
    if far.any():
        warning = (
            f"{column.name!r} is far from its training values, which lie {where}, in {count(int(far.sum()), 'row')} "
            f"(such as {values[far][0]:g}). Check its unit and decimal mark."
        )
        yield Doubt(far, f"outside the training range: {column.name}", warning)


def _plausible(minimum: float, median: float, maximum: float) -> tuple[float, float]:
    """The training range with a margin, since new rows often pass it by a little. A long tail gets a wide one."""
    half_range = (maximum - minimum) / 2
    low = minimum - max(half_range, median - minimum)
    high = maximum + max(half_range, maximum - median)
    if minimum > 0 and minimum > median / 20:  # never near 0, so 0.45 is a 45 in another unit
        return max(low, minimum / 5), high
    if minimum >= 0:
        return max(low, 0.0), high
    return low, high


def _unseen(codings: list[CategoryCoding], values: pd.Series) -> Iterator[Doubt]:
    """Categories that none of the model's parts was trained on."""
    unseen = values
    for coding in codings:
        unseen = coding.unseen(unseen)
    if unseen.empty:
        return
    name, new_levels = codings[0].column, unseen.unique().tolist()
    warning = (
        f"{name!r} has unseen categories in {count(len(unseen), 'row')} ({listing(map(repr, new_levels), 5)}). "
        f"They are treated as {'rare' if codings[0].rare else 'missing'}."
    )
    yield Doubt(values.isin(new_levels).to_numpy(), f"unseen category: {name}", warning)


def _blank_as_level(column: Column, cells: pd.Series) -> Iterator[Doubt]:
    if column.blank_level is None:
        return
    word = column.spellings[column.blank_level]
    blank = blanks(cells) & ~cells.astype(str).str.strip().isin(column.lost_words).to_numpy()
    if blank.any():
        warning = (
            f"{column.name!r} is blank in {count(int(blank.sum()), 'row')}. That is read as its category {word!r}, "
            "which pandas turns into a blank. Write a true gap as '?'."
        )
        yield Doubt(blank, f"blank read as {word}: {column.name}", warning)
