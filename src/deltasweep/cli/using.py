"""`deltasweep predict`, `evaluate`, `drift` and `compare`: stored models on a new table."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltasweep.cli.terminal import Terminal, as_records, new_output_folder
from deltasweep.data.outputs import check_replaceable
from deltasweep.errors import UserError, redact
from deltasweep.settings import Settings, SplitSettings, TrackingSettings
from deltasweep.support.wording import count
from deltasweep.tracking.background import BackgroundStore, Reader, find_model, find_runs
from deltasweep.tracking.calls import KIND, PREDICTIONS, Begun, Record, StoredModel
from deltasweep.tracking.location import Location, page_of_run

if TYPE_CHECKING:
    import pandas as pd

    from deltasweep.data.reading.grid import Grid
    from deltasweep.study.answer import Answer


def predict(config: Mapping[str, Any], terminal: Terminal) -> None:
    """Writes the input's rows, with the model's predictions beside them."""
    source, output = required_path(config, "input"), required_path(config, "output")
    if output.exists() and source.exists() and output.samefile(source):
        raise UserError("output= names the input file. Choose another, so that the input stays as it is.")
    check_replaceable(output, config["overwrite"])
    status = terminal.status
    status.begin("Loading the model")
    is_in_store = config["model"] is None or ":/" in str(config["model"])
    with BackgroundStore(TrackingSettings.of(config["tracking"])) if is_in_store else nullcontext() as store:
        from deltasweep.checks import sentences
        from deltasweep.data import new_rows, writing
        from deltasweep.data.columns import kind_of
        from deltasweep.drift.measuring import drift_notice
        from deltasweep.explain.contributions import check_top, explanations

        grid = new_rows.read_ahead(source, config["data"]) if store else None  # while MLflow loads there
        stored = _model_for(config, terminal, store, grid=grid)

    top = config["explain"]
    if top is not None:
        check_top(top)
    writing.check_output(output)
    status.begin("Reading the table")
    settings = new_rows.settings_for(stored.model, config["data"])
    table = new_rows.read_new_table(source, stored.model, settings, grid)

    status.begin("Predicting", len(table.cells))

    def progress(done: int, _: int) -> None:
        status.reach(done)

    def explain(features: "pd.DataFrame") -> "pd.DataFrame":
        status.begin("Explaining", len(features))
        return explanations(stored.model, features, top, progress)

    in_drift = partial(drift_notice, stored.model, stored.training_rows)
    predicted, findings = new_rows.predict_table(
        stored.model, table, settings, progress, explain if top else None, in_drift
    )

    status.begin("Writing")
    schema = stored.model.schema
    placed = zip(schema.places(table.cells), schema.inputs, strict=True)
    codes = [predicted.columns[n] for n, column in placed if n is not None and kind_of(column).holds_words]
    reasons = [name for name in predicted.columns[len(table.cells.columns) :] if name.startswith("reason_")]
    decimal = table.with_its_mark(settings).decimal if table.separator else None  # only there are numbers still text
    writing.write_table(predicted, output, decimal=decimal, as_text=["prediction", *codes, *reasons])
    for warning in sentences(findings, cells=True):
        terminal.warn(warning)
    terminal.say(f"Wrote {count(len(predicted), 'row')} to {output}, predicted by {stored.uri}")


def evaluate(config: Mapping[str, Any], terminal: Terminal) -> None:
    """Scores a labelled file, and logs the scores against the model."""
    source = required_path(config, "input")
    asked = Settings.of({key: config[key] for key in ("split", "evaluate", "report", "tracking", "fail_on")})
    with BackgroundStore(asked.tracking) as store:
        terminal.status.begin("Loading the model")
        from deltasweep.checks import as_json, bullets, table_summary
        from deltasweep.data.writing import to_csv
        from deltasweep.report.extra import report_or_notice
        from deltasweep.study.new_table import evaluate_on
        from deltasweep.tracking.tracked import log_use

        stored = _model_for(config, terminal, store, labelled=True)
        terminal.status.begin("Scoring")
        evaluation = evaluate_on(source, config["data"], stored.model, stored.training_rows, asked)
        dataset = evaluation.shown.dataset
        terminal.say(*dataset.describe(), *bullets(dataset.findings), "", evaluation.verdict)

        terminal.status.begin("Storing the run and the report")
        summary, sentences = table_summary(dataset), evaluation.sentences.all()
        files = report_or_notice(evaluation, terminal.warn, vector=asked.report.vector)
        files |= {"data.json": json.dumps(summary, indent=2).encode(), PREDICTIONS: to_csv(evaluation.predictions)}
        record = _record("evaluation", config, terminal, evaluation.metrics, files)
        begun = log_use(store, record, stored.uri, summary, sentences, evaluation.findings)

    terminal.conclude(evaluation.passed)
    document = {
        "passed": evaluation.passed,
        "metrics": evaluation.metrics,
        "verdict": sentences,
        "findings": as_json(evaluation.findings),
        "data": summary,
        "tables": {"subgroups": as_records(evaluation.shown.subgroups)} if asked.evaluate.by else {},
    }
    terminal.give(_show_run(terminal, store.location, begun, stored.uri, files) | document)


def drift(config: Mapping[str, Any], terminal: Terminal) -> None:
    """Compares a file with the model's training rows, and logs what it finds against the model."""
    source = required_path(config, "input")
    asked = Settings.of({key: config[key] for key in ("tracking", "fail_on")})
    with BackgroundStore(asked.tracking) as store:
        terminal.status.begin("Loading the model")
        from deltasweep.data.writing import to_csv
        from deltasweep.drift.summary import drift_in
        from deltasweep.report.extra import report_or_notice
        from deltasweep.study.answer import model_named
        from deltasweep.tracking.tracked import log_use

        stored = _model_for(config, terminal, store)
        terminal.status.begin("Comparing the table with the training rows")
        named = model_named(redact(stored.uri), stored.model, stored.facts.tags)
        found = drift_in(source, config["data"], stored.model, stored.training_rows, named, asked)
        terminal.say(f"{found.table['file']}: {found.subtitle}", "", found.verdict)

        terminal.status.begin("Storing the run and the report")
        files = report_or_notice(found, terminal.warn) | {"tables/predictions.csv": to_csv(found.tables["predictions"])}
        record = _record("drift", config, terminal, found.metrics, files)
        begun = log_use(store, record, stored.uri, found.table, found.sentences, found.findings)

    links = _show_run(terminal, store.location, begun, stored.uri, files)
    terminal.conclude(found.passed)
    terminal.give(links | {"passed": found.passed, "drifted": found.drifted} | _document(found))


