"""The kinds of column. These functions only hand each column to its kind."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.data.columns.answers import Answers
from deltasweep.data.columns.base import Contrast, Kind, TrainingRows
from deltasweep.data.columns.category import Category, without_rare_levels
from deltasweep.data.columns.date import Date
from deltasweep.data.columns.number import Number
from deltasweep.data.columns.text import Text
from deltasweep.data.people import personal_data
from deltasweep.data.reading.table import HEART
from deltasweep.portable.columns.base import Column, by_rank
from deltasweep.portable.model import Model
from deltasweep.portable.parts import Encoder
from deltasweep.portable.schema import Schema
from deltasweep.settings import EncodeSettings

# A column is of the first kind that recognises it, and those after Category are asked first.
KINDS: dict[str, type[Kind[Any]]] = {
    "number": Number,
    "category": Category,
    "date": Date,
    "text": Text,
    "answers": Answers,
}
ON_REQUEST = {kind.key: kind for kind in KINDS.values() if kind.key}  # by the key of `data` that asks for each


def kind_of(column: Column) -> Kind[Any]:
    return KINDS[column.kind](column)


def with_profiles(schema: Schema, features: pd.DataFrame) -> Schema:
    """The schema with what a model remembers of these rows: their ranges, levels and missing values."""
    columns = []
    has_missings = features.isna().any().to_dict()
    for column in schema.columns:
        known = features[column.name].dropna() if has_missings[column.name] else features[column.name]
        columns.append(replace(kind_of(column).profiled(known), gap_share=1 - len(known) / len(features)))
    return replace(schema, columns=tuple(columns))


def with_ranks(schema: Schema, features: pd.DataFrame) -> Schema:
    """Random numbers are dealt to the columns by rank, so that their order in the file changes no result.

    Names decide: first those of the bundled table, in its published order, then the others by the alphabet. Dates
    come last, in the order in which they fall within a row, so that the days between two are counted forwards.
    """
    published = {name: place for place, name in enumerate(pd.read_csv(HEART, nrows=0))}
    names = sorted(features, key=lambda name: (published.get(name, len(published)), name))
    dates = features[sorted(column.name for column in schema.columns if column.kind == "date")]
    lateness = dates.sub(dates.mean(axis=1), axis=0).mean().fillna(0).to_dict()
    ranks = {name: rank for rank, name in enumerate(sorted(names, key=lambda name: lateness.get(name, -np.inf)))}
    return replace(schema, columns=tuple(replace(column, rank=ranks[column.name]) for column in schema.columns))


def fit_encoder(rows: TrainingRows, settings: EncodeSettings) -> Encoder:
    return Encoder(tuple(kind_of(column).fit(rows, settings) for column in rows.schema.columns))


def without_rare_values(model: Model) -> Model:
    """The same predictions from a model that names no category or answer of under `encode.min_count` training rows."""
    columns, codings = [], []
    for place, column in enumerate(model.schema.columns):
        by_part = [part.encoder.codings[place] for part in model.parts]
        column, by_part = without_rare_levels(column, by_part, model.schema.notation)
        columns.append(kind_of(column).without_rare(by_part))
        codings.append(by_part)
    parts = []
    for part, its_codings in zip(model.parts, zip(*codings, strict=True), strict=True):
        parts.append(part if its_codings == part.encoder.codings else replace(part, encoder=Encoder(its_codings)))
    return replace(model, schema=replace(model.schema, columns=tuple(columns)), parts=tuple(parts))


def people_in(model: Model) -> list[str]:
    """The columns of people that an earlier release took for categories unasked, and that the model has inputs for."""
    if "min_count" in model.summaries:  # format 4
        return []
    columns = without_rare_values(model).schema.columns
    return [column.name for column in columns if personal_data(column.name, list(column.spellings.values()))]


def typical_rows(schema: Schema, encoder: Encoder, count: int) -> pd.DataFrame:
    """Each column holds evenly spaced quantiles in an order of its own. A model always gets the same rows."""
    random = np.random.default_rng(0)
    columns: dict[str, pd.Series] = {}
    codings = {coding.column: coding for coding in encoder.codings}
    for column in by_rank(schema.columns):
        coding = codings[column.name]
        values = kind_of(column).typical(coding, (random.permutation(count) + 0.5) / count, columns)
        if coding.flag_gaps:  # otherwise a missing value is read as a typical one
            values = values.mask((random.permutation(count) + 0.5) / count < column.gap_share)
        columns[column.name] = values
    return pd.DataFrame(columns)[list(codings)]


def contrasts(schema: Schema, encoder: Encoder) -> list[Contrast]:
    """Each with the change in all of the encoder's inputs."""
    found = []
    for place, (column, coding) in enumerate(zip(schema.columns, encoder.codings, strict=True)):
        for contrast in kind_of(column).contrasts(coding):
            change = np.zeros(encoder.width)
            change[encoder.input_columns == place] = contrast.change
            cause = f"{contrast.curved_by} leaves" if contrast.curved_by else f"a {column.kind} has"
            note = f"{cause} no single slope" if np.isnan(change).any() else ""
            found.append(contrast._replace(change=change, note=note))
    return found
