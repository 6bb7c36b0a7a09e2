"""Many commands on one store, an MLflow server, and PostgreSQL."""

import html
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy
from old_stores import OLD_REVISION, make_old_store
from support import BIN, Project, background, calling, environment, free_port, listening, wait_until
from urllib3 import Retry

from deltasweep.data.reading.table import HEART
from deltasweep.errors import UserError
from deltasweep.report.page import make_report
from deltasweep.tracking.background import Writer
from deltasweep.tracking.calls import Outline, Record
from deltasweep.tracking.location import Location
from deltasweep.tracking.store.faults import explained

pytestmark = [pytest.mark.soak, pytest.mark.usefixtures("no_report")]

PASSWORD = "tr0ub4dor"


@pytest.fixture(autouse=True)
def without_mlflows_log():
    """As in the store's own process."""
    logging.disable(logging.ERROR)
    yield
    logging.disable(logging.NOTSET)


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

    assert [result.stderr for result in results[:2]] == ["", ""]
    (warning,) = results[2].stderr.splitlines()
    assert "'restecg' has rare or unseen categories in 4 rows" in warning
    seen = [result.stdout for result in results] + [
        str(run.data.to_dictionary()) + run.info.artifact_uri for run in project.runs()
    ]
    files = [path for path in project.folder.rglob("*") if path.is_file() and "artifacts" in path.parts]
    assert any(path.name == "config.yaml" for path in files)
    assert not any(PASSWORD in text for text in seen + [path.read_text("latin-1") for path in files])


def test_on_an_mlflow_server_that_serves_artifacts_and_then_dies(project, monkeypatch):
    port = free_port()
    server = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    server += ["--backend-store-uri", project.uri, "--artifacts-destination", project.folder / "server/artifacts"]
    served, waits = Project(project.folder, f"http://ann:{PASSWORD}@127.0.0.1:{port}"), []
    with background(server, port, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=project.folder) as process:
        sweep_resume_and_predict(served)
        assert not (project.folder / "mlruns/artifacts").exists()

        monkeypatch.setattr(Retry, "sleep", lambda retry, *_: waits.append(retry.get_backoff_time()))
        with pytest.raises(UserError, match="server is running"), calling(served, uri=served.uri) as call:
            call(Writer.begin, Record(), [], Outline({}, None, 1))
            os.killpg(process.pid, signal.SIGKILL)
            wait_until(lambda: not listening(port))
            call(Writer.end, "FINISHED")
    assert 0 < sum(waits) <= 5  # seconds between the tries


@pytest.fixture(scope="module")
def postgresql(postgresql_programs):
    """The URI of a server, without a database's name."""
    programs, port = postgresql_programs, free_port()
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
            "--encoding=UTF8",
        ]
        subprocess.run(initdb, check=True, **options)
        with background(
            [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"], port, **options
        ):
            wait_until(lambda: not subprocess.call([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]))
            yield f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}"


def new_database(postgresql, name):
    server = sqlalchemy.create_engine(f"{postgresql}/postgres", poolclass=sqlalchemy.NullPool)
    with server.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{postgresql}/{name}"


def project_in(folder, uri):
    folder.mkdir(parents=True)
    return Project(folder, uri)


def test_on_postgresql_in_a_folder_with_a_cyrillic_name(tmp_path_factory, postgresql):
    folder = tmp_path_factory.mktemp("pg") / "исследование сердца №2 (50% #1)"
    assert len(folder.as_uri()) > 157
    sweep_resume_and_predict(project_in(folder, f"{postgresql}/postgres"))
    assert list(folder.glob("mlruns/artifacts/*/artifacts/model/MLmodel"))


def run_the_offered_lines(project, monkeypatch, elsewhere, arguments=(), **logging_in):
    """Those of the terminal, the report and every description, pasted in a folder that has only the tables."""
    monkeypatch.setattr("deltasweep.report.page.make_report", make_report)
    for folder in (project.folder, elsewhere):
        folder.mkdir(exist_ok=True)
        for name in ("t.csv", "new.csv"):
            shutil.copy(HEART, folder / name)
    train = ["train", "data.path=t.csv", "train.epochs=5", "split.folds=2", "tracking.experiment=lines", *arguments]
    search = ["train.lr=interval(0.1,1)", "search.trials=3", "evaluate.blend=true", "tracking.register=lines@best"]
    said = project.run(*train, *search, f"tracking.port={(port := free_port())}").stdout
    client, sweep = project.client, project.runs("sweep")[0]
    described = [client.get_logged_model(sweep.data.tags["model_id"]).tags]
    described += [run.data.tags for run in (sweep, *project.children(sweep))]
    texts = [tags.get("mlflow.note.content", "") for tags in described]
    texts.append(client.get_model_version("lines", "1").description)
    page = project.artifact(sweep, "report.html").read_text()
    assert PASSWORD not in "".join([said, page, *texts]) and all(name in texts[-1] for name in logging_in)

    options = {"cwd": elsewhere, "env": environment(**logging_in), "check": True, "capture_output": True, "text": True}
    lines = re.findall(r"` ((?:deltasweep|import) .+?) `", "\n".join(texts))
    assert len(lines) == 8  # two each for the sweep, its winner, the listed model and the version
    expected = project.pyfunc(sweep).predict(pd.read_csv(HEART)).probability_1.mean()
    for line in lines:
        if line.startswith("import"):
            found = subprocess.run(
                [sys.executable, "-c", "; print(".join(line.rsplit("; ", 1)) + ".probability_1.mean())"], **options
            ).stdout
        else:
            subprocess.run(line, shell=True, **options)
            found = pd.read_csv(elsewhere / "predictions.csv").probability_1.mean()
            (elsewhere / "predictions.csv").unlink()
        assert float(found) == pytest.approx(expected), line
    for line in set(re.findall(r"start the UI with (.+)\)", said)):
        with background(["sh", "-c", line], port, env=logging_in, cwd=elsewhere):
            assert Project(elsewhere, f"http://127.0.0.1:{port}").client.get_run(sweep.info.run_id)
    (line,) = re.findall(r">(deltasweep (?:train|rerun) [^<]+)<", page)
    assert (
        f"{sweep.data.metrics['test_log_loss']:.3f}"
        in subprocess.run(html.unescape(line), shell=True, **options).stdout
    )
    return said


