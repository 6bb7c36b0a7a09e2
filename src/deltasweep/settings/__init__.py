"""Frozen, validated settings. conf/train.yaml explains each key."""

from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings.data import DataSettings
from deltasweep.settings.network import EncodeSettings, ModelSettings, TrainSettings
from deltasweep.settings.own import Own
from deltasweep.settings.rules import flag, one_of, optional, whole
from deltasweep.settings.section import SEED, Section, setting
from deltasweep.settings.split import SplitSettings
from deltasweep.settings.study import (
    ClusterSettings,
    EvaluateSettings,
    ReportSettings,
    SearchSettings,
    TrackingSettings,
)

__all__ = [
    "ClusterSettings",
    "DataSettings",
    "EncodeSettings",
    "EvaluateSettings",
    "ModelSettings",
    "ReportSettings",
    "SearchSettings",
    "Settings",
    "SplitSettings",
    "TrackingSettings",
    "TrainSettings",
]


@dataclass(frozen=True)
class Settings(Section):
    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    encode: EncodeSettings = EncodeSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    report: ReportSettings = ReportSettings()
    search: SearchSettings = SearchSettings()
    tracking: TrackingSettings = TrackingSettings()
    cluster: ClusterSettings = ClusterSettings()
    auto_size: bool = setting(False, flag)
    seed: int = setting(0, SEED)
    device: str = setting("auto", one_of("auto", "cpu", "cuda", *(f"cuda:{n}" for n in range(8))))
    threads: int | None = setting(None, optional(whole(1, 1024)))
    memory_mb: int = setting(512, whole(1, 10**7))
    overwrite: bool = setting(False, flag)

    def __post_init__(self) -> None:
        super().__post_init__()
        for reason, is_set in self.needs_folds.items():
            if is_set and not self.split.folds:
                raise UserError(f"{reason}. Set split.folds to 2 or more.")

    @property
    def needs_folds(self) -> dict[str, object]:
        """Each reason to need folds, and whether it holds."""
        return {
            "train.patience chooses the epoch from the folds": self.train.patience,
            "train.bag delivers the folds' networks": self.train.bag,
            "This evaluate.threshold is chosen from the folds": isinstance(self.evaluate.threshold, str),
            "evaluate.calibrate learns from the folds": self.evaluate.calibrate,
            "evaluate.blend chooses its weights on the folds": self.evaluate.blend,
            "search.prune compares configurations on the folds": self.search.prune,
        }

    @property
    def own_functions(self) -> dict[str, Own]:
        """By their keys."""
        return {key: value for key, value in self.flat().items() if isinstance(value, Own)}

    @property
    def split_seed(self) -> int:
        return self.seed if self.split.seed is None else self.split.seed
