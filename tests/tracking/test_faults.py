"""Signals, kills, crowds and broken stores, with real processes."""

import os
import resource
import shlex
import shutil
import signal
import socketserver
import sqlite3
import subprocess
import sys
from contextlib import closing
from threading import Thread

import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow.db import commands as database_commands
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from old_stores import make_old_store
from support import Project, free_port, patients, wait_until

from deltasweep.data.reading.table import HEART
from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.location import Location
from deltasweep.tracking.store.connection import Store, owner_tags
from deltasweep.tracking.store.faults import explained

pytestmark = [pytest.mark.soak, pytest.mark.usefixtures("no_report")]

SHORT = ["train.epochs=20", "split.folds=2", "tracking.curve_points=5"]


def open_store(uri):
    return Store(Location.of(TrackingSettings(uri=str(uri))))


def test_ctrl_c_keeps_finished_runs_and_prints_the_command_that_resumes(project):
    endless = ["train", "train.lr=interval(0.1,1)", "search.trials=10000", *SHORT]
    process = project.start(*endless)
    wait_until(lambda: project.ids("FINISHED"))
    finished = project.ids("FINISHED")
    os.killpg(process.pid, signal.SIGINT)
    error = process.communicate(timeout=60)[1]
    (parent,) = project.runs("sweep")
    assert (process.returncode, parent.info.status) == (130, "KILLED") and not project.ids("RUNNING")
    assert "Traceback" not in error and finished <= project.ids("FINISHED")
    assert shlex.split(error.splitlines()[-1]) == ["deltasweep", *endless, f"tracking.resume={parent.info.run_id}"]


def test_sigterm_marks_a_run_killed_and_a_live_run_is_left_alone(project):
    process = project.start("train", "train.epochs=100000", "train.batch_size=8")
    wait_until(lambda: project.ids("RUNNING"))
    wait_until(lambda: "val_cost" in project.runs()[0].data.metrics)
    open_store(project.uri)
    assert project.ids("RUNNING")
    process.terminate()
    assert process.communicate(timeout=60)[1] == "Interrupted.\n"
    assert process.returncode == 143 and [run.info.status for run in project.runs()] == ["KILLED"]
    assert len(project.curve(project.runs()[0], "val_cost")) > 1


def test_only_this_machines_dead_runs_are_closed(project):
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    dead = owner_tags() | {"deltasweep.process": f"{ended.pid} 5"}
    cases = [
        (dead, "KILLED"),
        (owner_tags() | {"deltasweep.process": f"{os.getpid()} -100"}, "KILLED"),  # its id was used again
        (owner_tags(), "RUNNING"),
        (dead | {"deltasweep.host": "another-machine"}, "RUNNING"),
        ({}, "RUNNING"),  # some other program's
    ]
    ids = [project.client.create_run("0", tags=tags).info.run_id for tags, _ in cases]
    open_store(project.uri)
    assert [project.client.get_run(run_id).info.status for run_id in ids] == [status for _, status in cases]


def test_a_wider_grid_trains_its_new_points_and_changed_data_reuses_nothing(project):
    table = patients()
    table.to_csv(project.folder / "t.csv", index=False)
    sweep = ["train", "-m", "data.path=t.csv", *SHORT]
    project.run(*sweep, "train.lr=0.001,0.01")
    (first,), before = project.runs("sweep"), project.ids("FINISHED")

    stray = {"MLFLOW_RUN_ID": first.data.tags["winner_run_id"]}
    untouched = project.client.get_run(stray["MLFLOW_RUN_ID"])
    project.run(*sweep, "train.lr=0.001,0.01,0.5", f"tracking.resume={first.info.run_id}", env=stray)
    (parent,), (new,) = project.runs("sweep"), project.ids("FINISHED") - before
    assert parent.data.tags["winner_run_id"] == new
    assert [child.info.run_id for child in project.children(parent) if "winner" in child.data.tags] == [new]
    assert project.pyfunc(parent).predict(table).equals(project.pyfunc(f"runs:/{new}/model").predict(table))
    after = project.client.get_run(stray["MLFLOW_RUN_ID"])
    assert (after.info, after.data.metrics, after.data.params) == (
        untouched.info,
        untouched.data.metrics,
        untouched.data.params,
    )

    assert "that this one lacks" in project.run(*sweep, "train.lr=0.01,0.5", "tracking.resume=last").stdout
    table[1:].to_csv(project.folder / "t.csv", index=False)
    assert "data_hash has changed" in project.run(*sweep, "train.lr=0.01,0.5", "tracking.resume=last").stdout
    assert [len(project.children(run)) for run in project.runs("sweep")] == [2, 2, 3]


