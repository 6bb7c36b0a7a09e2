"""Each run names the process that writes it, so that a later command can tell a dead run from a live one."""

import socket

import psutil
from mlflow import MlflowClient
from mlflow.entities import Run

from deltasweep.tracking.store.paging import every

HOST, _PROCESS = "deltasweep.host", "deltasweep.process"


def owner_tags() -> dict[str, str]:
    process = psutil.Process()
    return {HOST: socket.gethostname(), _PROCESS: f"{process.pid} {_started(process):.2f}"}


def _started(process: psutil.Process) -> float:
    """Seconds from boot, which a corrected clock does not change. It tells a process from a later one of its id."""
    return process.create_time() - psutil.boot_time()


def is_dead(run: Run) -> bool:
    """Only this machine's processes can be known to be gone."""
    if run.data.tags.get(HOST) != socket.gethostname():
        return False
    pid, started = run.data.tags[_PROCESS].split()
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or abs(_started(process) - float(started)) > 2
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def close_dead_runs(client: MlflowClient, experiment_ids: list[str]) -> None:
    if not experiment_ids:
        return
    # All pages first, because closing a run moves the later ones up.
    for run in list(every(client.search_runs, experiment_ids, "attributes.status = 'RUNNING'")):
        # Read it again: it may have finished, and its process ended, since the search.
        if is_dead(run) and client.get_run(run.info.run_id).info.status == "RUNNING":
            client.set_tag(run.info.run_id, "failure", "Its process was killed.")
            client.set_terminated(run.info.run_id, "KILLED")
