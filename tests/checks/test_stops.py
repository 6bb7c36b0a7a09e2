"""A stop names its cause, and both of its ways go on."""

import ast
import pickle
import shlex

import pytest
from sklearn import datasets
from support import patients

import deltasweep

TABLE = patients().assign(**{"paid back": lambda rows: rows.weight.where(rows.target == "yes", 0)})


def test_the_terminal_gives_two_whole_commands(project):
    TABLE.to_csv(project.folder / "my table.csv", index=False)
    cause, _, *commands = project.refuses("inspect", "data.path=my table.csv", "data.drop=[ward]").splitlines()
    assert "'paid back' alone gives the target away" in cause
    dropped, kept = (project.run(*shlex.split(command)[1:]).stdout for command in commands)
    assert (dropped.count("data.drop names it"), kept.count("data.drop names it")) == (2, 1)


def test_python_gives_two_settings_also_from_another_process():
    with pytest.raises(deltasweep.UserError) as stopped:
        deltasweep.inspect(TABLE)
    lines = str(pickle.loads(pickle.dumps(stopped.value))).splitlines()
    drop, keep = (ast.literal_eval(line.removeprefix("  settings=")) for line in lines[2:])
    assert list(deltasweep.inspect(TABLE, settings=drop).left_out) == ["paid back"]
    assert not deltasweep.inspect(TABLE, settings=keep).left_out


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_digits])
def test_an_easy_or_dense_table_is_split_as_it_is(load):
    found = deltasweep.inspect(load(as_frame=True).frame)
    assert found.settings.split.group is None and not found.settings.data.drop


def test_the_only_column_may_decide_the_target():
    assert deltasweep.inspect(TABLE[["paid back", "target"]]).findings[0].severity == "warning"
