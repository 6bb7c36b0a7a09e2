"""A dataset with its test set, its folds and their encodings. Only jobs on the same one are ranked together."""

from dataclasses import dataclass, field

from deltasweep.data.dataset import Dataset
from deltasweep.data.encoding import fit_encoder
from deltasweep.data.splits import Split
from deltasweep.portable.encoder import Encoder
from deltasweep.settings import EncodeSettings, Settings
from deltasweep.settings.size import Size, size_of


@dataclass(frozen=True, eq=False)
class SplitDataset:
    dataset: Dataset
    split: Split
    _encoders: dict[EncodeSettings, list[Encoder]] = field(default_factory=dict)

    @property
    def notices(self) -> list[str]:
        return self.dataset.notices + ([self.split.notice] if self.split.notice else [])

    def encoders(self, settings: EncodeSettings) -> list[Encoder]:
        """One for each fold, fitted on that fold's training rows alone."""
        if settings not in self._encoders:
            features = self.dataset.features.iloc[self.split.train]
            self._encoders[settings] = [fit_encoder(features[~rows], settings) for rows in self.split.held_out]
        return self._encoders[settings]

    def size(self, settings: Settings) -> Size:
        inputs = max(encoder.width for encoder in self.encoders(settings.encode))
        return size_of(settings, (*self.split.held_out.shape, inputs), len(self.dataset.target.classes))
