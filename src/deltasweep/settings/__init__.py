"""Frozen, validated settings. conf/train.yaml explains each key."""

from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings.data import DataSettings
from deltasweep.settings.network import EncodeSettings, ModelSettings, TrainSettings
from deltasweep.settings.rules import one_of, optional, whole
from deltasweep.settings.section import SEED, Section, setting
from deltasweep.settings.split import SplitSettings
from deltasweep.settings.study import METRICS, ClusterSettings, EvaluateSettings, SearchSettings, TrackingSettings

__all__ = [
    "METRICS",
    "ClusterSettings",
    "DataSettings",
    "EncodeSettings",
    "EvaluateSettings",
    "ModelSettings",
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
    search: SearchSettings = SearchSettings()
    tracking: TrackingSettings = TrackingSettings()
    cluster: ClusterSettings = ClusterSettings()
    seed: int = setting(0, SEED)
    device: str = setting("auto", one_of("auto", "cpu", "cuda", *(f"cuda:{n}" for n in range(8))))
    threads: int | None = setting(None, optional(whole(1, 1024)))
    memory_mb: int = setting(512, whole(1, 10**7))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.split.folds and self.train.patience:
            raise UserError("train.patience chooses the epoch from the folds. Set split.folds to 2 or more.")
        if not self.split.folds and isinstance(self.evaluate.threshold, str):
            raise UserError("This evaluate.threshold is chosen from the folds. Set split.folds to 2 or more.")

    @property
    def split_seed(self) -> int:
        return self.seed if self.split.seed is None else self.split.seed
