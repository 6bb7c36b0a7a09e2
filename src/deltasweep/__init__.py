"""Hand-written backpropagation, whole sweeps as one tensor program, tracked in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deltasweep.api.inspecting import inspect as inspect
    from deltasweep.api.model import Notice as Notice
    from deltasweep.api.network_estimators import NetworkClassifier as NetworkClassifier
    from deltasweep.api.network_estimators import NetworkRegressor as NetworkRegressor
    from deltasweep.api.past_runs import runs as runs
    from deltasweep.api.result import Result as Result
    from deltasweep.api.table_estimators import TableClassifier as TableClassifier
    from deltasweep.api.table_estimators import TableRegressor as TableRegressor
    from deltasweep.api.training import train as train
    from deltasweep.api.using import compare as compare
    from deltasweep.api.using import drift as drift
    from deltasweep.api.using import evaluate as evaluate
    from deltasweep.api.using import load as load
    from deltasweep.errors import UserError as UserError
    from deltasweep.findings import Finding as Finding
    from deltasweep.metrics.own import Metric as Metric
    from deltasweep.network.activations import Activation as Activation
    from deltasweep.network.costs import Cost as Cost
    from deltasweep.network.module import Network as Network
    from deltasweep.training.optimizers import Optimizer as Optimizer

_HOMES = {
    "Activation": "network.activations",
    "Cost": "network.costs",
    "Finding": "findings",
    "Metric": "metrics.own",
    "Network": "network.module",
    "NetworkClassifier": "api.network_estimators",
    "NetworkRegressor": "api.network_estimators",
    "Notice": "api.model",
    "Optimizer": "training.optimizers",
    "Result": "api.result",
    "TableClassifier": "api.table_estimators",
    "TableRegressor": "api.table_estimators",
    "UserError": "errors",
    "compare": "api.using",
    "drift": "api.using",
    "evaluate": "api.using",
    "inspect": "api.inspecting",
    "load": "api.using",
    "runs": "api.past_runs",
    "train": "api.training",
}
__all__ = list(_HOMES)

# Python binds a package's name here when it is first imported, which would hide the function of that name.
for _name in ("compare", "drift"):
    import_module(f"{__name__}.{_name}")
    del globals()[_name]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
