"""`deltasweep export`: a model as an ONNX graph, a calculator page or its stored folder."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.cli.using import model_name, required_path
from deltasweep.data.outputs import check_replaceable, save
from deltasweep.errors import UserError, cause_of
from deltasweep.export.folder import check_folder, files_in, write_folder
from deltasweep.findings import warning
from deltasweep.settings import ReportSettings, TrackingSettings
from deltasweep.support.wording import listing, override
from deltasweep.tracking.background import BackgroundStore, Reader, find_model
from deltasweep.tracking.calls import StoredModel


def export(config: Mapping[str, Any], terminal: Terminal) -> None:
    output = required_path(config, "output")
    name, settings = model_name(config), TrackingSettings.of(config["tracking"])
    captions = ReportSettings.of(config["report"])
    terminal.status.begin("Exporting the model")
    try:
        if not output.suffix or output.is_dir() or str(config["output"]).endswith("/"):
            check_folder(output, config["overwrite"])
            uri = _export_folder(name, settings, output, terminal)
        else:
            check_replaceable(output, config["overwrite"])
            uri = _export_file(name, settings, captions, output, terminal)
    except OSError as error:
        raise UserError(f"Could not write {output} ({cause_of(error)}). Choose another output.") from None
    terminal.say(f"Exported {uri} to {output}")


def _export_folder(name: str | None, settings: TrackingSettings, output: Path, terminal: Terminal) -> str:
    if name is not None and ":/" not in name:
        stored = find_model(name, settings)
        files = files_in(Path(name).expanduser())
    else:
        with BackgroundStore(settings) as store:
            stored = find_model(name, settings, store)
            files = store.send(Reader.model_files, stored.uri).result()
    _refuse_people(stored)
    write_folder(_without_rare_values(files, stored), output)
    if "MLmodel" not in files:
        terminal.tell(warning("no_mlmodel_file"))
    return stored.uri


def _without_rare_values(files: dict[str, bytes], stored: StoredModel) -> dict[str, bytes]:
    """Formats 1 to 3 name their rare categories. Such a model is written anew, and predicts the same."""
    from deltasweep.data.columns import without_rare_values

    old, new = stored.model, without_rare_values(stored.model)
    columns = zip(old.schema.columns, new.schema.columns, strict=True)
    if old.encoders == new.encoders and all(was.spellings.keys() <= now.spellings.keys() for was, now in columns):
        return files
    if "MLmodel" not in files:
        return files | new.files()
    from deltasweep.tracking.contents import described
    from deltasweep.tracking.store.flavor import files_of_model

    return files_of_model(described(new, stored.training_rows), stored.run_id or "", None)


def _refuse_people(stored: StoredModel) -> None:
    from deltasweep.data.columns import people_in

    if people := people_in(stored.model):
        raise UserError(
            f"This model of an earlier release names people in {listing(map(repr, people))}, and so would its export. "
            f"Train it again: that leaves them out, unless you add {override('data.keep', people)}."
        )


def _export_file(
    name: str | None, settings: TrackingSettings, captions: ReportSettings, output: Path, terminal: Terminal
) -> str:
    suffix = output.suffix.lower()
    if suffix not in (".onnx", ".html"):
        raise UserError(
            f"Could not write {output}: a model is exported as .onnx, as .html or as a folder. "
            "To make a folder of that name, end it with a /."
        )
    if suffix == ".onnx" and not find_spec("onnx"):
        raise UserError("Writing .onnx needs the onnx package. In deltasweep's folder, run: pip install '.[onnx]'")
    stored = find_model(name, settings)
    _refuse_people(stored)
    content = _onnx(stored, terminal) if suffix == ".onnx" else _calculator(stored, captions, terminal)
    save([content], output)
    return stored.uri


def _onnx(stored: StoredModel, terminal: Terminal) -> bytes:
    from deltasweep.export.onnx_model import input_names, to_onnx

    for column, name in zip(stored.model.schema.inputs, input_names(stored.model), strict=True):
        if name != column.name:
            terminal.tell(warning("renamed_input", column.name, name=name))
    return to_onnx(stored.model)


def _calculator(stored: StoredModel, captions: ReportSettings, terminal: Terminal) -> bytes:
    from deltasweep.data.captions import recaptioned
    from deltasweep.export.calculator import to_calculator

    model = recaptioned(stored.model, captions)
    if not any(name.startswith("test_") for name in stored.metrics):
        terminal.tell(warning("no_test_scores"))
    return to_calculator(model, stored.metrics, stored.run_id, stored.date)
