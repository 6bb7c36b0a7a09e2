"""`deltasweep ui`: serves the MLflow UI until Ctrl-C."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.ui import on_a_free_port, serving


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    terminal.status.begin(None)
    settings = TrackingSettings.of(config["tracking"])
    location = Location.of(settings)
    store = Store(location)
    experiment_id = store.experiment_id(settings.experiment)
    if location.is_server:
        terminal.say(f"The server has its own UI: {location.link(experiment_id)}")
        return
    store.open_registry()
    location = on_a_free_port(location)
    terminal.say(f"Starting MLflow on {location} ...")
    with suppress(KeyboardInterrupt), serving(location) as server:
        terminal.say(f"Open {location.link(experiment_id)}\nCtrl-C stops it.")
        server.wait()
