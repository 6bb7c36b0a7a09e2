"""`deltasweep.load`, `deltasweep.evaluate` and `deltasweep.drift`"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.api.arguments import plain, sections_of
from deltasweep.api.model import TrainedModel, warn_of
from deltasweep.api.result import Drift, Evaluation
from deltasweep.data import new_rows
from deltasweep.data.subgroup_columns import read_subgroups
from deltasweep.drift.summary import drift_in
from deltasweep.portable.model import Model
from deltasweep.settings import EvaluateSettings, SplitSettings, TrackingSettings
from deltasweep.study.new_table import evaluate_on
from deltasweep.tracking.background import find_model


def load(model: str | Path | None = None, *, settings: Mapping[str, Any] | None = None) -> TrainedModel:
    """The model at a URI, such as "models:/heart@best", or in a folder. With neither, the latest winner.

    settings: `tracking.uri` and `tracking.experiment`, where they are not the defaults.
    """
    tracking = TrackingSettings.of(sections_of(settings, "tracking")["tracking"])
    stored = find_model(plain(model), tracking)
    return TrainedModel.of(stored.model, stored.training_rows, stored.facts)


def evaluate(
    model: Model | str | Path, frame: pd.DataFrame | str | Path, *, settings: Mapping[str, Any] | None = None
) -> Evaluation:
    """Score a labelled table, as `deltasweep evaluate` does, but without logging a run.

    model: a model, or what `load` takes.
    settings: the keys of that command, such as {"data.target": "outcome"}.
    """
    sections = sections_of(settings, "data", "split", "evaluate", "tracking")
    model = _loaded(model, sections["tracking"])
    data = new_rows.settings_for(model, sections["data"])
    table = new_rows.read_new_table(frame, model, data)
    dataset = new_rows.labelled_table(model, table, data, SplitSettings.of(sections["split"]).group)
    by = read_subgroups(dataset, EvaluateSettings.of(sections["evaluate"]).by, data)
    found = evaluate_on(dataset, model, model.training_rows if isinstance(model, TrainedModel) else None, by)
    warn_of([*dataset.findings, *found.sentences.alarms])
    return Evaluation(**vars(found), index=frame.index if isinstance(frame, pd.DataFrame) else None)


def drift(
    model: Model | str | Path, frame: pd.DataFrame | str | Path, *, settings: Mapping[str, Any] | None = None
) -> Drift:
    """How far a table has moved from the model's training rows, as `deltasweep drift` says, but without logging a run.

    model: a model, or what `load` takes.
    settings: the keys of that command, such as {"data.missing": [-9]}.
    """
    sections = sections_of(settings, "data", "tracking")
    model = _loaded(model, sections["tracking"])
    data = new_rows.settings_for(model, sections["data"])
    table = new_rows.read_new_table(frame, model, data)
    return Drift(**vars(drift_in(table, model, data, model.training_rows if isinstance(model, TrainedModel) else None)))


def _loaded(model: Model | str | Path, tracking: Mapping[str, Any]) -> Model:
    if isinstance(model, Model):
        return model
    return load(model, settings={f"tracking.{key}": value for key, value in tracking.items()})
