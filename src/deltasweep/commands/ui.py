"""`deltasweep ui`: serves the MLflow UI until Ctrl-C."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import Store
from deltasweep.tracking.ui import serving


def run(config: Mapping[str, Any]) -> None:
    settings = TrackingSettings.of(config["tracking"])
    location = Location.of(settings)
    link = location.link(Store(location).experiment_id(settings.experiment))
    if location.is_server:
        print(f"The server has its own UI: {link}")
        return
    print(f"Starting MLflow on {location} ...", flush=True)
    with suppress(KeyboardInterrupt), serving(location) as server:
        print(f"Open {link}\nCtrl-C stops it.", flush=True)
        server.wait()
