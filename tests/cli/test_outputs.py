"""What the commands write: nothing of the user's is replaced, and no password reaches the disk."""

import json
import os
from pathlib import Path

import openpyxl
import pytest
import yaml
from support import free_port, patients, train

from deltasweep.errors import UserError, redact

pytestmark = pytest.mark.slow

QUICK = ["data.path=a.csv", "train.epochs=3", "split.folds=2", "model.hidden=[2]"]
PREDICT = ["predict", "input=a.csv"]
SECRET = "tr0ub4dor"


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.setattr("deltasweep.report.page.make_report", lambda *_, **__: {"report.html": b"<p>A report"})
    patients(60).to_csv(project.folder / "a.csv", index=False)
    return project


@pytest.fixture
def trained(project):
    project.run("train", *QUICK)
    return project


@pytest.mark.parametrize(
    "name",
    [
        "p.csv",
        "p.xlsx",
        "index.html",
        *(pytest.param(name, marks=pytest.mark.soak) for name in ("p.parquet", "m.onnx")),
    ],
)
def test_only_our_own_unchanged_output_is_replaced(trained, name):
    command, file = [*(PREDICT if name.startswith("p.") else ["export"]), f"output={name}"], trained.folder / name
    file.touch()
    trained.run(*command)
    trained.run(*command)
    if name == "p.xlsx":
        book = openpyxl.load_workbook(file)
        book.create_sheet("my notes")
        book.save(file)
    else:
        file.write_bytes(file.read_bytes().replace(b"o", b"0", 1))
    mine = file.read_bytes()
    assert "overwrite=true" in trained.refuses(*command, "model=absent")  # before the model is looked for
    assert "true or false" in trained.refuses(*command, "overwrite=no")
    assert file.read_bytes() == mine
    trained.run(*command, "overwrite=true")
    assert file.read_bytes() != mine


def test_a_table_that_only_looks_like_our_output_stays(trained):
    trained.run(*PREDICT, "output=p.csv")
    (trained.folder / "train.csv").write_bytes((trained.folder / "p.csv").read_bytes())  # it has a `prediction`
    assert "overwrite=true" in trained.refuses(*PREDICT, "output=train.csv")
    assert "names the input file" in trained.refuses(*PREDICT, "output=a.csv", "overwrite=true")


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("report.html", ["hydra.run.dir=site"]),
        ("config.yaml", ["hydra.run.dir=.", "hydra.output_subdir=site"]),
        ("report.html", ["-m", "hydra.sweep.dir=site"]),
        ("multirun.yaml", ["-m", "hydra.sweep.dir=site"]),
    ],
)
@pytest.mark.soak
def test_training_leaves_a_users_file_in_the_folder_that_they_chose(project, name, place):
    (project.folder / "site").mkdir()
    (file := project.folder / "site" / name).write_text("mine")
    assert "overwrite=true" in project.refuses("train", *QUICK, *place)
    assert file.read_text() == "mine" and not project.runs()
    project.run("train", *QUICK, *place, "overwrite=true")
    project.run("train", *QUICK, *place)
    assert file.read_text() != "mine"


def test_a_result_saves_its_report_over_nothing_else(project):
    result = train(patients(60), {"train.epochs": 3, "split.folds": 2})
    (page := project.folder / "index.html").write_text("mine")
    with pytest.raises(UserError, match="overwrite"):
        result.save_report(page)
    assert page.read_text() == "mine"
    assert result.save_report(page, overwrite=True).read_text() == result.save_report(page).read_text() != "mine"


@pytest.mark.parametrize(
    "uri",
    [
        "https://{}@host/a.csv",
        "https:/ann:{}@host/a.csv",
        "https://host/a.csv?sv=1&sig={}&se=2",
        "https://host/a.csv?access_token={}",
        "s3://bucket/a.csv?X-Amz-Signature={}",
        "postgresql://db/x?sslpassword={}",
        "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3D{}",
    ],
)
def test_a_secret_is_hidden_wherever_a_uri_has_it(uri):
    assert redact(uri.format(SECRET)) == uri.format("***")


def test_what_is_no_secret_stays():
    for text in ("a=models:/m@old,b=models:/m@new", "http://host:5000/#/runs?a=1&viewStateShareKey=2&orderByKey=x"):
        assert redact(text) == text


def leaks(project, *finished):
    """The files, names of files and messages that hold the secret."""
    paths = [path for path in project.folder.rglob("*") if "conf" not in path.parts]
    found = [path for path in paths if SECRET in path.name or (path.is_file() and SECRET.encode() in path.read_bytes())]
    return found + [each.args for each in finished if SECRET in each.stdout + each.stderr]


@pytest.mark.parametrize(
    "launcher",
    ["fused", "basic", *(pytest.param(name, marks=pytest.mark.soak) for name in ("joblib", "submitit_local"))],
)
def test_no_sweep_writes_a_password(project, launcher):
    """SQLite ignores the query, so the sweep runs to its end. One password is typed, and one is in a config."""
    (project.folder / "conf/experiment").mkdir(parents=True)
    preset = f"# @package _global_\nsource: https://ann:{SECRET}@host/a.csv\n"
    (project.folder / "conf/experiment/mine.yaml").write_text(preset)
    sweep = ["-m", "--config-dir=conf", "experiment=mine", "train.lr=0.1,0.3", f"hydra/launcher={launcher}"]
    named = ["hydra.sweep.subdir=${hydra.job.override_dirname}", f"tracking.uri='{project.uri}?password={SECRET}'"]
    finished = project.run("train", *QUICK, *sweep, *named, process=launcher not in ("fused", "basic"))
    assert len(list(project.folder.glob("multirun/**/.hydra/*.yaml"))) == 6
    assert not leaks(project, finished)


