"""`deltasweep.load` and `deltasweep.evaluate`"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deltasweep.portable.model import Model
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.finding import find_model


def load(model: str | Path | None = None, *, settings: Mapping[str, Any] | None = None) -> Model:
    with BackgroundStore(TrackingSettings()) as store:
        return find_model(None if model is None else str(model), store).model


def evaluate() -> None: ...
