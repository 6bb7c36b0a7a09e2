"""`deltasweep relocate`: points a moved or copied store at its new folder."""

from collections.abc import Mapping
from typing import Any

from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location
from deltasweep.tracking.relocate import relocate


def run(config: Mapping[str, Any]) -> None:
    location = Location.of(TrackingSettings.of(config["tracking"]))
    if backup := relocate(location):
        print(f"Relocated {location}. The database as it was is in {backup}")
    else:
        print(f"{location} has not moved; there is nothing to mend.")
