"""`deltasweep runs`, `ui` and `relocate`: the commands about the store itself."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.support.wording import as_text, hydra_value
from deltasweep.tracking.background import BackgroundStore, Reader
from deltasweep.tracking.calls import RunSummary
from deltasweep.tracking.location import Location, page_of_runs
from deltasweep.tracking.ui import on_a_free_port, serving


def runs(config: Mapping[str, Any], terminal: Terminal) -> None:
    settings, limit = TrackingSettings.of(config["tracking"]), config["limit"]
    if type(limit) is not int or limit < 1:
        raise UserError(f"limit must be a whole number above 0, not {limit!r}.")
    with BackgroundStore(settings) as store:
        terminal.status.begin("Reading the store")
        found = store.send(Reader.runs, limit + 1).result()
        experiment = store.send(Reader.experiment).result()
    shown = found[:limit]

    if terminal.invocation.json:
        terminal.give([summary._asdict() for summary in shown])
    elif shown:
        header = ["date", "kind", "status", "table", "metric", "score", "settings", "id"]
        terminal.say(as_text([header, *map(_row, shown)], left=len(header)))
    else:
        terminal.say(f"The experiment {experiment!r} has no runs. For another, set tracking.experiment.")
    if len(found) > limit:
        terminal.say(f"These are the newest {limit}. For more, raise limit.")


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
