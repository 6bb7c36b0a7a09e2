"""The API, blends and regression on a real store."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from example_tables import awkward, stays, two_halves
from sklearn import metrics as sk
from support import patients

import deltasweep
from deltasweep import Notice
from deltasweep.data.reading.table import HEART

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::deltasweep.Notice")]


train = partial(support.train, train__epochs=30)


def test_a_frame_gives_the_commands_numbers_and_stays_as_it_was(project, no_report):
    frame = awkward()
    with pytest.warns(Notice, match="1 row with no label"):
        result = train(frame, target="outcome", sweep={"train.lr": np.array([0.1, 0.5])})
    pd.testing.assert_frame_equal(frame, awkward())

    frame.to_csv(project.folder / "t.csv", index=False)
    shown = project.run("train", "-m", "data.path=t.csv", "data.target=outcome", "train.epochs=30", "train.lr=0.1,0.5")
    (parent,) = project.runs("sweep")
    assert json.loads(project.artifact(parent, "metrics.json").read_text()) == result.metrics
    assert str(result.verdict) in shown.stdout and result.run_id is None
    assert result.leaderboard["train.lr"].tolist() == [0.5, 0.1]
    stored = pd.read_csv(project.artifact(parent, "predictions.csv"))
    np.testing.assert_allclose(stored.probability_yes, result.predictions.probability_yes, rtol=1e-12)
    pd.testing.assert_frame_equal(result.model.predict(frame), project.pyfunc(parent).predict(frame).iloc[:, :-1])


def test_a_tracked_model_is_loaded_by_default_by_uri_and_by_folder(project):
    frame = patients()
    with project.entered():
        result = train(frame, {"tracking.register": "wards@best"}, track=True)
        (run,) = project.runs()
        for name in (None, "models:/wards@best", f"runs:/{result.run_id}/model", project.artifact(run, "model")):
            pd.testing.assert_frame_equal(deltasweep.load(name).predict(frame), result.model.predict(frame))
    assert (run.info.run_id, run.info.status) == (result.run_id, "FINISHED")
    assert (
        result.save_report(project.folder / "r.html").read_bytes() == project.artifact(run, "report.html").read_bytes()
    )
    assert "trained on a DataFrame" in project.refuses("rerun", f"run={result.run_id}")


def test_a_blend_is_a_child_that_wins_and_is_served_resumed_and_repeated(project, no_report):
    table = two_halves()
    table.to_csv(project.folder / "t.csv", index=False)
    sweep = ["train", "-m", "data.path=t.csv", "train.bag=true", "evaluate.blend=true", "model.hidden=[],[32]"]
    sweep += ["model.activation=relu", "train.optimizer=adam", "train.lr=0.03", "train.epochs=40", "split.folds=3"]
    project.run(*sweep, "train.l2_lambda=0")
    shown = project.run(*sweep, "train.l2_lambda=0,0.1", "tracking.resume=last", "tracking.register=halves").stdout

    parent, _ = project.runs("sweep")  # the first has train.l2_lambda=0 as a param, so it cannot be widened
    assert "2 of 4 configurations are already trained" in shown
    children = {child.info.run_name: child for child in project.children(parent)}
    blend = children.pop("blend")
    assert len(project.children(parent)) == 5 and parent.data.tags["winner_run_id"] == blend.info.run_id
    best_single = min(child.data.metrics["cv_log_loss"] for child in children.values())
    assert parent.data.metrics["blend_gain"] == pytest.approx(best_single - blend.data.metrics["cv_log_loss"])
    assert "ahead of the best single one" in shown

    members = pd.read_csv(project.artifact(blend, "blend.csv"))
    assert len(members) > 1 and members.weight.sum() == pytest.approx(1)
    each = [project.pyfunc(f"runs:/{run_id}/model").predict(table).probability_1 for run_id in members.run_id]
    project.run("predict", "input=t.csv", "output=out.csv", "model=models:/halves/1")
    for predicted in (project.pyfunc("models:/halves/1").predict(table), pd.read_csv(project.folder / "out.csv")):
        np.testing.assert_allclose(predicted.probability_1, members.weight @ np.array(each))

    project.run("rerun", f"run={blend.info.run_id}")
    assert project.runs("sweep")[0].data.metrics == pytest.approx(parent.data.metrics, abs=1e-4)


def test_a_search_is_resumed_registered_predicted_and_evaluated(project, no_report):
    table = stays()
    table.assign(target=table.target.map("${:,.2f}".format)).to_csv(project.folder / "t.csv", index=False)
    stays(100, seed=1).to_csv(project.folder / "new.csv", index=False)
    search = ["train", "data.path=t.csv", "train.lr=interval(0.05,0.3)", "search.round_size=2", "train.epochs=50"]
    assert "is predicted as a number" in project.run(*search, "search.trials=2").stdout
    project.run(*search, "search.trials=3", "tracking.resume=last", "tracking.register=cost@best")
    (parent,) = project.runs("sweep")
    assert parent.data.params["evaluate.metric"] == "cv_rmse"
    assert parent.data.metrics["cv_rmse"] == min(child.data.metrics["cv_rmse"] for child in project.children(parent))

    project.run("predict", "input=new.csv", "output=out.csv", "model=models:/cost@best")
    written, served = (
        pd.read_csv(project.folder / "out.csv"),
        project.pyfunc("models:/cost@best").predict(stays(100, 1)).drop(columns="warning"),
    )
    assert list(served) == ["prediction", "prediction_low", "prediction_high"]
    np.testing.assert_allclose(written[list(served)], served)
    scored = json.loads(project.run("evaluate", "input=new.csv", "--json").stdout)["metrics"]
    assert scored["test_rmse"] == pytest.approx(sk.root_mean_squared_error(written.target, written.prediction))


def test_evaluate_reports_the_rows_that_were_trained_on_and_the_score_without_them(project, no_report):
    heart = pd.read_csv(HEART)
    with project.entered():
        result = support.train(heart[:200], {"train.epochs": 30, "split.folds": 2}, track=True)
        loaded = deltasweep.load()
    unseen = heart.drop(index=result.predictions.query("split == 'train'").index)
    for model in (result.model, loaded):
        with pytest.warns(deltasweep.Notice, match="160 of these 303 rows match rows that the model was trained on"):
            found = deltasweep.evaluate(model, heart.iloc[::-1, ::-1])
        assert found.metrics["overlap_rows"] == 160 and "On 143 new rows" in found.verdict
        expected = sk.roc_auc_score(unseen.target, model.predict(unseen).probability_1)
        assert found.metrics["test_roc_auc"] == found.metrics["unseen_roc_auc"] == pytest.approx(expected)
    assert "On 143 new rows" in deltasweep.evaluate(loaded, unseen).verdict
