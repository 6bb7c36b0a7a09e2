"""`deltasweep.load`, `evaluate`, `drift` and `compare`: trained models on new tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.api.model import TrainedModel, warn_of
from deltasweep.api.request import plain, sections_of
from deltasweep.api.result import ComparisonResult, DriftResult, Evaluation, Result
from deltasweep.compare import comparison
from deltasweep.compare.models import ComparedModel
from deltasweep.drift.summary import drift_in
from deltasweep.errors import UserError, redact
from deltasweep.findings import reasons_in
from deltasweep.portable.model import Model
from deltasweep.settings import Settings, SplitSettings, TrackingSettings
from deltasweep.study.answer import model_named
from deltasweep.study.new_table import evaluate_on
from deltasweep.tracking.background import find_model, find_runs
from deltasweep.tracking.compared import held_out_by, settings_in, stored_for_comparison

Side = Model | Result | str | Path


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
    sections, asked = _asked(settings, "split", "evaluate")
    model = _loaded(model, sections["tracking"])
    found = evaluate_on(frame, sections["data"], model, _training_rows(model), asked)
    warn_of([*found.shown.dataset.findings, *found.sentences.alarms, *reasons_in(found.findings)])
    return Evaluation(**vars(found), index=frame.index if isinstance(frame, pd.DataFrame) else None)


def drift(
    model: Model | str | Path, frame: pd.DataFrame | str | Path, *, settings: Mapping[str, Any] | None = None
) -> DriftResult:
    """How far a table has moved from the model's training rows, as `deltasweep drift` says, but without logging a run.

    model: a model, or what `load` takes.
    settings: the keys of that command, such as {"data.missing": [-9]}.
    """
    sections, asked = _asked(settings)
    source = "the model" if isinstance(model, Model) else redact(str(model))
    model = _loaded(model, sections["tracking"])
    named = model_named(source, model, model.facts.tags if isinstance(model, TrainedModel) else {})
    found = drift_in(frame, sections["data"], model, _training_rows(model), named, asked)
    warn_of(reasons_in(found.findings))
    return DriftResult(**vars(found))


def _asked(settings: Mapping[str, Any] | None, *names: str) -> tuple[dict[str, dict[str, Any]], Settings]:
    """The keys by section, and as settings `fail_on` and the sections of these names."""
    keys = dict(settings or {})
    fail_on = plain(keys.pop("fail_on", None))
    sections = sections_of(keys, "data", *names, "tracking")
    return sections, Settings.of({name: sections[name] for name in names} | {"fail_on": fail_on})


def _training_rows(model: Model) -> NDArray[np.uint64] | None:
    return model.training_rows if isinstance(model, TrainedModel) else None


def _loaded(model: Model | str | Path, tracking: Mapping[str, Any]) -> Model:
    if isinstance(model, Model):
        return model
    return load(model, settings={f"tracking.{key}": value for key, value in tracking.items()})


def compare(
    model_a: Side,
    model_b: Side,
    frame: pd.DataFrame | str | Path | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
) -> ComparisonResult:
    """Which of two models is better, and what differs between them, as `deltasweep compare` says.

    model_a, model_b: a model, what `train` returned, a run's id, or what `load` takes.
    frame: labelled rows, or their path. Without them, the held-out predictions of two results or runs are paired.
    settings: the keys of that command, such as {"split.group": "patient"}.
    """
    sections = sections_of(settings, "data", "split", "tracking")
    sides = {"model a": model_a, "model b": model_b}
    names = {name: str(plain(side)) for name, side in sides.items() if isinstance(side, str | Path)}
    runs = dict(zip(names, find_runs(list(names.values()), TrackingSettings.of(sections["tracking"])), strict=True))
    a, b = (
        stored_for_comparison(name, runs[name]) if name in runs else _in_memory(name, sides[name], source)
        for name, source in zip(sides, ("the first model", "the second"), strict=True)
    )

    group = SplitSettings.of(sections["split"]).group
    found = comparison.compare(a, b, frame, sections["data"], group)
    warn_of([*found.about_the_table, *found.alarms])
    return ComparisonResult(**vars(found))


def _in_memory(name: str, side: object, source: str) -> ComparedModel:
    model, held_out = (side.model, held_out_by(side.winners[0])) if isinstance(side, Result) else (side, None)
    if not isinstance(model, Model):
        raise UserError(f"compare takes models, results, run ids or URIs, and {name} is a {type(side).__name__}.")
    if not isinstance(model, TrainedModel):
        return ComparedModel(name, model, source=source)
    return ComparedModel(name, model, model.training_rows, source, settings_in(model.facts), model.facts.tags, held_out)
