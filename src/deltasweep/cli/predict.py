"""`deltasweep predict`: the input's rows, with the model's predictions beside them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from deltasweep.cli.keys import model_name, required_path
from deltasweep.cli.terminal import Terminal
from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.support.wording import count
from deltasweep.tracking.finding import find_model

if TYPE_CHECKING:
    import pandas as pd


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    source, output = required_path(config, "input"), required_path(config, "output")
    if output.exists() and source.exists() and output.samefile(source):
        raise UserError("output= names the input file. Choose another, so that the input stays as it is.")
    status = terminal.status
    status.begin("Loading the model")
    stored = find_model(model_name(config), TrackingSettings.of(config["tracking"]))
    from deltasweep.data import new_rows, writing
    from deltasweep.evaluation.contributions import check_top, explanations

    top = config["explain"]
    if top is not None:
        check_top(top)
    writing.check_output(output)
    status.begin("Reading the table")
    settings = new_rows.settings_for(stored.model, config["data"])
    table = new_rows.read_new_table(source, stored.model, settings)

    status.begin("Predicting", len(table.cells))

    def progress(done: int, _: int) -> None:
        status.reach(done)

    def explain(features: "pd.DataFrame") -> "pd.DataFrame":
        status.begin("Explaining", len(features))
        return explanations(stored.model, features, top, progress)

    predicted, warnings = new_rows.predict_table(stored.model, table, settings, progress, explain if top else None)

    status.begin("Writing")
    schema = stored.model.schema
    places = schema.places(table.cells)
    codes = [
        predicted.columns[n] for n, column in zip(places, schema.columns, strict=True) if column.kind == "category"
    ]
    reasons = [name for name in predicted.columns[len(table.cells.columns) :] if name.startswith("reason_")]
    decimal = settings.decimal if table.separator else None  # only a text file's numbers are still text
    writing.write_table(predicted, output, decimal=decimal, as_text=["prediction", *codes, *reasons])
    for warning in warnings:
        terminal.warn(warning)
    terminal.say(f"Wrote {count(len(predicted), 'row')} to {output}, predicted by {stored.uri}")