def test_a_column_that_only_decides_the_split_is_seen_by_resume_and_rerun(project):
    table = patients().assign(opened=range(120), closed=range(120, 0, -1))
    table.to_csv(project.folder / "t.csv", index=False)
    sweep = ["train", "-m", "data.path=t.csv", "split.time=opened", "data.drop=[closed]", "train.lr=0.1,0.3", *SHORT]
    project.run(*sweep)
    (first,) = project.runs("sweep")
    table.rename(columns={"opened": "closed", "closed": "opened"}).to_csv(project.folder / "t.csv", index=False)
    assert "a new sweep, because the split has changed" in project.run(*sweep, "tracking.resume=last").stdout
    assert len(project.runs("configuration")) == 4
    child = project.children(first)[0]
    assert "The split has changed" in project.run("rerun", f"run={child.info.run_id}").stdout


def test_workspaces_are_a_servers_matter(project):
    switch = {"MLFLOW_ENABLE_WORKSPACES": "true"}
    project.run("train", *SHORT, env=switch)
    assert "finished" in project.run("runs", env=switch | {"MLFLOW_WORKSPACE": "default"}).stdout
    assert "MLFLOW_WORKSPACE names 'team'" in project.refuses("runs", env=switch | {"MLFLOW_WORKSPACE": "team"})

    shared = project.database.with_name("shared.db")  # a copy, because MLflow checks a store once in a process
    with closing(sqlite3.connect(project.database, isolation_level=None)) as database:
        database.execute("UPDATE experiments SET workspace = 'team' WHERE experiment_id = 1")
        database.execute("VACUUM INTO ?", [str(shared)])
    assert "an mlflow server that has them" in project.refuses("runs", f"tracking.uri=sqlite:///{shared}", env=switch)


def test_a_full_disk_gives_failed_with_the_cause(project):
    """Files are capped at a size that the model's weights pass, and the database does not."""
    cap = 3 * 2**20
    error = project.refuses(
        "train", "model.hidden=[950,950]", "train.epochs=1", "train.lr=0.001", "split.folds=0", process=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (cap, cap)),
    )  # fmt: skip
    (run,) = project.runs()
    assert run.info.status == "FAILED" and "File too large" in run.data.tags["failure"] and "disk has room" in error


def test_an_unwritable_artifact_folder_gives_failed_with_the_cause(project):
    (project.folder / "mlruns/artifacts").write_text("a file in the folder's place, which even root cannot write into")
    assert "folder can be written" in project.refuses("train", "-m", "train.lr=0.1,0.2", *SHORT)
    (run,) = project.runs()
    assert run.info.status == "FAILED" and "artifacts" in run.data.tags["failure"]


@pytest.mark.parametrize("damage", [lambda content: b"not a database" * 99, lambda content: content[:20_000]])
def test_a_damaged_database_is_named_and_left_as_it_is(project, damage):
    project.database.write_bytes(content := damage(project.database.read_bytes()))
    with pytest.raises(UserError, match="database is damaged"):
        open_store(project.uri)
    assert project.database.read_bytes() == content


