"""`deltasweep predict`: the input's rows, with the model's predictions beside them."""

import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd

from deltasweep.cli.inputs import Inputs, required_path
from deltasweep.cli.terminal import Terminal
from deltasweep.data.reading.numbers import read_features
from deltasweep.data.writing import write_table
from deltasweep.errors import UserError
from deltasweep.wording import count


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    source, output = required_path(config, "input"), required_path(config, "output")
    if output.exists() and source.exists() and output.samefile(source):
        raise UserError("output= names the input file. Choose another, so that the input stays as it is.")
    inputs = Inputs(config)
    features = read_features(inputs.table, inputs.schema, inputs.settings)
    predictions, cells = inputs.model.predict_features(features), inputs.table.cells
    warnings = inputs.warnings(features)
    for name in cells.columns.intersection(predictions.columns):
        kept = f"input_{name}"
        while kept in cells:
            kept = f"input_{kept}"
        cells = cells.rename(columns={name: kept})
        warnings.append(f"Warning: the input's column {name!r} is kept as {kept!r}.")
    write_table(pd.concat([cells, predictions], axis=1), output)
    for warning in warnings:
        print(warning, file=sys.stderr)
    print(f"Wrote {count(len(cells), 'row')} to {output}, predicted by {inputs.model_uri}")
