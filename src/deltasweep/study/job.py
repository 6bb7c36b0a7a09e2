"""A job is one configuration to train; its outcome is what came of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from deltasweep.settings import Settings

if TYPE_CHECKING:
    from deltasweep.portable.model import Model


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    config: Mapping[str, Any] = field(default_factory=dict)  # as Hydra resolved it
    swept: Mapping[str, Any] = field(default_factory=dict)  # the values that set it apart within its sweep

    @classmethod
    def of(cls, config: Mapping[str, Any], swept: Mapping[str, Any] | None = None) -> "Job":
        """Validate a config. A plain top-level value of the user's own (`+note=...`) is only recorded."""
        known = {item.name for item in fields(Settings)}
        ours = {key: value for key, value in config.items() if key in known or isinstance(value, Mapping)}
        return cls(Settings.of(ours), config, swept or {})

    @property
    def extras(self) -> dict[str, Any]:
        return {key: value for key, value in self.config.items() if not hasattr(self.settings, key)}

    @property
    def name(self) -> str:
        """`lr=0.1 l2_lambda=3`"""
        short = [key.rpartition(".")[2] for key in self.swept]
        keys = short if len(set(short)) == len(short) else list(self.swept)
        return " ".join(f"{key}={shown(value)}" for key, value in zip(keys, self.swept.values(), strict=True))

    def recipe(self) -> dict[str, Any]:
        """The settings that decide the result, as against where it is computed and stored."""
        elsewhere = ("tracking.", "cluster.", "search.", "device", "threads", "memory_mb")
        return {key: value for key, value in self.settings.flat().items() if not key.startswith(elsewhere)}


@dataclass
class Outcome:
    failure: str | None = None  # the cause, if there is no model
    diverged: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    fold_scores: dict[str, list[float]] = field(default_factory=dict)  # NaN where a fold cannot give one
    train_cost: list[float] = field(default_factory=list)
    val_cost: list[float] = field(default_factory=list)
    out_of_fold: list[list[float]] | None = None  # probabilities, kept only where no test set can be drawn on
    model: "Model | None" = None


Results = Iterator[list[tuple[Job, Outcome]]]  # one list for each block, as it finishes
