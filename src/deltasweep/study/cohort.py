"""A cohort is a table with its split. Only jobs of one cohort are ranked against each other."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from deltasweep.data.dataset import Dataset, load, read_training_table
from deltasweep.data.encoding import fit_encoder
from deltasweep.data.reading.table import Table
from deltasweep.data.splits import Split, split
from deltasweep.data.weights import class_weights
from deltasweep.errors import UserError
from deltasweep.portable.encoder import Encoder
from deltasweep.settings import DataSettings, EncodeSettings, Settings, SplitSettings
from deltasweep.settings.size import Size, size_of
from deltasweep.study.job import Job


@dataclass(frozen=True, eq=False)
class Cohort:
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


class Cohorts:
    """Loads and splits what the jobs need, reading each file once, and checks every job against its table."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._cohorts: dict[tuple[DataSettings, SplitSettings], Cohort] = {}
        tables: dict[DataSettings, Table] = {}
        datasets: dict[tuple[DataSettings, str | None], Dataset] = {}
        for job in jobs:
            data, how = key = _key(job.settings)
            if key not in self._cohorts:
                reading = replace(data, positive=(), drop=(), keep=(), categorical=(), missing=())
                if reading not in tables:
                    tables[reading] = read_training_table(reading)
                if (data, how.group) not in datasets:
                    datasets[data, how.group] = load(tables[reading], data, how.group)
                dataset = datasets[data, how.group]
                parts = split(dataset.labels, dataset.groups, dataset.target.classes, how, job.settings.split_seed)
                self._cohorts[key] = Cohort(dataset, parts)
            _check(job.settings, self._cohorts[key])

    def __getitem__(self, job: Job) -> Cohort:
        return self._cohorts[_key(job.settings)]

    def all(self) -> list[Cohort]:
        return list(self._cohorts.values())


def _key(settings: Settings) -> tuple[DataSettings, SplitSettings]:
    return settings.data, replace(settings.split, seed=settings.split_seed)


def _check(settings: Settings, cohort: Cohort) -> None:
    classes = cohort.dataset.target.classes
    if len(classes) > 2 and settings.evaluate.threshold != 0.5:
        raise UserError(f"evaluate.threshold needs two classes, and there are {len(classes)}. See data.positive.")
    if settings.train.class_weight:
        class_weights(settings.train.class_weight, classes)
    cohort.size(settings)
