"""`deltasweep train`: from Hydra's config to jobs. study.py runs them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from deltasweep.cli.terminal import Terminal
from deltasweep.config.multirun import Multirun
from deltasweep.errors import UserError
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.tracking.background import BackgroundStore


def run(config: Mapping[str, Any], terminal: Terminal) -> float | None:
    return _train(Jobs([Job.of(config)]), Path(HydraConfig.get().runtime.output_dir), terminal)


def run_sweep(multirun: Multirun, terminal: Terminal) -> float | None:
    jobs = multirun.jobs_with_folders()
    if jobs.cluster.address and not multirun.is_fused:
        raise UserError("cluster.address and hydra/launcher both say where jobs train. Leave one out.")
    return _train(jobs, multirun.folder, terminal, None if multirun.is_fused else multirun)


def _train(jobs: Jobs, folder: Path, terminal: Terminal, launched: Multirun | None = None) -> float | None:
    """Returns the winner's `evaluate.metric`, which another of Hydra's sweepers would optimise."""
    for path in {job.settings.data.path for job in jobs.listed}:
        if path and not Path(path).expanduser().exists():
            raise UserError(f"There is no file {path!r}. Set data.path to a CSV, Excel or Parquet file.")
    with BackgroundStore(jobs.tracking) as store:
        terminal.status.begin("Starting")
        # PyTorch, pandas and scikit-learn load here while MLflow loads there.
        from deltasweep.cli.study import study
        from deltasweep.executors import executor_for
        from deltasweep.executors.launcher import LauncherExecutor

        with LauncherExecutor(launched.context, launched.master) if launched else executor_for(jobs) as executor:
            result = study(jobs, executor, store, folder, terminal)
    if not result.has_one_winner:
        return None
    return result.metrics.get(result.findings[0].winner.ranked_by)
