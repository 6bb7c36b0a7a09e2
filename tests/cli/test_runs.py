"""Finding runs, repeating them, and the command line's other doors."""

import json
import re
from unittest.mock import patch

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from support import Project, patients

from deltasweep.cli.hydra_app import HANDLERS
from deltasweep.cli.usage import COMMANDS, Invocation
from deltasweep.config.sweeps import refuse_huge_ranges
from deltasweep.settings import Settings

pytestmark = pytest.mark.slow

SHORT = ["train.epochs=10", "split.folds=2"]
TRAP = "${oc.env:HOME}"


@pytest.fixture(scope="module")
def used(new_project):
    """A run on a file with a label that looks like an interpolation, and then a sweep."""
    project = new_project()
    project.table = patients().replace({"yes": TRAP})
    project.table.to_csv(project.folder / "t.csv", index=False)
    with patch("deltasweep.report.page.make_report", return_value={}):
        project.one = project.run(
            "train", "--json", "data.path=t.csv", f"data.positive=['\\{TRAP}']", "+prefix=a", *SHORT
        )
        project.run("train", "-m", "train.lr=0.1,1", "model.hidden=[3]", *SHORT)
    project.sweep, project.first = project.runs("sweep")[0], project.runs("run")[0]
    return project


def test_json_is_all_that_standard_output_gets(used):
    document = json.loads(used.one.stdout)
    assert document["run_id"] == used.first.info.run_id
    assert document["metrics"] == json.loads(used.artifact(used.first, "metrics.json").read_text())
    assert document["verdict"][0] in used.one.stderr


def test_runs_lists_date_table_score_and_id(used):
    *_, sweep, run = json.loads(used.run("runs", "--json").stdout)
    assert (sweep["kind"], sweep["table"], sweep["run_id"]) == ("sweep", "heart.csv", used.sweep.info.run_id)
    assert (run["table"], run["metric"], run["score"]) == (
        "t.csv",
        "cv_log_loss",
        used.first.data.metrics["cv_log_loss"],
    )
    line = used.run("runs").stdout.splitlines()[-1]
    assert line.startswith(run["date"][:10]) and line.endswith(run["run_id"]) and "t.csv" in line


def test_runs_shows_the_winners_settings_and_the_users_own_keys(used):
    def listed():
        found = {run["run_id"]: run["settings"] for run in json.loads(used.run("runs", "--json").stdout)}
        return [found[run.info.run_id] for run in (used.sweep, used.first)]

    short = {"split.folds": 2, "train.epochs": 10}
    expected = [short | {"model.hidden": [3], "train.lr": 1}, short | {"data.positive": [TRAP], "prefix": "a"}]
    assert listed() == expected
    assert "split.folds=2 model.hidden=[3] train.lr=1 train.epochs=10 " in used.run("runs").stdout
    for run in (used.sweep, used.first):  # as earlier releases stored them
        used.client.delete_tag(run.info.run_id, "deltasweep.changed")
    assert listed() == expected


def test_a_multirun_gives_one_json_document(used, no_report):
    patients(seed=1).replace({"yes": TRAP}).to_csv(used.folder / "interval(1,2).csv", index=False)
    evaluate = ["evaluate", f"model=runs:/{used.first.info.run_id}/model", "--json"]
    one = json.loads(used.run(*evaluate, "input='interval(1,2).csv'").stdout)
    both = json.loads(used.run(*evaluate, "-m", "input='interval(1,2).csv',t.csv").stdout)
    assert [each["data"]["file"] for each in both] == ["interval(1,2).csv", "t.csv"]
    assert both[0]["metrics"] == one["metrics"]
    evaluation = used.client.get_run(one["run_id"])
    assert f"/runs/{used.first.info.run_id}?workflowType=" in evaluation.data.tags["mlflow.note.content"]


@pytest.mark.parametrize(
    "argument",
    [
        "train.lr=interval(0.1,1)",
        "train.lr= tag('log', interval(1e-3, 1))",
        "train.epochs=int(interval(1,9))",
        "data.path='interval(1,2).csv'",
        "data.path='a/interval(1,2)'",
        "data.drop=['interval(days, months)']",
        "+note='tag(log,interval(1,2))'",
        "data.path='sort(range(a)).csv'",
    ],
)
def test_only_what_hydra_reads_as_an_interval_starts_a_search(argument):
    is_search = OverridesParser.create().parse_override(argument).is_interval_sweep()
    assert Invocation.of(["train", argument]).sweeps == is_search
    refuse_huge_ranges([argument])


