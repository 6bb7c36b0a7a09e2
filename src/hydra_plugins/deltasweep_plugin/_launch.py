"""Another Hydra launcher trains each job alone. Ranking and logging stay with the command.

A launcher returns a whole batch or nothing. So each job leaves its outcome in a file, and one that dies,
or a Ctrl-C, loses no other's.
"""

import pickle
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from deltasweep.errors import cause_of
from deltasweep.process import configure_process
from deltasweep.settings import limits
from deltasweep.study.job import Job, Outcome, Results
from hydra_plugins.deltasweep_plugin._compose import Composed


def launcher(
    context: HydraContext, master: DictConfig, composed: dict[Job, Composed], batch_size: int | None
) -> Callable[[Sequence[Job]], Results]:
    # The basic launcher works in order anyway, and this way each of its jobs is logged as it ends.
    size = 1 if master.hydra.runtime.choices["hydra/launcher"] == "basic" else batch_size or limits.JOBS
    numbers = count()

    def launch_batch(batch: dict[int, Job], tray: Path) -> Results:
        task = partial(_train_alone, tray)
        stock = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=master)

        def launch(chosen: list[int]) -> None:
            for returned in stock.launch([composed[batch[n]].overrides for n in chosen], initial_job_idx=chosen[0]):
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
                    yield [(batch.pop(number), Outcome(failure=cause_of(error)))]
                yield _collect(batch, tray)
        except KeyboardInterrupt:
            yield _collect(batch, tray)
            raise

    def launch_all(jobs: Sequence[Job]) -> Results:
        for start in range(0, len(jobs), size):
            with tempfile.TemporaryDirectory(".tray", dir=master.hydra.sweep.dir, ignore_cleanup_errors=True) as tray:
                yield from launch_batch(
                    {next(numbers): job for job in jobs[start : start + size]}, Path(tray).absolute()
                )

    return launch_all


def _collect(batch: dict[int, Job], tray: Path) -> list[tuple[Job, Outcome]]:
    """Takes the jobs that have finished out of the batch."""
    finished = [number for number in batch if (tray / str(number)).exists()]
    return [(batch.pop(number), pickle.loads((tray / str(number)).read_bytes())) for number in finished]


def _train_alone(tray: Path, cfg: DictConfig) -> None:
    configure_process()
    from deltasweep.study.cohort import Cohorts
    from deltasweep.study.trainer import Trainer

    config: Any = OmegaConf.to_container(cfg, resolve=True)
    job, hydra = Job.of(config), HydraConfig.get()
    with chdir(hydra.runtime.cwd):
        (((_, outcome),),) = Trainer(Cohorts([job])).train([job])
    with tempfile.NamedTemporaryFile(dir=tray, delete=False) as file:
        pickle.dump(outcome, file)
    Path(file.name).replace(tray / str(hydra.job.num))
