"""The calls that the store's process takes. store/ implements them, and `BackgroundStore.send` carries them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location
from deltasweep.tracking.records import (
    Begun,
    DataSummary,
    Outline,
    Record,
    RunSummary,
    StoredChild,
    StoredConfigs,
    StoredModel,
)


class Request(NamedTuple):
    location: Location
    settings: TrackingSettings
    method: Callable[..., Any]  # of Writer or Reader
    arguments: tuple[object, ...]
    named: dict[str, object]


class Writer(ABC):
    """One command's runs: the top one and, for a sweep, its children, which are known by their keys."""

    @abstractmethod
    def begin(self, record: Record, datasets: Sequence[DataSummary], outline: Outline) -> Begun:
        """Start the top run, or reopen the sweep to resume."""

    @abstractmethod
    def add_children(self, records: Sequence[Record]) -> None: ...

    @abstractmethod
    def children(self) -> dict[str, str]:
        """Run ids by key."""

    @abstractmethod
    def read_child(self, key: str) -> StoredChild: ...

    @abstractmethod
    def amend_child(self, key: str, record: Record) -> None: ...

    @abstractmethod
    def amend_top(self, record: Record) -> None: ...

    @abstractmethod
    def deliver(self, record: Record) -> str:
        """Add the record to the top run, and list and register its model. Returns the model's URI."""

    @abstractmethod
    def link_to_children(self, metric: str, ascending: bool, swept: Sequence[str]) -> str:
        """Save a table of the children, the best first, that shows the metric, the swept keys and the winner."""

    @abstractmethod
    def end(self, status: str) -> None: ...

    @abstractmethod
    def log_evaluation(self, record: Record, model_uri: str, dataset: DataSummary) -> Begun:
        """A whole run, which points to the model."""

    @abstractmethod
    def close(self, status: str, cause: str) -> None:
        """End the runs that are still open."""


class Reader(ABC):
    """It creates no store."""

    @abstractmethod
    def model(self, uri: str | None) -> StoredModel:
        """With no URI, that of the latest run or sweep."""

    @abstractmethod
    def model_files(self, uri: str) -> dict[str, bytes]:
        """All that is stored of the model, by its path in the model's folder."""

    @abstractmethod
    def runs(self, most: int) -> list[RunSummary]:
        """Runs and sweeps, the newest first."""

    @abstractmethod
    def configs(self, run_id: str) -> StoredConfigs: ...
