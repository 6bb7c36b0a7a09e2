"""`deltasweep runs`, `ui` and `relocate`: the commands about the store itself."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.settings import TrackingSettings
from deltasweep.support.wording import as_text, hydra_value
from deltasweep.tracking.calls import Deletion, RunSummary
from deltasweep.tracking.location import Location, page_of_runs
from deltasweep.tracking.past_runs import past_runs
from deltasweep.tracking.ui import on_a_free_port, serving


def runs(config: Mapping[str, Any], terminal: Terminal) -> None:
    terminal.status.begin("Reading the store")
    keys = {key: config[key] for key in ("where", "sort", "limit", "delete", "confirm")}
    found = past_runs(TrackingSettings.of(config["tracking"]), **keys)
    listed = [summary._asdict() for summary in found.runs]
    if found.runs and not terminal.invocation.json:
        header = ["date", "kind", "status", "table", "metric", "score", "settings", "id"]
        terminal.say(as_text([header, *map(_row, found.runs)], left=len(header)))

    if isinstance(found, Deletion):
        terminal.say(found.describe("confirm=true"))
        terminal.give(found._asdict() | {"runs": listed})
        return
    terminal.give(listed)
    if not found.runs:
        which = "that match" if keys["where"] else ""
        none = f"The experiment {found.experiment!r} has no runs {which}".strip()
        terminal.say(f"{none}. For another, set tracking.experiment.")
    if found.has_more:
        terminal.say(f"These are the {'first' if keys['sort'] else 'newest'} {len(listed)}. For more, raise limit.")


def _row(run: RunSummary) -> list[str]:
    minute = run.date[:16].replace("T", " ")
    score = "" if run.score is None else f"{run.score:.4g}"
    settings = [f"{key}={hydra_value(value)}" for key, value in run.settings.items()]
    if run.winner and (run.winner == "blend" or "experiment" in run.settings):  # no setting then says which it was
        settings.append(f"({run.winner})")
    return [minute, run.kind, run.status.lower(), run.table, run.metric, score, " ".join(settings), run.run_id]


def ui(config: Mapping[str, Any], terminal: Terminal) -> None:
    """Serves MLflow's UI until Ctrl-C."""
    from deltasweep.tracking.store.connection import Store

    terminal.status.begin(None)
    settings = TrackingSettings.of(config["tracking"])
    location = Location.of(settings)
    store = Store(location)
    experiment_id = store.experiment_id(settings.experiment)
    if location.is_server:
        terminal.say(f"The server has its own UI: {location.link(page_of_runs(experiment_id))}")
        return
    store.open_registry()
    location = on_a_free_port(location)
    terminal.say(f"Starting MLflow on {location} ...")
    with suppress(KeyboardInterrupt), serving(location) as server:
        terminal.say(f"Open {location.link(page_of_runs(experiment_id))}\nCtrl-C stops it.")
        server.wait()


def relocate(config: Mapping[str, Any], terminal: Terminal) -> None:
    from deltasweep.tracking.store import connection

    terminal.status.begin("Relocating")
    location = Location.of(TrackingSettings.of(config["tracking"]))
    if backup := connection.relocate(location):
        terminal.say(f"Relocated {location}. The database as it was is in {backup}")
    else:
        terminal.say(f"{location} has not moved; there is nothing to mend.")
