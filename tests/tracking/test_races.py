"""Two commands that write the same row. The second comes between the first one's look and its insert."""

import os
from contextlib import contextmanager

import pytest
import sqlalchemy
from support import calling

from deltasweep.tracking.background import Writer
from deltasweep.tracking.calls import Outline, Record
from deltasweep.tracking.location import Location
from deltasweep.tracking.store import connection

pytestmark = pytest.mark.slow

TABLE = {"file": "t.csv", "hash": "abc", "rows": 9, "columns": [{"name": "age", "kind": "number"}]}


@contextmanager
def before_insert(table, rival, times=1):
    left, is_rival = [None] * times, []

    def step_in(_, __, statement, *___):
        if statement.startswith(f"INSERT INTO {table} ") and left and not is_rival:
            is_rival.append(left.pop())
            rival()
            is_rival.clear()

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", step_in)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", step_in)
    assert not left, "the race did not happen"


def deliver(call):
    call(Writer.begin, Record(), [TABLE], Outline({}, None, 1))
    uri = call(Writer.deliver, Record(files={"model/model.json": b"{}"}))
    call(Writer.end, "FINISHED")
    return uri


@pytest.mark.parametrize(
    ("table", "times"),
    [("experiments", 1), ("experiment_tags", 1), ("datasets", 1), ("registered_models", 1), ("model_versions", 4)],
)
def test_both_commands_finish_whichever_row_they_race_for(project, monkeypatch, table, times):
    # Within one millisecond a registered model's row does not change, so nothing locks it while versions are counted.
    monkeypatch.setattr("mlflow.store.model_registry.sqlalchemy_store.get_current_time_millis", lambda: 1)
    if table == "experiment_tags":
        project.client.create_experiment("deltasweep", (project.folder / "files").as_uri())
    uris = []

    def command():
        with calling(project, register="ward") as call:
            uris.append(deliver(call))

    with before_insert(table, command, times):
        command()
    assert uris == [f"models:/ward/{version}" for version in range(1, times + 2)]
    runs = project.runs()
    assert [(run.info.status, len(run.inputs.dataset_inputs)) for run in runs] == [("FINISHED", 1)] * (times + 1)


def test_an_alias_that_another_machine_has_just_set_is_not_overwritten(project):
    with calling(project, register="ward@best") as call:
        theirs = deliver(call)
    with calling(project, register="ward@best") as call:
        deliver(call)
        with before_insert(
            "registered_model_aliases", lambda: project.client.set_registered_model_alias("ward", "best", "1")
        ):
            assert not call(Writer.move_alias, None)
        assert call(Writer.move_alias, theirs)
    assert project.client.get_registered_model("ward").aliases == {"best": 2}


def test_a_dead_run_that_another_command_has_just_resumed_is_left_running(project, monkeypatch):
    dead = connection.owner_tags() | {"deltasweep.process": f"{os.getpid()} -100"}
    run_id = project.client.create_run("0", tags=dead).info.run_id
    search = connection.every

    def search_then_resume(*arguments):
        found = list(search(*arguments))
        project.client.set_tag(run_id, "deltasweep.process", connection.owner_tags()["deltasweep.process"])
        return found

    monkeypatch.setattr(connection, "every", search_then_resume)
    connection.Store(Location(project.uri, 5000))
    assert project.ids("RUNNING") == {run_id}