@pytest.mark.parametrize("age", ["older", "newer"])
def test_a_store_of_another_mlflow_is_never_migrated_unasked(tmp_path, age):
    project = Project(tmp_path)
    project.database.parent.mkdir()
    make_old_store(project.uri)
    if age == "newer":
        with closing(sqlite3.connect(project.database)) as database, database:
            database.execute("UPDATE alembic_version SET version_num = 'not_yet_written'")
    before = project.database.read_bytes()
    for command in (["train", *SHORT], ["runs"], ["ui", f"tracking.port={free_port()}"], ["relocate"]):
        error = project.refuses(*command)
        assert f"{age} MLflow" in error and project.database.read_bytes() == before
    assert list(project.database.parent.iterdir()) == [project.database]
    if age == "newer":
        assert "pip install --upgrade mlflow" in error
        return
    assert f"back it up (copy {project.database}" in error
    advised = shlex.split(error.partition("Then run: mlflow db ")[2].splitlines()[0])
    assert CliRunner().invoke(database_commands, advised).exit_code == 0
    project.run("train", *SHORT)


@pytest.mark.parametrize("where", ["_log_params", "log_batch"])  # MLflow wraps what the first raises
def test_a_programming_error_keeps_its_traceback_and_blames_no_disk(project, monkeypatch, where):
    def mistaken(*_, **__):
        raise TypeError("cannot connect these")

    monkeypatch.setattr(SqlAlchemyStore, where, mistaken)
    with pytest.raises(RuntimeError, match="cannot connect these") as error:
        project.run("train", *SHORT, env={"HYDRA_FULL_ERROR": "1"})
    assert "in mistaken" in error.value.__notes__[0] and "disk" not in str(error.value)


def test_a_locked_database_is_not_taken_for_a_full_disk(project):
    with closing(sqlite3.connect(project.database)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with (
            pytest.raises(UserError, match=r"locked\). Another program is holding"),
            explained(Location(project.uri, 5000)),
            closing(sqlite3.connect(project.database, timeout=0)) as ours,
        ):
            ours.execute("DELETE FROM tags")


def test_a_uri_of_no_known_kind_is_named():
    with pytest.raises(UserError, match="s3://bucket/runs is not the URI of a database or a server"):
        open_store("s3://bucket/runs")


def test_a_folder_style_store_is_refused(tmp_path):
    (tmp_path / "mlruns/0").mkdir(parents=True)
    (tmp_path / "mlruns/0/meta.yaml").touch()
    for setting in ([], ["tracking.uri=mlruns"], [f"tracking.uri=file://{tmp_path}/mlruns"]):
        assert "folder-style store" in Project(tmp_path).refuses("train", *setting)


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_an_unreachable_server_is_named_without_its_password(scheme):
    with pytest.raises(UserError, match="server is running") as error:
        open_store(f"{scheme}://ann:s3cret@127.0.0.1:{free_port()}/runs")
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("env", [{}, {"MLFLOW_WORKSPACE": "team"}])
def test_a_server_that_hangs_up_is_tried_once(tmp_path, env):
    calls = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *call: calls.append(call)) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        error = Project(tmp_path).refuses("runs", f"tracking.uri=http://127.0.0.1:{server.server_address[1]}", env=env)
        server.shutdown()
    assert "server is running" in error and len(calls) == 1


def test_a_moved_or_copied_store_is_noticed_and_mended(project, tmp_path):
    project.run("train", *SHORT, "tracking.register=heart@best")
    rows = pd.read_csv(HEART)
    expected = project.pyfunc(project.runs()[0]).predict(rows)
    copy = Project(shutil.copytree(project.folder, tmp_path / "a copy"))
    old_files = sorted(project.folder.rglob("*"))
    assert "deltasweep relocate" in copy.refuses("train", *SHORT)
    assert sorted(project.folder.rglob("*")) == old_files and len(copy.runs()) == 1

    shutil.rmtree(project.folder)
    copy.run("relocate")
    (backup,) = copy.database.parent.glob("*.backup")
    assert str(project.folder).encode() in backup.read_bytes()
    assert open_store(copy.uri).experiment_id("deltasweep") == "1"
    assert copy.client.get_experiment("1").artifact_location.startswith(copy.folder.as_uri())
    for uri in (copy.runs()[0], "models:/heart@best"):
        assert copy.pyfunc(uri).predict(rows).equals(expected)
