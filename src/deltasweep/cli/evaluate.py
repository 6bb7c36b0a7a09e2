"""`deltasweep evaluate`: scores a labelled file, and logs the scores against the model."""

from collections.abc import Mapping
from typing import Any

from deltasweep.cli.keys import model_name, required_path
from deltasweep.cli.terminal import Terminal
from deltasweep.settings import EvaluateSettings, ReportSettings, SplitSettings, TrackingSettings
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.finding import find_model


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    source = required_path(config, "input")
    tracking, group = TrackingSettings.of(config["tracking"]), SplitSettings.of(config["split"]).group
    by = EvaluateSettings.of(config["evaluate"]).by
    vector = ReportSettings.of(config["report"]).vector
    with BackgroundStore(tracking) as store:
        terminal.status.begin("Loading the model")
        from deltasweep.cli.outputs import new_output_folder, saved_report
        from deltasweep.cli.records import as_records
        from deltasweep.data import new_rows
        from deltasweep.data.subgroup_columns import read_subgroups
        from deltasweep.report.extra import report_or_notice
        from deltasweep.study.new_table import evaluate_on
        from deltasweep.tracking.contents import training_rows_of
        from deltasweep.tracking.evaluations import log_evaluation

        stored = find_model(model_name(config), tracking, store)
        terminal.status.begin("Reading the table")
        settings = new_rows.settings_for(stored.model, config["data"])
        table = new_rows.read_new_table(source, stored.model, settings)
        dataset = new_rows.labelled_table(stored.model, table, settings, group)
        terminal.say(*dataset.describe(), *(f"- {notice}" for notice in dataset.notices))

        terminal.status.begin("Scoring")
        evaluation = evaluate_on(dataset, stored.model, training_rows_of(stored), read_subgroups(dataset, by, settings))
        terminal.say("", evaluation.verdict)

        terminal.status.begin("Storing the run and the report")
        report = report_or_notice(evaluation, terminal.warn, vector=vector)
        params = {f"data.{key}": str(value) for key, value in config["data"].items() if value is not None}
        begun = log_evaluation(
            store, evaluation, stored.uri, params | {"input": str(config["input"])}, report, terminal.started
        )

    links = saved_report(report, new_output_folder(), terminal)
    links |= {"Model": stored.uri, "Run": store.location.link(begun.experiment_id, begun.run_id)}
    terminal.show_links(links)
    terminal.give(
        {
            "run_id": begun.run_id,
            "model_uri": stored.uri,
            "report": links.get("Report"),
            "link": links["Run"],
            "metrics": evaluation.metrics,
            "verdict": evaluation.sentences.all(),
            "data": dataset.summary(),
            "tables": {"subgroups": as_records(evaluation.shown.subgroups)} if by else {},
        }
    )