def compare(config: Mapping[str, Any], terminal: Terminal) -> None:
    """Pairs two models on rows that neither was trained on, and lists what differs between them."""
    if not all(isinstance(config[key], str | int) for key in "ab") or config["model"] is not None:
        raise UserError("Name two runs or models with a= and b=. List the runs with: deltasweep runs")
    source = None if config["input"] is None else required_path(config, "input")
    group = SplitSettings.of(config["split"]).group
    terminal.status.begin("Loading the models")
    runs = find_runs([str(config[key]) for key in "ab"], TrackingSettings.of(config["tracking"]))
    from deltasweep.checks import bullets
    from deltasweep.compare import comparison
    from deltasweep.report.extra import report_or_notice
    from deltasweep.tracking.compared import stored_for_comparison

    terminal.status.begin("Scoring")
    a, b = map(stored_for_comparison, ("model a", "model b"), runs)
    found = comparison.compare(a, b, source, config["data"], group)
    terminal.say(*bullets(found.about_the_table), found.verdict)
    links = terminal.save_report(report_or_notice(found, terminal.warn), new_output_folder())
    terminal.show_links(links)
    about = {"a": a.source, "b": b.source, "winner": found.winner, "report": links.get("Report")}
    terminal.give(about | _document(found))


def _document(answer: "Answer") -> dict[str, Any]:
    from deltasweep.checks import as_json

    return {
        "metrics": answer.metrics,
        "verdict": answer.on_screen(),
        "findings": as_json(answer.findings),
        "tables": {name: as_records(table) for name, table in answer.tables.items()},
    }


def required_path(config: Mapping[str, Any], key: str) -> Path:
    if config[key] is None or isinstance(config[key], list | dict):
        raise UserError(f"Name one file with {key}=FILE.")
    return Path(str(config[key])).expanduser()


def model_name(config: Mapping[str, Any]) -> str | None:
    return None if config["model"] is None else str(config["model"])


def _model_for(
    config: Mapping[str, Any],
    terminal: Terminal,
    store: BackgroundStore | None,
    *,
    labelled: bool = False,
    grid: "Grid | None" = None,
) -> StoredModel:
    name = model_name(config)
    if store and name is None:
        latest = store.send(Reader.latest_models)
        from deltasweep.tracking.choosing import choose_model  # pandas loads here while MLflow loads there

        name = choose_model(
            latest.result(), required_path(config, "input"), config["data"], terminal.tell, labelled, grid
        )
    return find_model(name, TrackingSettings.of(config["tracking"]), store)


def _record(
    kind: str, config: Mapping[str, Any], terminal: Terminal, metrics: dict[str, float], files: dict[str, bytes]
) -> Record:
    params = {f"data.{key}": str(value) for key, value in config["data"].items() if value is not None}
    params["input"] = str(config["input"])
    return Record(tags={KIND: kind}, params=params, metrics=metrics, files=files, started=terminal.started)


def _show_run(
    terminal: Terminal, location: Location, begun: Begun, model_uri: str, report: dict[str, bytes]
) -> dict[str, Any]:
    """Saves the report and prints the links. Returns them as --json gives them."""
    links = terminal.save_report(report, new_output_folder())
    links |= {"Model": model_uri, "Run": location.link(page_of_run(begun.experiment_id, begun.run_id))}
    terminal.show_links(links)
    return {"run_id": begun.run_id, "model_uri": model_uri, "report": links.get("Report"), "link": links["Run"]}
