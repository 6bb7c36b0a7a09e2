"""The split stage: each job's test set and folds. Every job is checked against them before any trains."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from deltasweep.candidates.encoding import encode
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.start import Start
from deltasweep.candidates.trial import Trial
from deltasweep.data.captions import captions_of
from deltasweep.data.dataset import Dataset
from deltasweep.errors import UserError
from deltasweep.metrics.own import own_metric
from deltasweep.settings import DataSettings, Settings, SplitSettings
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.gate import Gate
from deltasweep.study.listener import Listener, announce
from deltasweep.study.loading import Datasets, table_settings
from deltasweep.study.start import check_trial
from deltasweep.tasks import task_of
from deltasweep.training.check import check_own_functions


class Splits:
    """Jobs with equal data and split keys share one `SplitDataset`."""

    def __init__(self, datasets: Datasets, start: Start | None = None) -> None:
        self._datasets, self._start = datasets, start
        self._splits: dict[tuple[DataSettings, SplitSettings], SplitDataset] = {}
        self._cohorts: dict[Hashable, int] = {}
        self._trials: dict[Job, Trial] = {}

    def all(self) -> list[SplitDataset]:
        return list(self._splits.values())

    def trial_of(self, job: Job) -> Trial:
        if job not in self._trials:
            dataset, decided = self._datasets[table_settings(job.settings)]
            settled = job.with_keys(decided)
            trial = self._trials[job] = Trial.of(settled, self._split_for(dataset, settled.settings))
            trial.data.size(trial.settings)  # refuses what is too large
            trial.data.subgroups(trial.settings)  # and a column that is not there
            captions_of(trial.data.dataset, trial.settings)
        return self._trials[job]

    def _split_for(self, dataset: Dataset, settings: Settings) -> SplitDataset:
        key = settings.data, replace(settings.split, seed=settings.split_seed)
        if key not in self._splits:
            keys, seed = settings.split, settings.split_seed
            split = self._start.split(dataset, keys, seed) if self._start else dataset.split(keys, seed)
            target = task_of(dataset.target).fitted_target(dataset.labels[split.train], settings)
            dataset = dataset if target is dataset.target else replace(dataset, target=target)
            data = SplitDataset(dataset, split, self._start)
            rows = [part.tobytes() for part in (dataset.rows, dataset.labels, dataset.weights) if part is not None]
            shared = replace(settings.data, derive=()), key[1], data.split_digest, *rows
            self._splits[key] = replace(data, cohort=self._cohorts.setdefault(shared, len(self._cohorts) + 1))
        return self._splits[key]


def split(datasets: Datasets, jobs: Jobs, listeners: Sequence[Listener], start: Start | None = None) -> Splits:
    announce(listeners, "Splitting and checking")
    found = Splits(datasets, start)
    trials = [found.trial_of(job) for job in jobs.listed]
    _check(jobs, trials)
    _check_own_functions(trials)
    for listener in listeners:
        listener.planned(found.all(), trials)
    return found


def _check(jobs: Jobs, trials: list[Trial]) -> None:
    trials_on = Counter(trial.data.cohort for trial in trials)
    needs_one_winner = {
        "A search": jobs.search,
        "tracking.register": jobs.tracking.register,
        "train.refit": any(trial.settings.train.refit == "all" for trial in trials),
    }
    for need, applies in needs_one_winner.items():
        if applies and len(trials_on) > 1:
            raise UserError(f"{need} needs one winner, so every job must have the same data, split and split.seed.")
    gate = Gate.of(trials[0].settings, "train")
    for trial in trials:
        gate.check_trial(trial)
        if trial.data.start:
            check_trial(trial.data.start, trial, is_ranked=trials_on[trial.data.cohort] > 1)
        if trial.settings.evaluate.learning_curve and not trial.data.split.folds:
            raise UserError("evaluate.learning_curve is scored on the folds. Set split.folds to 2 or more.")
        if trials_on[trial.data.cohort] > 1 and not trial.data.split.folds and trial.ranked_by.startswith("cv_"):
            raise UserError(
                "A sweep's winner is chosen on the folds. Set split.folds to 2 or more, or rank on the "
                f"training rows with evaluate.metric=train_{trial.data.task.loss}."
            )


def _check_own_functions(trials: list[Trial]) -> None:
    """Once for each table and each choice of them."""
    distinct = {(trial.data, *trial.settings.own_functions.values()): trial for trial in trials}
    for trial in distinct.values():
        data, settings = trial.data, trial.settings
        if metric := own_metric(settings.evaluate.metric):
            metric.check(has_weights=data.dataset.weights is not None)
        if settings.own_functions:
            arrays = encode(data, settings, data.folds_of(settings)[:1]).arrays
            check_own_functions(settings, arrays.last_layer, arrays.targets[0])
