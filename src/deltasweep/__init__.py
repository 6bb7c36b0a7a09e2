"""Hand-written backpropagation, whole sweeps as one tensor program, tracked in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deltasweep.estimator import NetworkClassifier
    from deltasweep.network.module import Network

__all__ = ["Network", "NetworkClassifier"]

_HOMES = {"Network": "deltasweep.network.module", "NetworkClassifier": "deltasweep.estimator"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