def test_the_stored_config_keeps_text_as_text(used):
    stored = used.artifact(used.first, "config.yaml")
    assert OmegaConf.load(stored).data.positive[0] == TRAP
    assert used.first.data.params["prefix"] == "a"


def test_a_run_is_repeated_and_changed_data_is_announced(used, no_report):
    rerun = ["rerun", f"run={used.first.info.run_id}"]
    assert "has changed" not in used.run(*rerun).stdout
    again = used.runs("run")[0]
    assert again.info.run_id != used.first.info.run_id
    assert (again.data.params, again.data.metrics) == (used.first.data.params, used.first.data.metrics)

    stored = used.artifact(used.first, "config.yaml")  # as format 1 wrote it, with nothing escaped
    stored.write_text(stored.read_text().replace("\\$", "$"))
    used.table[1:].to_csv(used.folder / "t.csv", index=False)
    assert "The data has changed" in used.refuses(*rerun)
    assert "The data has changed" in used.run(*rerun, "model=neuron", "prefix=b", "confirm=true").stdout
    assert used.runs("run")[0].data.params == used.first.data.params | {"model.hidden": "[]", "prefix": "b"}


def test_a_sweep_is_repeated_whole(used, no_report):
    used.run("rerun", f"run={used.sweep.info.run_id}")
    again, first = ({c.info.run_name: c.data.metrics for c in used.children(run)} for run in used.runs("sweep"))
    assert again == first and set(first) == {"lr=0.1", "lr=1"}
    assert "no training run 1234e567" in used.refuses("rerun", "run=1234e567")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], (0.7, 9, [3], "gd")),
        (["train.lr=2", "model=neuron"], (2, 9, [], "gd")),
        (["experiment=deep"], (0.7, 9, [3], "adam")),
        (["experiment=sgd"], (0.02, 30, [3], "gd")),
    ],
)
def test_a_users_own_defaults_and_presets(tmp_path, arguments, expected):
    (tmp_path / "own/experiment").mkdir(parents=True)
    (tmp_path / "own/train.yaml").write_text("train: {lr: 0.7, epochs: 9}\nmodel: {hidden: [3]}")
    (tmp_path / "own/experiment/deep.yaml").write_text("# @package _global_\ntrain: {optimizer: adam}")
    shown = Project(tmp_path).run("train", "--config-dir", "own", *arguments, "--cfg", "job").stdout
    train, model = (yaml.safe_load(shown)[section] for section in ("train", "model"))
    assert (train["lr"], train["epochs"], model["hidden"], train["optimizer"]) == expected


def test_help_explains_the_main_keys_and_on_request_every_key(tmp_path):
    def explained(*topics):
        return set(re.findall(r"(?m)^  ([\w.]+)=\S+ +\S", Project(tmp_path).run("train", "--help", *topics).stdout))

    assert len(explained()) == 12 and "data.target" in explained()
    assert explained("split") == {key for key in Settings().flat() if key.startswith("split.")}
    assert explained("all") >= set(Settings().flat())
    assert set(COMMANDS) == {*HANDLERS, "init", "rerun"}
    assert "the file to write" in Project(tmp_path).run("predict", "--help").stdout
    assert Project(tmp_path).run("--version").stdout.startswith("deltasweep 0.")


def test_a_multirun_of_check_gradients_checks_and_trains_nothing(tmp_path):
    shown = Project(tmp_path).run("check-gradients", "-m", "model.activation=tanh,relu").stdout
    assert "activation=tanh" in shown and "activation=relu" in shown and "Passed" in shown
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("deltasweep pre", "predict"),
        ("deltasweep train experiment=tu", "experiment=tuned"),
        ("deltasweep predict o", "output="),
    ],
)
def test_tab_completion(tmp_path, line, offered):
    assert offered in Project(tmp_path).run("-sc", "query=bash", env={"COMP_LINE": line}).stdout.split()
