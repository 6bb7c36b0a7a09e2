"""The split stage: each job's test set and folds. Every job is checked against them before any trains."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from deltasweep.data import leaks, splits
from deltasweep.data.dataset import Dataset
from deltasweep.errors import UserError
from deltasweep.jobs import Job, Jobs
from deltasweep.settings import DataSettings, Settings, SplitSettings
from deltasweep.split_dataset import SplitDataset
from deltasweep.study.listener import Listener, announce
from deltasweep.study.loading import Datasets, dataset_key
from deltasweep.trials import Trial


class Splits:
    """Jobs with equal data and split keys share one `SplitDataset`."""

    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets
        self._splits: dict[tuple[DataSettings, SplitSettings], SplitDataset] = {}
        self._trials: dict[Job, Trial] = {}

    def all(self) -> list[SplitDataset]:
        return list(self._splits.values())

    def trial_of(self, job: Job) -> Trial:
        if job not in self._trials:
            trial = self._trials[job] = Trial.of(job, self._split_for(job))
            trial.data.size(trial.settings)  # refuses what is too large
        return self._trials[job]

    def _split_for(self, job: Job) -> SplitDataset:
        settings = job.settings
        key = settings.data, replace(settings.split, seed=settings.split_seed)
        if key not in self._splits:
            dataset = self._datasets[dataset_key(settings)]
            self._splits[key] = SplitDataset(dataset, _split_of(dataset, settings))
        return self._splits[key]


def split(datasets: Datasets, jobs: Jobs, listeners: Sequence[Listener]) -> Splits:
    announce(listeners, "Splitting and checking")
    found = Splits(datasets)
    trials = [found.trial_of(job) for job in jobs.listed]
    _check_ranking(jobs, trials)
    for listener in listeners:
        listener.planned(found.all(), trials)
    return found


def _split_of(dataset: Dataset, settings: Settings) -> splits.Split:
    time = settings.split.time
    return splits.split(
        dataset.labels,
        dataset.groups,
        dataset.target.classes,
        settings.split,
        settings.split_seed,
        group_names=dataset.group_names,
        times=dataset.column(time, "split.time") if time else None,
        copies=leaks.group_repeats(leaks.as_codes(dataset.features))[0] if settings.split.group else None,
        notation=dataset.schema.notation,
    )


def _check_ranking(jobs: Jobs, trials: list[Trial]) -> None:
    rivals = Counter(trial.data for trial in trials)
    if len(rivals) > 1 and (jobs.search or jobs.tracking.register):
        need = "A search" if jobs.search else "tracking.register"
        raise UserError(f"{need} needs one winner, so every job must have the same data, split and split.seed.")
    for trial in trials:
        if rivals[trial.data] > 1 and not trial.data.split.folds and trial.ranked_by.startswith("cv_"):
            raise UserError(
                "A sweep's winner is chosen on the folds. Set split.folds to 2 or more, or rank on the "
                f"training rows with evaluate.metric=train_{trial.data.task.loss}."
            )
