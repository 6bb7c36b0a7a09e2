"""The executor that the settings ask for. Making it refuses a cluster or a device that is not there."""

from deltasweep.executors.base import Executor
from deltasweep.executors.cluster import DaskExecutor
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.settings.jobs import Jobs
from deltasweep.training.packing import choose_device


def executor_for(jobs: Jobs) -> Executor:
    if jobs.cluster.address:
        return DaskExecutor(jobs.cluster.address)
    for device in {job.settings.device for job in jobs.listed}:
        choose_device(device)
    return ThreadExecutor()