def test_the_offered_lines_work_in_another_folder_on_sqlite(tmp_path, monkeypatch):
    project = Project(tmp_path / "Ann's runs")
    assert "start the UI with" in run_the_offered_lines(project, monkeypatch, tmp_path / "elsewhere")


def test_the_offered_lines_work_in_another_folder_on_postgresql(tmp_path_factory, monkeypatch, postgresql):
    project = Project(tmp_path_factory.mktemp("pg"), new_database(postgresql, "direct"))
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    run_the_offered_lines(project, monkeypatch, elsewhere, [f"tracking.uri='{project.uri}'"], PGPASSWORD=PASSWORD)


def test_the_offered_lines_work_in_another_folder_through_a_server(tmp_path, monkeypatch, postgresql):
    port = free_port()
    server = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    server += ["--backend-store-uri", new_database(postgresql, "served"), "--artifacts-destination", tmp_path / "files"]
    project = Project(tmp_path / "p", f"http://ann:{PASSWORD}@127.0.0.1:{port}")
    user = {"MLFLOW_TRACKING_USERNAME": "ann", "MLFLOW_TRACKING_PASSWORD": PASSWORD}
    with background(server, port, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=tmp_path):
        run_the_offered_lines(project, monkeypatch, tmp_path / "elsewhere", [f"tracking.uri='{project.uri}'"], **user)


def test_what_postgresql_has_no_room_for_is_named(tmp_path, postgresql):
    uri = f"{postgresql}/postgres"
    train = ["train", "train.epochs=5", "split.folds=2", f"tracking.uri='{uri}'"]
    deep = project_in(tmp_path / ("a" * 150), uri)
    assert "has room for 157. Work in a folder with a shorter path" in deep.refuses(*train, "tracking.experiment=deep")
    assert deep.client.get_experiment_by_name("deep") is None

    project = project_in(tmp_path / "p", uri)
    for key in ("tracking.experiment", "tracking.register"):
        assert f"{key} has 300 characters" in project.refuses(*train, f"{key}={'n' * 300}")
    table = pd.read_csv(HEART)
    table.rename(columns={"target": "t" * 600}).to_csv(project.folder / f"{'ж' * 120}.csv", index=False)
    long_names = [f"data.path='{'ж' * 120}.csv'", f"data.target={'t' * 600}", f"+{'k' * 253}=1"]
    project.run(*train, "tracking.experiment=long", *long_names)
    run = project.runs()[0]
    assert run.info.status == "FINISHED" and "... cut from" in run.info.run_name

    with (
        pytest.raises(UserError, match=r"value too long for type character varying\(250\)\). Shorten"),
        explained(Location(uri, 5000)),
    ):
        project.client.create_run(run.info.experiment_id, run_name="n" * 300)


def test_a_long_description_is_cut_to_fit_postgresql_and_still_says_how_to_use_the_model(tmp_path, postgresql):
    project = project_in(tmp_path / "p", f"{postgresql}/postgres")
    pd.read_csv(HEART).add_suffix("_" * 100).to_csv(project.folder / "t.csv", index=False)
    table = ["data.path=t.csv", f"data.target=target{'_' * 100}", "train.epochs=5", "split.folds=2"]
    project.run("train", *table, f"tracking.uri='{project.uri}'", "tracking.experiment=wordy", "tracking.register=w@a")
    description = project.client.get_model_version_by_alias("w", "a").description
    assert len(description) <= 5000 and "Got the alias a" in description
    assert "... cut from" in description and "model=models:/w/1" in description


def test_postgresql_says_why_it_cannot_be_used_and_is_never_migrated(tmp_path, postgresql):
    def refusal(uri, command="train"):
        error = Project(tmp_path).refuses(command, f"tracking.uri='{uri}'")
        assert PASSWORD not in error
        return error

    assert "Create that database" in refusal(f"{postgresql}/old")
    assert "Check the user and the password" in refusal(f"{postgresql}/old".replace(PASSWORD, f"{PASSWORD}2"))

    make_old_store(new_database(postgresql, "old"))
    old = sqlalchemy.create_engine(f"{postgresql}/old", poolclass=sqlalchemy.NullPool)
    tables = sqlalchemy.inspect(old).get_table_names()
    for command in ("train", "ui"):
        error = refusal(f"{postgresql}/old", command)
        assert "pg_dump" in error and "mlflow db upgrade" in error
    with old.begin() as connection:
        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == OLD_REVISION
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'not_yet_written'")
    assert "newer MLflow" in refusal(f"{postgresql}/old")
    assert sqlalchemy.inspect(old).get_table_names() == tables
