"""The model and the table that `predict` and `evaluate` start from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.data.columns import markers_for
from deltasweep.data.reading.numbers import notation_of
from deltasweep.data.reading.table import Table, read_table
from deltasweep.errors import UserError
from deltasweep.portable.encoder import NumberCoding
from deltasweep.portable.model import Model
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings, TrackingSettings
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.finding import find_model
from deltasweep.tracking.records import StoredModel
from deltasweep.wording import count, listing

_FAR = 25  # standard deviations


def required_path(config: Mapping[str, Any], key: str) -> Path:
    if config[key] is None or isinstance(config[key], list | dict):
        raise UserError(f"Name one file with {key}=FILE.")
    return Path(str(config[key])).expanduser()


@dataclass
class Inputs:
    config: Mapping[str, Any]

    @cached_property
    def tracking(self) -> TrackingSettings:
        return TrackingSettings.of(self.config["tracking"])

    @cached_property
    def _stored(self) -> StoredModel:
        uri = self.config["model"]
        with BackgroundStore(self.tracking) as store:
            return find_model(None if uri is None else str(uri), store)

    @property
    def model_uri(self) -> str:
        return self._stored.uri

    @property
    def model(self) -> Model:
        return self._stored.model

    @cached_property
    def settings(self) -> DataSettings:
        """The decimal mark and the target's name are those of training, unless they are given."""
        given = {key: value for key, value in self.config["data"].items() if value is not None}
        notation = self.model.schema.notation
        learned = {
            "target": self.model.target.column,
            "decimal": notation.decimal,
            "thousands": None if notation.grouped else "none",
        }
        return DataSettings.of(learned | given)

    @cached_property
    def table(self) -> Table:
        path = required_path(self.config, "input")
        expected = [self.settings.target, *(column.name for column in self.model.schema.columns)]
        return read_table(path, self.settings, expected, self.model.header)

    @cached_property
    def schema(self) -> Schema:
        """The model's columns, as this file writes them."""
        self.model.schema.places(self.table.cells)
        columns = [
            replace(
                column,
                markers=column.markers
                + markers_for(self.table.find(column.name, "The model"), self.table, self.settings),
            )
            for column in self.model.schema.columns
        ]
        return Schema(tuple(columns), notation_of(self.settings))

    def warnings(self, features: pd.DataFrame) -> list[str]:
        found = []
        if self.table.header and not self.settings.columns:
            found.append(f"The file has no header, so its columns are taken to be {listing(self.table.header, 30)}.")
        if empty := int(features.isna().all(axis=1).sum()):
            found.append(f"Every column that the model reads is empty in {count(empty, 'row')}.")
        for coding in self.model.encoder.codings:
            column = features[coding.column]
            if isinstance(coding, NumberCoding):
                if len(far := column[(column - coding.center).abs() > _FAR * coding.scale]):
                    found.append(
                        f"{coding.column!r} is far from its training values, which lie around {coding.center:.3g}, in "
                        f"{count(len(far), 'row')} (such as {far.iloc[0]:g}). Check its unit and decimal mark."
                    )
            elif len(unseen := coding.unseen(column)):
                found.append(
                    f"{coding.column!r} has unseen categories in {count(len(unseen), 'row')} "
                    f"({listing(map(repr, unseen.unique()), 5)}). They are treated as "
                    f"{'rare' if coding.rare else 'missing'}."
                )
        return [f"Warning: {warning}" for warning in found]