@pytest.mark.soak
def test_no_command_writes_a_password(project):
    store, url = f"tracking.uri='{project.uri}?password={SECRET}'", f"https://ann:{SECRET}@host/a.csv?token={SECRET}"
    finished = [
        project.run("train", *QUICK, store, f"+source='{url}'"),
        project.run("train", *QUICK, store, "-m", "hydra/sweeper=basic"),
        project.run("train", store, "--cfg", "all"),
        project.run("predict", "input=a.csv", "output=p.csv", store, "-m"),
        project.run("evaluate", "input=a.csv", store, "hydra.output_subdir=.hydra"),
        project.run("drift", "input=a.csv", store, "--json"),
        project.run("export", "output=model", store),
        project.run("rerun", f"run={project.runs('run')[0].info.run_id}", store),
    ]
    failed = [
        project.finish("train", f"data.path='{url}'"),
        project.finish("train", *QUICK, f"split.test_path='{url}'"),
        project.finish("train", *QUICK, f"tracking.uri=postgresql://ann:{SECRET}@127.0.0.1:{free_port()}/runs"),
        project.finish("predict", f"input='{url}'", "output=p.csv"),
    ]
    assert [each.returncode for each in failed] == [1] * 4
    assert not leaks(project, *finished, *failed)


@pytest.mark.soak
def test_no_report_or_table_holds_a_password(new_project):
    project = new_project()  # with real reports
    patients(60).to_csv(project.folder / "a.csv", index=False)
    patients(90, seed=1).to_csv(project.folder / "b.csv", index=False)
    finished = [project.run("train", *QUICK, "-m", f"+source='http://a:{SECRET}@host/1','http://a:{SECRET}@host/2'")]
    project.run("export", "output=model")
    uri = f"'file://{project.folder}/model?token={SECRET}'"
    finished += [
        project.run("train", *QUICK, "data.path=b.csv", f"model.start={uri}"),
        project.run("evaluate", "input=b.csv", f"model={uri}", "--json"),
        project.run("predict", "input=b.csv", "output=p.csv", f"model={uri}"),
    ]
    assert not leaks(project, *finished)


@pytest.mark.soak
def test_rerun_runs_only_code_that_is_named_again(project):
    (project.folder / "mine.py").write_text(
        "import deltasweep\nsoft = deltasweep.Activation(lambda z: z.tanh(), lambda z, a: 1 - a**2)\n"
    )
    for words in (["model.activation=mine.py:soft"], ["model.activation=relu,mine.py:soft", "-m"]):
        first = json.loads(project.run("train", *QUICK, *words, "--json").stdout)
        rerun = ["rerun", f"run={first['run_id']}", "--json"]
        advice = project.refuses(*rerun).split()[-1]
        assert advice == words[0]
        reordered = advice.replace("relu,mine.py:soft", "mine.py:soft,relu")
        assert json.loads(project.run(*rerun, reordered).stdout)["metrics"] == first["metrics"]


def test_a_stored_config_cannot_make_hydra_import_a_package(trained, monkeypatch):
    monkeypatch.syspath_prepend(trained.folder)
    (trained.folder / "planted.py").write_text("open('ran', 'w').close()")
    (run,) = trained.runs()
    config = next(trained.folder.glob(f"mlruns/**/{run.info.run_id}/artifacts/config.yaml"))
    keys = {"hydra.searchpath": ["pkg://planted"], "model.activation": "planted.py:f"}
    config.write_text(config.read_text() + yaml.dump(keys))
    trained.run("rerun", f"run={run.info.run_id}")
    assert not (trained.folder / "ran").exists()


class Recorder:
    """A callback of Hydra's."""

    def __getattr__(self, event):
        def record(job_return=None, **_):
            if job_return:
                with Path(os.environ["EVENTS"]).open("a") as file:
                    print(json.dumps([event, job_return.status.name, job_return._return_value], default=str), file=file)

        return record


def events_of(project, *arguments):
    file = project.folder / "events"
    callback = f"+hydra.callbacks.mine._target_={__name__}.Recorder"
    finished = project.finish("train", *QUICK, callback, *arguments, env={"EVENTS": str(file)})
    assert "overrides" not in finished.stderr
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_hydras_callbacks_hear_of_a_failure(project):
    events = events_of(project, "data.target=absent")
    assert [event[:2] for event in events] == [["on_job_end", "FAILED"], ["on_run_end", "FAILED"]]
    assert "absent" in events[0][2]


def test_a_launched_job_reports_its_score_or_its_failure(project):
    diverging = ["train.lr=0.1,1e6", "train.epochs=30", "model.activation=relu"]
    good, bad = events_of(project, "-m", "hydra/launcher=basic", *diverging)
    children = {child.info.status: child for child in project.children(project.runs("sweep")[0])}
    assert good[1:] == ["COMPLETED", children["FINISHED"].data.metrics["cv_log_loss"]]
    assert bad[1] == "FAILED" and "diverged" in bad[2].lower()
