"""A conf/ in the working folder, `deltasweep init`, and FILE TARGET."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from support import ROOT, Project, patients, reviews, train

import deltasweep
from deltasweep.cli.usage import Invocation
from deltasweep.config.library import jobs_of

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::deltasweep.Notice")]

QUICK = ["train.epochs=10", "split.folds=2"]
TEAM = {
    "conf/train.yaml": "defaults: [data: churn]\nseed: 7\ntracking: {experiment: team}",
    "conf/data/churn.yaml": "path: churn.csv\ntarget: target\ndrop: [weight]",
    "conf/data/wide.yaml": "# @package _global_\ndata: {path: wide.csv, target: age}\nmodel: {hidden: [5]}",
    "conf/model/big.yaml": "hidden: [9]",
    "conf/experiment/ours.yaml": "# @package _global_\ntrain: {lr: 0.05}",
}


def with_files(project, files):
    for name, text in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)
    return project


def config_of(project, *arguments):
    return yaml.safe_load(project.run("inspect", *arguments, "--cfg", "job").stdout)


def visits(rows=240):
    """With an identifier that repeats, people, a constant, a date, and a rarer class that comes first."""
    table = patients(rows)
    return table.assign(
        patient_id=np.arange(rows) // 3 + 5000,
        email=[f"zebedee{n}@example.org" for n in range(rows)],
        site="one",
        admitted=pd.date_range("2024-01-01", periods=rows),
        ward=table.ward.mask(table.index == 3, "xanadu"),
        target=np.where((table.target == "yes") & (table.age > 65), "left", "stayed"),
    )


@given(*[st.text("ab 1.,='\"()[]{}:$é\\", min_size=1).map("z{}".format)] * 2)
def test_a_file_and_a_target_stay_text(path, target):
    path = path.replace("=", "")  # unless such a file exists, that is a key
    parsed = OverridesParser.create().parse_overrides(Invocation.of(["train", path, target, "seed=1"]).arguments)
    config = OmegaConf.create({override.key_or_group: override.value() for override in parsed})
    assert OmegaConf.to_container(config, resolve=True) == {"data.path": path, "data.target": target, "seed": 1}


@pytest.mark.parametrize(
    ("typed", "arguments"),
    [
        ("-m a.csv y seed=0,1", "data.path=a.csv data.target=y seed=0,1"),
        ("seed=1 a.csv y --cfg job", "data.path=a.csv data.target=y seed=1 --cfg job"),
        ("a.csv train.lrr=1", "data.path=a.csv train.lrr=1"),
        ("a.csv y data.target=time", "data.path=a.csv data.target=time"),
        ("--cfg job", "--cfg job"),
    ],
)
def test_a_file_and_a_target_go_with_keys_and_options(typed, arguments):
    assert Invocation.of(["train", *typed.split()]).arguments == arguments.split()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", ("churn.csv", ["weight"], [16], 0.3)),
        ("model=big experiment=ours model.activation=relu", ("churn.csv", ["weight"], [9], 0.05)),
        ("data=wide", ("wide.csv", [], [16], 0.3)),
        ("new.csv target", ("new.csv", ["weight"], [16], 0.3)),
        ("new.csv ward", ("new.csv", [], [16], 0.3)),
    ],
)
def test_the_folder_is_found_and_its_groups_work(tmp_path, typed, expected):
    config = config_of(with_files(Project(tmp_path), TEAM), *typed.split())
    data = config["data"]
    assert (data["path"], data["drop"], config["model"]["hidden"], config["train"]["lr"]) == expected
    assert config["seed"] == 7


@pytest.mark.parametrize(
    ("files", "seed", "is_told"),
    [
        ({"conf/base/catalog.yml": "cars: {type: csv}", "conf/nginx.conf": "events {}"}, 0, False),
        ({"conf/data/ours.yaml": "path: a.csv\ntarget: y\nbatch_size: 8"}, 0, False),
        ({"conf/train.yaml": "seed: 4\nlr: 0.1"}, 0, True),
        ({"conf/train.yaml": "seed: 4\ntrain: {lr: 0.1}\nmodel: {name: resnet}"}, 0, True),
        ({"conf/train.yaml": "seed: 4\ndefaults: [model: net]", "conf/model/net.yaml": "_target_: Net"}, 0, True),
        ({"conf/train.yaml": "net: !!python/name:os.getcwd"}, 0, True),
        ({"conf/model/mlp.yaml": "hidden: 3\nn_layers: 2"}, 0, True),
        ({"conf/train.yaml": "seed: 4\nnote: ours\nsplit: {folds: 3}"}, 4, False),
        ({"conf/train.yaml": "seed: 4", "src/deltasweep/__init__.py": ""}, 0, False),
    ],
)
def test_another_programs_folder_changes_nothing(tmp_path, files, seed, is_told):
    finished = with_files(Project(tmp_path), files).run("inspect", "a.csv", "y", "--cfg", "job")
    config = yaml.safe_load(finished.stdout)
    assert "batch_size" not in config["data"]
    assert (config["seed"], config["model"]["hidden"], "Not reading conf/" in finished.stderr) == (seed, [16], is_told)


@pytest.mark.parametrize("text", ["train: {epoch: 3}", "evaluate: {require: {cv_f1: '>1'}, what: 1}"])
def test_a_slip_in_the_users_folder_is_an_error(tmp_path, text):
    assert "There is no setting" in with_files(Project(tmp_path), {"conf/train.yaml": text}).refuses("inspect")


@pytest.mark.soak
def test_init_pins_the_choices_and_keeps_what_was_edited(tmp_path):
    project, table = Project(tmp_path), visits()
    table.to_csv(tmp_path / "visits.csv", index=False)
    assert project.run("init", "visits.csv", "target").stdout.endswith("run: deltasweep train\n")
    file = tmp_path / "conf/data/visits.yaml"
    text = file.read_text()
    assert yaml.safe_load(text) == {
        "data": {"path": "visits.csv", "target": "target", "task": "classification", "positive": ["left"]}
        | {"drop": ["email", "site"], "dates": ["admitted"], "text": []},
        "split": {"group": "patient_id", "time": "none"},
    }
    assert "zebedee" not in text and "xanadu" not in text
    assert jobs_of([], folder=tmp_path / "conf").preset == "tuned"

    swapped = table.target.map({"left": "stayed", "stayed": "left"})
    changed = table.assign(patient_id=range(240), site=["one", "two"] * 120, target=swapped)
    pinned, anew = (deltasweep.inspect(changed, "target", config_dir=each) for each in (tmp_path / "conf", None))
    for found, expected in [(pinned, ("left", "patient_id", True)), (anew, ("stayed", None, False))]:
        assert (found.target["positive_class"], found.settings.split.group, "site" in found.left_out) == expected
    assert pinned.settings.data.path is None

    file.write_text(f"{text}# reviewed\n")
    assert "overwrite=true" in project.refuses("init", "visits.csv", "target")
    assert file.read_text().endswith("# reviewed\n")
    project.run("init", "visits.csv", "target", "overwrite=true")
    assert file.read_text() == text
    table.assign(patient_id=range(240)).to_csv(tmp_path / "other.csv", index=False)
    assert project.run("init", "other.csv", "target").stdout.endswith("run: deltasweep train data=other\n")
    assert config_of(project, "other.csv", "target")["split"]["group"] == "none"
    assert config_of(project)["split"]["group"] == "patient_id"
    assert "in brackets" in project.refuses("init", "visits.csv", "target", "data.drop=age,ward")
    assert "not tracking.uri" in project.refuses("init", "visits.csv", "target", "tracking.uri=http://a:b@c")
    assert "deltasweep's own" in Project(ROOT).refuses("init", str(tmp_path / "visits.csv"), "target")


@pytest.mark.soak
@pytest.mark.parametrize(
    ("table", "typed"),
    [
        (visits(), ["weight"]),
        (visits(), ["age", "data.event=target", "data.positive=[left]"]),
        (reviews(), ["target"]),
        (visits(), ["target", "data.derive={ratio:'weight / age'}", "data.where='age > 35'"]),
        (visits().drop(columns=["age", "weight", "patient_id", "admitted"]), ["target"]),
    ],
)
def test_a_bare_train_after_init_gives_what_the_file_and_target_give(project, no_report, table, typed):
    table.to_csv(project.folder / "2024.csv", index=False)
    before = json.loads(project.run("train", "2024.csv", *typed, *QUICK, "--json").stdout)
    project.run("init", "2024.csv", *typed)
    after = project.run("train", *QUICK, "--json")
    assert json.loads(after.stdout)["metrics"] == before["metrics"]
    assert "Using conf/train.yaml and conf/data/table_2024.yaml." in after.stderr


@pytest.mark.soak
def test_odd_names_stay_text_in_a_tuned_run_and_its_rerun_needs_no_folder(project, no_report):
    path, target, constant = "data/a=b, 'é' ${x}.csv", 'Größe "x"=${oc.env:HOME}, y', "${nothing}: #1"
    (project.folder / "data").mkdir()
    table = patients(60).rename(columns={"target": target}).assign(**{constant: 1})
    table.to_csv(project.folder / path, index=False)
    quick = ["experiment=auto", "split.folds=2", "--json"]
    typed = json.loads(project.run("train", path, target, *quick).stdout)
    project.run("init", path, target)
    bare = json.loads(project.run("train", *quick).stdout)
    assert (bare["experiment"], bare["data"]["target"]) == ("tuned", target)
    assert bare["metrics"] == pytest.approx(typed["metrics"], rel=1e-9)
    shutil.rmtree(project.folder / "conf")
    again = json.loads(project.run("rerun", f"run={bare['run_id']}", "--json").stdout)
    assert again["metrics"] == pytest.approx(bare["metrics"], rel=1e-9)


@pytest.mark.soak
def test_groups_are_swept_and_every_command_finds_the_folders_store(project, no_report):
    with_files(project, TEAM)
    for name in ("churn", "wide"):
        patients().to_csv(project.folder / f"{name}.csv", index=False)
    swept = project.run("train", "-m", "data=churn,wide", "model=mlp,big", *QUICK, "--json")
    assert "conf/data/churn.yaml, conf/data/wide.yaml and conf/model/big.yaml" in swept.stderr
    document = json.loads(swept.stdout)
    assert [each["data"]["target"] for each in document["winners"]] == ["target", "age"]
    assert len(document["leaderboard"]) == 4 and project.client.get_experiment_by_name("team")
    assert [run["run_id"] for run in json.loads(project.run("runs", "--json").stdout)] == [document["run_id"]]
    assert "Did you mean churn?" in project.refuses("train", "data=chrun")


@pytest.mark.soak
def test_a_rerun_takes_a_frames_table_and_stops_at_changed_data(project, no_report):
    table = patients()
    with project.entered():
        first = train(table, train__epochs=10, track=True)
    rerun = ["rerun", f"run={first.run_id}", "saved table.csv", "--json"]
    table.to_csv(project.folder / rerun[2], index=False)
    assert json.loads(project.run(*rerun).stdout)["metrics"] == pytest.approx(first.metrics)

    table[1:].to_csv(project.folder / rerun[2], index=False)
    assert "add confirm=true" in project.refuses(*rerun) and len(project.runs()) == 2
    assert "data_changed" in project.run(*rerun, "confirm=true").stdout
