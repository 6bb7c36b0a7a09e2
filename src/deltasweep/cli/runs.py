"""`deltasweep runs`: the past runs and sweeps of an experiment."""

from collections.abc import Mapping
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.support.wording import as_text
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Reader
from deltasweep.tracking.records import RunSummary


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    settings, limit = TrackingSettings.of(config["tracking"]), config["limit"]
    if type(limit) is not int or limit < 1:
        raise UserError(f"limit must be a whole number above 0, not {limit!r}.")
    with BackgroundStore(settings) as store:
        terminal.status.begin("Reading the store")
        found = store.send(Reader.runs, limit + 1).result()
    shown = found[:limit]

    if terminal.invocation.json:
        terminal.give([summary._asdict() for summary in shown])
    elif shown:
        header = ["date", "kind", "status", "table", "metric", "score", "id"]
        terminal.say(as_text([header, *map(_row, shown)], left=5))
    else:
        terminal.say(f"The experiment {settings.experiment!r} has no runs. For another, set tracking.experiment.")
    if len(found) > limit:
        terminal.say(f"These are the newest {limit}. For more, raise limit.")


def _row(run: RunSummary) -> list[str]:
    minute = run.date[:16].replace("T", " ")
    score = "" if run.score is None else f"{run.score:.4g}"
    return [minute, run.kind, run.status.lower(), run.table, run.metric, score, run.run_id]
