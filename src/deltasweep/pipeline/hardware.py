"""Refuses a cluster or a device that is not there. The usual case imports nothing, so that MLflow starts sooner."""

from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from deltasweep.pipeline import Plan


def hardware(plan: Plan) -> AbstractContextManager[Any]:
    """Yields the cluster's client, if there is one."""
    if address := plan.jobs[0].settings.cluster.address:
        from deltasweep.study.cluster import connect

        return closing(connect(address))
    for device in {job.settings.device for job in plan.jobs} - {"auto", "cpu"} if not plan.launch else ():
        from deltasweep.training.packing import choose_device

        choose_device(device)
    return nullcontext()
