"""`deltasweep.compare`"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.api.arguments import plain, sections_of
from deltasweep.api.model import TrainedModel, warn_of
from deltasweep.api.result import Comparison, Result
from deltasweep.compare import comparison
from deltasweep.compare.models import ComparedModel
from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.settings import SplitSettings, TrackingSettings
from deltasweep.tracking.background import find_runs
from deltasweep.tracking.compared import held_out_by, settings_in, stored_for_comparison

Side = Model | Result | str | Path


def compare(
    model_a: Side,
    model_b: Side,
    frame: pd.DataFrame | str | Path | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
) -> Comparison:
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
        stored_for_comparison(name, runs[name]) if name in runs else _in_memory(name, sides[name]) for name in sides
    )

    notices: list[str] = []
    group = SplitSettings.of(sections["split"]).group
    found = comparison.compare(a, b, frame, sections["data"], group, notices.extend)
    warn_of([*notices, *found.alarms])
    return Comparison(**vars(found))


def _in_memory(name: str, side: object) -> ComparedModel:
    model, held_out = (side.model, held_out_by(side.winners[0])) if isinstance(side, Result) else (side, None)
    if not isinstance(model, Model):
        raise UserError(f"compare takes models, results, run ids or URIs, and {name} is a {type(side).__name__}.")
    source = "the first model" if name == "model a" else "the second"
    if not isinstance(model, TrainedModel):
        return ComparedModel(name, model, source=source)
    return ComparedModel(name, model, model.training_rows, source, settings_in(model.facts), model.facts.tags, held_out)
