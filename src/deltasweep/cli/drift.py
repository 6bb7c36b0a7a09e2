"""`deltasweep drift`: compares a file with a model's training rows, and logs what it finds against the model."""

from collections.abc import Mapping
from typing import Any

from deltasweep.cli.terminal import Terminal, as_records, new_output_folder
from deltasweep.cli.using import model_name, required_path
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.background import BackgroundStore, find_model
from deltasweep.tracking.location import page_of_run


def drift(config: Mapping[str, Any], terminal: Terminal) -> None:
    source = required_path(config, "input")
    with BackgroundStore(TrackingSettings.of(config["tracking"])) as store:
        terminal.status.begin("Loading the model")
        from deltasweep.data import new_rows
        from deltasweep.report.extra import report_or_notice
        from deltasweep.study.drift_answer import drift_in
        from deltasweep.tracking.tracked import log_drift

        stored = find_model(model_name(config), store.settings, store)
        terminal.status.begin("Reading the table")
        settings = new_rows.settings_for(stored.model, config["data"])
        table = new_rows.read_new_table(source, stored.model, settings)
        terminal.status.begin("Comparing it with the training rows")
        found = drift_in(table, stored.model, settings, stored.training_rows)
        terminal.say(f"{table.name}: {found.subtitle}", "", found.verdict)

        terminal.status.begin("Storing the run and the report")
        report = report_or_notice(found, terminal.warn)
        params = {f"data.{key}": str(value) for key, value in config["data"].items() if value is not None}
        params["input"] = str(config["input"])
        begun = log_drift(store, found, stored.uri, params, report, terminal.started)

    links = terminal.save_report(report, new_output_folder())
    links |= {"Model": stored.uri, "Run": store.location.link(page_of_run(begun.experiment_id, begun.run_id))}
    terminal.show_links(links)
    terminal.give(
        {
            "run_id": begun.run_id,
            "model_uri": stored.uri,
            "report": links.get("Report"),
            "link": links["Run"],
            "drifted": found.drifted,
            "metrics": found.metrics,
            "verdict": found.sentences,
            "tables": {name: as_records(table) for name, table in found.tables.items()},
        }
    )
