"""Starts MLflow's UI on 127.0.0.1, with one worker and no background jobs."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from deltasweep.errors import UserError
from deltasweep.tracking.location import Location

_HOST = "127.0.0.1"


@contextmanager
def serving(location: Location) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the server answers, and ends it afterwards."""
    if _listening(location.port):
        raise UserError(
            f"Port {location.port} is in use, perhaps by another UI. Add tracking.port={location.port + 1}."
        )
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(location.port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--default-artifact-root", location.artifacts.as_uri()]
    # The URI goes by the environment, where other users cannot read its password.
    environment = os.environ | {"MLFLOW_BACKEND_STORE_URI": location.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while server.poll() is None and not _listening(location.port):
                time.sleep(0.1)
            if server.returncode is None:
                yield server
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise location.explain(f"The MLflow server stopped: {last}")
        finally:
            with suppress(psutil.NoSuchProcess):
                family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
                for process in family:
                    process.terminate()
                psutil.wait_procs(family, timeout=10)


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
