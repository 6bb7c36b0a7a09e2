"""`deltasweep predict`: the input's rows, with the model's predictions beside them."""

from collections.abc import Mapping
from typing import Any

from deltasweep.cli.keys import model_name, required_path
from deltasweep.cli.terminal import Terminal
from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.finding import find_model
from deltasweep.wording import count


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    source, output = required_path(config, "input"), required_path(config, "output")
    if output.exists() and source.exists() and output.samefile(source):
        raise UserError("output= names the input file. Choose another, so that the input stays as it is.")
    status = terminal.status
    status.begin("Loading the model")
    stored = find_model(model_name(config), TrackingSettings.of(config["tracking"]))
    from deltasweep.data import new_rows, writing

    writing.check_output(output)
    status.begin("Reading the table")
    settings = new_rows.settings_for(stored.model, config["data"])
    table = new_rows.read_new_table(source, stored.model, settings)

    status.begin("Predicting", len(table.cells))
    predicted, warnings = new_rows.predict_table(stored.model, table, settings, lambda done, _: status.reach(done))

    status.begin("Writing")
    schema = stored.model.schema
    places = schema.places(table.cells)
    codes = [
        predicted.columns[n] for n, column in zip(places, schema.columns, strict=True) if column.kind == "category"
    ]
    decimal = settings.decimal if table.separator else None  # only a text file's numbers are still text
    writing.write_table(predicted, output, decimal=decimal, as_text=["prediction", *codes])
    for warning in warnings:
        terminal.warn(warning)
    terminal.say(f"Wrote {count(len(predicted), 'row')} to {output}, predicted by {stored.uri}")
