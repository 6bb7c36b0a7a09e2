"""The real default: a file and a target, and no key about the network."""

import json

import pytest
from support import patients, train

from deltasweep.config.library import jobs_of
from deltasweep.settings import limits, size

pytestmark = pytest.mark.studies


@pytest.mark.soak
def test_a_file_and_a_target_give_one_run_of_tuned_that_can_be_repeated(project):
    patients(60).to_csv(project.folder / "t.csv", index=False)
    finished = project.run(
        "train", "data.path=t.csv", "experiment=auto", "split.folds=2", "hydra.run.dir=here", "--json"
    )
    said, document = [line for line in finished.stderr.splitlines() if " ... " not in line], json.loads(finished.stdout)
    assert said[0].startswith("Using experiment=tuned") and "experiment=plain" in said[0]
    assert document["experiment"] == "tuned" and len(document["leaderboard"]) == 6
    assert document["report"] == str(project.folder / "here" / "report.html")
    (run,) = project.runs()
    assert (run.info.run_name, run.data.params["experiment"]) == ("t: target, tuned, folds=2", "tuned")
    assert project.curve(run, "val_cost") and len(project.pyfunc(run).predict(patients(3))) == 3

    project.run("rerun", f"run={run.info.run_id}")
    again, _ = project.runs()
    assert (again.info.run_name, again.data.params["experiment"]) == (run.info.run_name, "tuned")
    assert again.data.metrics["test_log_loss"] == pytest.approx(run.data.metrics["test_log_loss"], rel=1e-4)
    project.run("compare", f"a={run.info.run_id}", f"b={again.info.run_id}")


def test_a_key_about_the_network_gives_plain(project, no_report):
    patients(60).to_csv(project.folder / "t.csv", index=False)
    said = project.run("train", "data.path=t.csv", "train.epochs=3").stdout
    assert said.startswith("Using experiment=plain, one small network, because you set train.epochs.")
    (run,) = project.runs()
    assert (run.data.params["experiment"], run.data.params["train.bag"]) == ("plain", "False")


@pytest.mark.parametrize(
    ("arguments", "rows", "networks"),
    [
        ([], 9_999, "deep smooth sparse wave ripple"),
        ([], 10_000, "deep periodic"),
        (["tracking.resume=last"], 10_000, "deep periodic"),
        (["seed=0,1"], 10_000, "deep deep periodic periodic"),
        (["model=tuned/deep,tuned/wave,tuned/periodic"], 10_000, "deep wave periodic"),
    ],
)
def test_the_rows_choose_the_networks_unless_the_user_does(arguments, rows, networks):
    jobs = jobs_of(["experiment=tuned", *arguments]).for_rows(rows)
    assert [job.swept["model"].removeprefix("tuned/") for job in jobs.listed] == networks.split()


def test_a_long_frame_gets_the_periodic_network(monkeypatch):
    monkeypatch.setattr(size, "LONG_TABLE", 60)
    result = train(patients(60), {"split.folds": 2, "evaluate.baselines": []}, preset="auto")
    assert result.verdict.startswith("Using experiment=tuned") and result.preset == "tuned"
    assert {trial.settings.model.frequency_scale for trial in result.winners[0].trials} == {None, 1}


def test_a_table_that_only_tuned_cannot_take_gets_plain(monkeypatch):
    monkeypatch.setattr(limits, "ENCODED_COLUMNS", 8)
    result = train(patients(60), preset="auto")
    assert result.preset == "plain" and result.metrics == train(patients(60)).metrics
    assert result.verdict.startswith("Using experiment=plain, one small network, because tuned does not fit this table")
    assert "; the limit is 8)." in result.verdict.partition("\n")[0]
