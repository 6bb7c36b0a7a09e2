"""Trains each trial alone, through one of Hydra's launchers. Ranking and logging stay with the command.

A launcher returns a whole batch or nothing. So trials and outcomes pass through files in a tray, and a job that
dies, or a Ctrl-C, loses no other's.
"""

import pickle
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event, Thread

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from deltasweep.candidates.outcome import Outcome
from deltasweep.candidates.trial import Trial
from deltasweep.errors import UserError, cause_of, redact
from deltasweep.executors.base import Executor, Finished, Show, Work
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.hydra_patches import patch_hydra
from deltasweep.settings import ClusterSettings, TrackingSettings, limits
from deltasweep.settings.jobs import Job
from deltasweep.support.process import configure_process
from deltasweep.training import loop
from deltasweep.training.fit import Curves

Numbered = dict[int, Trial]  # by Hydra's job number

patch_hydra()  # a job's process imports this module before Hydra writes that job's files


class LauncherExecutor(Executor):
    def __init__(self, context: HydraContext, master: DictConfig) -> None:
        self._context, self._master = context, deepcopy(master)
        _hide_passwords(self._master)
        self._numbers = count()
        self._batch_size = master.hydra.sweeper.max_batch_size or limits.JOBS
        if master.hydra.runtime.choices["hydra/launcher"] == "basic":
            self._batch_size = 1  # it works in order anyway, and this way each job is logged as it ends

    def train(self, work: Work) -> Finished:
        trials, deadline = work.trials, work.deadline
        for start in range(0, len(trials), self._batch_size):
            if start and time.time() > deadline:
                return
            batch = {next(self._numbers): trial for trial in trials[start : start + self._batch_size]}
            with tempfile.TemporaryDirectory(
                ".tray", dir=self._master.hydra.sweep.dir, ignore_cleanup_errors=True
            ) as folder:
                tray = Path(folder).absolute()
                (tray / "trials").write_bytes(pickle.dumps({n: _to_send(trial) for n, trial in batch.items()}))
                with _showing_curves(dict(batch), tray, work.show):
                    for block in self._train_batch(batch, tray, deadline):
                        work.progress(len(block))
                        yield block

    def _train_batch(self, batch: Numbered, tray: Path, deadline: float) -> Finished:
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=self._context, task_function=partial(_train_alone, tray, deadline), config=self._master
        )

        def launch(numbers: list[int]) -> None:
            overrides = [list(map(redact, batch[number].job.overrides)) for number in numbers]
            for returned in launcher.launch(overrides, initial_job_idx=numbers[0]):
                _ = returned.return_value  # raises the job's error

        try:
            if len(batch) > 1:
                with suppress(Exception):
                    launch(list(batch))
                yield _collect(batch, tray)
            # A job that died may have taken others with it. Alone, each shows whether it was the cause.
            for number in list(batch):
                try:
                    if not (tray / str(number)).exists():
                        launch([number])
                except Exception as error:
                    if not (tray / str(number)).exists():
                        _put(Outcome(failure=cause_of(error)), tray / str(number))
                yield _collect(batch, tray)
        except KeyboardInterrupt:
            yield _collect(batch, tray)
            raise


def _hide_passwords(config: DictConfig) -> None:
    """Some launchers put the configs that they send and get back on disk."""
    config.merge_with(OmegaConf.create(redact(OmegaConf.to_yaml(config))))


def _to_send(trial: Trial) -> Trial:
    """Without what may hold a password, since the tray is on disk too."""
    return replace(trial, job=Job(replace(trial.job.settings, tracking=TrackingSettings(), cluster=ClusterSettings())))


@contextmanager
def _showing_curves(batch: Numbered, tray: Path, show: Show) -> Iterator[None]:
    """The launcher keeps this thread waiting, so another looks for the curves that the jobs leave in the tray."""
    done = Event()

    def look() -> None:
        with suppress(Exception):  # a store that has failed says so again when a trial comes back
            while not done.wait(loop.CURVE_SECONDS):
                show({batch[int(file.stem)]: pickle.loads(file.read_bytes()) for file in tray.glob("*.curves")})

    Thread(target=look, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _collect(batch: Numbered, tray: Path) -> list[Trial]:
    """Takes the trials that have finished out of the batch."""
    finished = [number for number in batch if (tray / str(number)).exists()]
    return [batch.pop(number).ending_in(pickle.loads((tray / str(number)).read_bytes())) for number in finished]


def _train_alone(tray: Path, deadline: float, cfg: DictConfig) -> float | None:
    """Hydra and its callbacks get the job's `evaluate.metric`, or its failure."""
    configure_process()
    _hide_passwords(cfg)
    number = HydraConfig.get().job.num
    trial = pickle.loads((tray / "trials").read_bytes())[number]

    def show(curves: dict[Trial, Curves]) -> None:
        _put(curves[trial], tray / f"{number}.curves")

    ((trained,),) = ThreadExecutor().train(Work([trial], deadline=deadline, show=show))
    _put(trained.outcome, tray / str(number))
    if trained.outcome.failure:
        raise UserError(trained.outcome.failure)
    return trained.outcome.metrics.get(trained.ranked_by)


def _put(value: object, path: Path) -> None:
    """The file gets its name once it is whole."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        pickle.dump(value, file)
    Path(file.name).replace(path)
