"""The files that make a model's weights and JSON loadable as an MLflow pyfunc, without deltasweep."""

import platform
from functools import cache
from importlib.metadata import version

import mlflow.pyfunc
import yaml
from mlflow.models import Model

from deltasweep.version import PACKAGE, source_digest

_REQUIREMENTS = ("mlflow", "numpy", "pandas", "safetensors")


@cache
def pyfunc_files() -> dict[str, bytes]:
    """The same for every model.

    There is no signature, because each of MLflow's column types refuses something that users send: `double`
    whole numbers, `long` gaps, `string` an empty column. The model checks its own input.
    """
    # Python imports a name only once, so models of different releases must not share one.
    package = f"deltasweep_model_{source_digest(PACKAGE / 'portable')}"
    model = Model(model_uuid=None)
    mlflow.pyfunc.add_to_model(model, f"{package}.model", code="code", python_env="python_env.yaml")
    environment = {
        "python": platform.python_version(),
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    return {
        "MLmodel": model.to_yaml().encode(),
        "python_env.yaml": yaml.safe_dump(environment).encode(),
        "requirements.txt": "".join(f"{name}=={version(name)}\n" for name in _REQUIREMENTS).encode(),
        **{f"code/{package}/{path.name}": path.read_bytes() for path in (PACKAGE / "portable").glob("*.py")},
    }
