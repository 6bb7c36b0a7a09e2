"""Many commands on one store, an MLflow server, and PostgreSQL."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from support import BIN, Project, background, free_port, wait_until

from deltasweep.data.reading.table import HEART

PASSWORD = "tr0ub4dor"
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


def test_eight_commands_started_together_on_an_empty_folder(tmp_path):
    project = Project(tmp_path)
    processes = [project.start("train", f"seed={seed}", "train.epochs=10") for seed in range(8)]
    assert [(process.communicate(timeout=280)[1], process.returncode) for process in processes] == [("", 0)] * 8
    assert sorted((run.data.params["seed"], run.info.status) for run in project.runs()) == [
        (str(seed), "FINISHED") for seed in range(8)
    ]


def sweep_resume_and_predict(project):
    """The resumed sweep's winner is an old child, so its results and model come back from the store."""
    sweep = ["train", "-m", "train.epochs=20", f"tracking.uri='{project.uri}'"]
    results = [
        project.run(*sweep, "train.lr=0.01,0.5"),
        project.run(*sweep, "train.lr=0.001,0.01,0.5", "tracking.resume=last", "tracking.register=heart@best"),
        project.run(
            "predict",
            f"input='{HEART}'",
            "output=out.csv",
            "model=models:/heart@best",
            env={"MLFLOW_TRACKING_URI": project.uri},
        ),
    ]
    (parent,) = project.runs("sweep")
    assert len(project.children(parent)) == 3 and parent.data.tags["winner_name"] == "lr=0.5"
    expected = project.pyfunc(parent).predict(pd.read_csv(HEART)).probability_1
    assert pd.read_csv(project.folder / "out.csv").probability_1.tolist() == pytest.approx(expected.tolist())

    assert [result.stderr for result in results] == [""] * 3
    seen = [result.stdout for result in results] + [
        str(run.data.to_dictionary()) + run.info.artifact_uri for run in project.runs()
    ]
    files = [path for path in project.folder.rglob("*") if path.is_file() and "artifacts" in path.parts]
    assert any(path.name == "config.yaml" for path in files)
    assert not any(PASSWORD in text for text in seen + [path.read_text("latin-1") for path in files])


def test_on_an_mlflow_server_that_serves_artifacts(project):
    port = free_port()
    server = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    server += ["--backend-store-uri", project.uri, "--artifacts-destination", project.folder / "server/artifacts"]
    with background(server, port, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=project.folder):
        sweep_resume_and_predict(Project(project.folder, f"http://ann:{PASSWORD}@127.0.0.1:{port}"))
    assert not (project.folder / "mlruns/artifacts").exists()


@pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed")
def test_on_postgresql(tmp_path):
    programs, port = Path(INITDB).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(PASSWORD)
        initdb = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "ann",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, **options)
        with background(
            [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"], port, **options
        ):
            wait_until(lambda: not subprocess.call([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]))
            sweep_resume_and_predict(Project(tmp_path, f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres"))
