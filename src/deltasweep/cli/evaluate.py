"""`deltasweep evaluate`: scores a labelled file, and logs the scores against the model."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from deltasweep.cli.inputs import Inputs
from deltasweep.cli.terminal import Terminal
from deltasweep.data.columns import markers_for
from deltasweep.data.dataset import labelled_rows
from deltasweep.data.labels import find_classes
from deltasweep.errors import UserError, redact
from deltasweep.evaluation.scored import Scored
from deltasweep.portable.model import Target
from deltasweep.report.prediction_figures import prediction_figures
from deltasweep.settings import SplitSettings
from deltasweep.study import tables
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Writer
from deltasweep.tracking.records import KIND, Record
from deltasweep.wording import as_text, listing


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    inputs = Inputs(config)
    group = SplitSettings.of(config["split"]).group
    dataset = labelled_rows(inputs.table, inputs.schema, _target(inputs), inputs.settings, group)
    scored = Scored("new rows", dataset.labels, inputs.model.probabilities(dataset.features), inputs.model)
    record = Record(
        params={"input": str(config["input"]), "model": redact(inputs.model_uri)},
        metrics=scored.test_metrics(dataset.groups),
        files={f"figures/{name}.png": content for name, content in prediction_figures(scored).items()},
    )
    record.params |= {f"data.{key}": str(value) for key, value in config["data"].items() if value is not None}
    record.files["data.json"] = json.dumps(dataset.summary(), indent=2).encode()
    swapped = [key for key, n in dataset.target.class_of.items() if n > inputs.model.target.class_of.get(key, n)]
    if swapped:
        dataset.notices.append(
            f"By data.positive, this file's {listing(swapped)} is scored as the model's positive class, "
            f"{inputs.model.target.classes[1]}. In training it was negative."
        )
    link = _log(inputs, record, dataset.summary())
    print(
        *dataset.describe(),
        *(f"- {notice}" for notice in dataset.notices),
        *inputs.warnings(dataset.features),
        sep="\n",
    )
    print("", as_text(tables.score_table(record.metrics)), "", scored.sentence(record.metrics), sep="\n")
    print(f"\nModel:   {inputs.model_uri}\nRun:     {link}")


def _target(inputs: Inputs) -> Target:
    """The model's classes, under this file's column name, markers and positive labels."""
    table, settings, target = inputs.table, inputs.settings, inputs.model.target
    name = table.find(settings.target, "data.target")
    target = replace(target, column=name, markers=[*target.markers, *markers_for(name, table, settings)])
    if not settings.positive:
        return target
    if len(target.classes) != 2:
        raise UserError(f"data.positive needs a model of two classes, and this one has {len(target.classes)}.")
    return replace(target, class_of=find_classes(table, settings, inputs.schema.notation).class_of)


def _log(inputs: Inputs, record: Record, summary: dict[str, Any]) -> str:
    record.name = f"evaluation of {summary['file']}"
    record.tags = {KIND: "evaluation", "data_hash": summary["hash"], "model_uri": redact(inputs.model_uri)}
    with BackgroundStore(inputs.tracking) as store:
        begun = store.send(Writer.log_evaluation, record, inputs.model_uri, summary).result()
    return store.location.link(begun.experiment_id, begun.run_id)
