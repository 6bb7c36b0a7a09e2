"""Starts MLflow's UI on 127.0.0.1, with one worker and no background jobs."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil

from deltasweep.errors import UserError
from deltasweep.tracking.location import Location

_HOST = "127.0.0.1"
_PORTS_TO_TRY = 100


def on_a_free_port(location: Location) -> Location:
    """A port that the user chose is kept, and a busy default gives way to the next free one. Later links follow."""
    if not location.has_default_port and _is_busy(location.port):
        raise UserError(f"Port {location.port} is in use, perhaps by another UI. Set another tracking.port.")
    ports = range(location.port, location.port + _PORTS_TO_TRY)
    port = next((port for port in ports if not _is_busy(port)), None)
    if port is None:
        raise UserError(f"Ports {ports[0]} to {ports[-1]} are all in use. Set another tracking.port.")
    location = replace(location, port=port)
    if location.has_default_port:
        location.port_file.unlink(missing_ok=True)
    else:
        location.port_file.parent.mkdir(parents=True, exist_ok=True)
        location.port_file.write_text(f"{port}\n")
    return location


@contextmanager
def serving(location: Location) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the server answers, and ends it afterwards."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(location.port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--default-artifact-root", location.artifacts_uri]
    # The URIs go by the environment, where other users cannot read their passwords.
    environment = os.environ | {"MLFLOW_BACKEND_STORE_URI": location.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    registry = location.separate_registry()
    if registry and not registry.is_server:
        environment["MLFLOW_REGISTRY_STORE_URI"] = registry.uri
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


def _is_busy(port: int) -> bool:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError:
        return True
    return _listening(port)  # macOS lets us bind beside a program that listens on all addresses
