"""`deltasweep relocate`: points a moved or copied store at its new folder."""

from collections.abc import Mapping
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location
from deltasweep.tracking.store.relocate import relocate


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    terminal.status.begin("Relocating")
    location = Location.of(TrackingSettings.of(config["tracking"]))
    if backup := relocate(location):
        terminal.say(f"Relocated {location}. The database as it was is in {backup}")
    else:
        terminal.say(f"{location} has not moved; there is nothing to mend.")
