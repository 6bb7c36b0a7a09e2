"""Hand-written backpropagation, whole sweeps as one tensor program, tracked in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deltasweep.api.comparing import compare
    from deltasweep.api.inspecting import inspect
    from deltasweep.api.model import Notice
    from deltasweep.api.network_estimators import NetworkClassifier, NetworkRegressor
    from deltasweep.api.result import Result
    from deltasweep.api.table_estimators import TableClassifier, TableRegressor
    from deltasweep.api.training import train
    from deltasweep.api.using import drift, evaluate, load
    from deltasweep.errors import UserError
    from deltasweep.metrics.own import Metric
    from deltasweep.network.activations import Activation
    from deltasweep.network.costs import Cost
    from deltasweep.network.module import Network

__all__ = [
    "Activation",
    "Cost",
    "Metric",
    "Network",
    "NetworkClassifier",
    "NetworkRegressor",
    "Notice",
    "Result",
    "TableClassifier",
    "TableRegressor",
    "UserError",
    "compare",
    "drift",
    "evaluate",
    "inspect",
    "load",
    "train",
]

_HOMES = {
    "Activation": "network.activations",
    "Cost": "network.costs",
    "Metric": "metrics.own",
    "Network": "network.module",
    "NetworkClassifier": "api.network_estimators",
    "NetworkRegressor": "api.network_estimators",
    "Notice": "api.model",
    "Result": "api.result",
    "TableClassifier": "api.table_estimators",
    "TableRegressor": "api.table_estimators",
    "UserError": "errors",
    "compare": "api.comparing",
    "drift": "api.using",
    "evaluate": "api.using",
    "inspect": "api.inspecting",
    "load": "api.using",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
