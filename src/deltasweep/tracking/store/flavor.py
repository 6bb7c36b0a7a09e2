"""The files that make a model's weights and JSON loadable as an MLflow pyfunc, without deltasweep."""

import json
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import mlflow.pyfunc
import yaml
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema

from deltasweep.tracking.calls import Record
from deltasweep.version import PACKAGE, source_digest

_REQUIREMENTS = ("mlflow", "numpy", "pandas", "safetensors")
WHY_NO_INPUTS = (
    "The model checks those columns itself. Its schema lists no inputs, because MLflow would then refuse missing "
    "values, whole numbers or CSV."
)
_FOLDER = "model/"
_EXAMPLE, _SERVING_EXAMPLE = "input_example.json", "serving_input_example.json"


def files_of_run(record: Record, run_id: str, model_id: str | None = None) -> dict[str, bytes]:
    if f"{_FOLDER}model.json" not in record.files:
        return record.files
    return record.files | {_FOLDER + name: file for name, file in files_of_model(record, run_id, model_id).items()}


def files_of_model(record: Record, run_id: str, model_id: str | None) -> dict[str, bytes]:
    own = {name.removeprefix(_FOLDER): file for name, file in record.files.items() if name.startswith(_FOLDER)}
    description = _description(tuple(record.output_types.items()), bool(record.input_example))
    description += f"run_id: '{run_id}'\n"
    if model_id:
        description += f"model_id: '{model_id}'\n"
    return own | {"MLmodel": description.encode()} | _example_files(record.input_example) | _environment() | _code()


@cache
def _description(output_types: tuple[tuple[str, str], ...], has_example: bool) -> str:
    """The MLmodel file without its ids, which is the same for all the children of a sweep.

    The signature has no inputs, because each of MLflow's column types refuses something that users send: `double`
    whole numbers, `long` missing values, `string` an empty column, and `any` a CSV body.
    """
    model = Model(model_uuid=None)
    if output_types:
        model.signature = ModelSignature(outputs=Schema([ColSpec(kind, name) for name, kind in output_types]))
    if has_example:
        model.saved_input_example_info = {
            "type": "dataframe",
            "pandas_orient": "split",
            "artifact_path": _EXAMPLE,
            "serving_input_path": _SERVING_EXAMPLE,
        }
    loader = f"{_package()}.pyfunc"
    mlflow.pyfunc.add_to_model(model, loader, code="code", conda_env="conda.yaml", python_env="python_env.yaml")
    fields = {key: value for key, value in model.to_dict().items() if key not in ("run_id", "model_id")}
    return yaml.safe_dump(fields)


def _example_files(rows: list[dict[str, Any]]) -> dict[str, bytes]:
    if not rows:
        return {}
    columns = list(rows[0])
    table = {"columns": columns, "data": [[row.get(column) for column in columns] for row in rows]}
    return {_EXAMPLE: json.dumps(table).encode(), _SERVING_EXAMPLE: json.dumps({"dataframe_split": table}).encode()}


@cache
def _environment() -> dict[str, bytes]:
    python = platform.python_version()
    pins = [f"{name}=={version(name)}" for name in _REQUIREMENTS]
    virtualenv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": pins}],
    }
    return {
        "python_env.yaml": yaml.safe_dump(virtualenv).encode(),
        "conda.yaml": yaml.safe_dump(conda).encode(),
        "requirements.txt": "".join(f"{pin}\n" for pin in pins).encode(),
    }


@cache
def _code() -> dict[str, bytes]:
    folder = PACKAGE / "portable"
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*.py")]
    return {f"code/{_package()}/{name}": (folder / name).read_bytes() for name in names}


@cache
def _package() -> str:
    """Python imports a name only once, so models of different releases must not share one."""
    return f"deltasweep_model_{source_digest(PACKAGE / 'portable')}"
