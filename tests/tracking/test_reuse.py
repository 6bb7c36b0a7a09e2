"""With tracking.resume, nothing that the experiment has finished trains again."""

import json
import shutil

import pandas as pd
import pytest
from example_tables import two_halves

from deltasweep.executors.threads import ThreadExecutor

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

TRAIN = ["train", "train.epochs=8", "split.folds=2", "--json"]
RESUME = "tracking.resume=last"


@pytest.fixture
def train(project, monkeypatch):
    """Runs a command, and returns the learning rates that really trained, and its document."""
    rates, real = [], ThreadExecutor.train

    def counted(executor, work):
        rates.extend(trial.settings.train.lr for trial in work.trials)
        return real(executor, work)

    def run(*words):
        rates.clear()
        document = json.loads(project.run(*TRAIN, *words).stdout)
        return sorted(set(rates)), document

    monkeypatch.setattr(ThreadExecutor, "train", counted)
    return run


def test_shifted_narrower_and_wider_grids_train_only_what_is_new(project, train):
    train("train.lr=0.1")
    assert train("-m", "train.lr=0.1,0.2", RESUME, "+note=a")[0] == [0.2]
    assert train("-m", "train.lr=0.2,0.3", RESUME, "+note=a")[0] == [0.3]
    others = ["+note=b", "tracking.tags={team:risk}", "evaluate.require={cv_roc_auc:'>0'}", "fail_on=[wrong_gradient]"]
    trained, narrow = train("-m", "train.lr=0.1,0.3", RESUME, *others)
    assert trained == []
    sweep = project.client.get_run(narrow["run_id"])
    assert [(run.data.params["note"], run.data.tags["team"]) for run in project.children(sweep)] == [("b", "risk")] * 2
    originals = [project.client.get_run(run.data.tags["reused_run_id"]) for run in project.children(sweep)]
    assert sorted(run.data.params["train.lr"] for run in originals) == ["0.1", "0.3"]

    trained, wide = train("-m", "train.lr=0.1,0.2,0.3,0.4", RESUME, *others)
    assert (trained, wide["run_id"]) == ([0.4], narrow["run_id"])
    assert "(2 jobs)" in sweep.info.run_name and "(4 jobs)" in project.client.get_run(wide["run_id"]).info.run_name
    trained, anew = train("-m", "train.lr=0.1,0.2,0.3,0.4")
    assert len(trained) == 4 and wide["metrics"] == pytest.approx(anew["metrics"], rel=1e-4)


@pytest.mark.soak
def test_a_blend_of_reused_configurations_is_that_of_new_ones_and_outlives_their_sweeps(project, train):
    table = two_halves()
    table.to_csv(project.folder / "t.csv", index=False)
    sweep = ["-m", "data.path=t.csv", "train.bag=true", "model.hidden=[],[32]", "train.optimizer=adam"]
    earlier = [train(*sweep, f"train.lr={rates}")[1]["run_id"] for rates in ("0.03,0.5", "0.1")]
    blend = [*sweep, "train.lr=0.03,0.1", "evaluate.blend=true"]
    trained, reused = train(*blend, RESUME)
    project.run("runs", f"delete={','.join(earlier)}", "confirm=true")
    anew = train(*blend)[1]
    assert trained == [] and reused["metrics"] == pytest.approx(anew["metrics"], rel=1e-3, abs=1e-5)

    blends = [run for run in project.runs("configuration") if run.info.run_name == "blend"]
    pd.testing.assert_frame_equal(*(project.pyfunc(run).predict(table) for run in blends), atol=1e-4)
    for part in pd.read_csv(project.artifact(blends[1], "blend.csv")).run_id.dropna():
        assert project.client.get_run(part).data.tags["mlflow.parentRunId"] == reused["run_id"]


@pytest.mark.soak
def test_what_is_not_whole_or_not_the_same_trains_again(project, train):
    train("train.lr=0.1", "train.refit=all")  # its model is no longer that of its scores
    assert 0.1 in train("-m", "train.lr=0.1,0.2", "train.refit=all", RESUME)[0]
    assert not any("reused_run_id" in run.data.tags for run in project.runs())

    train("-m", "train.lr=0.1,0.2")
    (lost,) = (run for run in project.runs("configuration")[:2] if run.info.run_name == "lr=0.1")
    shutil.rmtree(project.database.parent / "artifacts" / lost.info.run_id / "artifacts/model")
    assert train("-m", "train.lr=0.1,0.2", RESUME, "+note=a")[0] == [0.1]
    assert train("-m", "train.lr=0.1,0.2", RESUME, "split.seed=1")[0] == [0.1, 0.2]
    assert train("-m", "train.lr=0.1,0.2", RESUME, "tracking.experiment=other")[0] == [0.1, 0.2]

    sweep = project.client.get_run(train("-m", "train.lr=0.1,0.2", RESUME)[1]["run_id"])
    handed = project.client.create_run(sweep.info.experiment_id).info.run_id  # as by mlflow run
    project.run(*TRAIN, "-m", "train.lr=0.1,0.2", RESUME, env={"MLFLOW_RUN_ID": handed})
    sweep = project.client.get_run(handed)
    assert ["reused_run_id" in child.data.tags for child in project.children(sweep)] == [True, True]
    project.client.create_registered_model("theirs")
    project.client.create_model_version("theirs", f"{sweep.info.artifact_uri}/model")
    trained, document = train("-m", "train.lr=0.1,0.2,0.3", f"tracking.resume={handed}")
    assert trained == [0.3] and document["run_id"] != handed

    rows = train("-m", "train.lr=0.001,0.002,0.5,1", "search.prune=true")[1]["leaderboard"]
    assert {row["train.lr"] for row in rows if row["stopped"]} >= {0.001, 0.002}
    assert train("-m", "train.lr=0.001,0.002", "search.prune=true", RESUME)[0] == [0.001, 0.002]
