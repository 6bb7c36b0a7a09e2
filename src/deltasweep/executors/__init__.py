"""Where trials train: in threads, on a Dask cluster, or through a Hydra launcher."""

from deltasweep.executors.base import Executor
from deltasweep.executors.cluster import DaskExecutor
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.settings.jobs import Jobs
from deltasweep.training.packing import choose_device


def executor_for(jobs: Jobs) -> Executor:
    """The one that the settings ask for. A cluster or a device that is not there is refused."""
    if jobs.cluster.address:
        return DaskExecutor(jobs.cluster.address)
    for device in {job.settings.device for job in jobs.listed}:
        choose_device(device)
    return ThreadExecutor()
