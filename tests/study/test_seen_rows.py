"""No test_ or cv_ score counts a row that the model was trained on, however the model is named."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from support import patients, train

import deltasweep
from deltasweep import UserError

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")

QUICK = {"train.epochs": 5, "split.folds": 2}
# Rare categories and mixed spellings are not stored as they were written, and must not hide a training row.
TABLE = patients(100).assign(smoker=["yes", "N", "Y", "no"] * 25, job=[*["cook"] * 90, *"ABCDEFGHIJ"])


def scored(metrics):
    return [name for name in metrics if name.startswith(("test_", "cv_"))]


def loss_on(rows, model):
    return log_loss(rows.target, model.predict(rows).probability_yes)


@pytest.mark.slow
def test_by_uri_by_folder_and_in_a_chain_of_starts(project, new_project, no_report):
    with project.entered():
        sweep = {"train.lr": [0.1, 0.3]}
        first = train(TABLE, QUICK, sweep=sweep, track=True)
    tested = TABLE[first.predictions.split == "test"]
    elsewhere = new_project()
    sent = elsewhere.folder / "sent"
    project.run("export", f"output={sent}/")
    child = project.children(project.runs("sweep")[0])[0]
    with project.entered():
        for name in (f"runs:/{first.run_id}/model", f"runs:/{child.info.run_id}/model", sent):
            model = deltasweep.load(name)
            found = deltasweep.evaluate(model, TABLE)
            assert found.metrics["test_log_loss"] == pytest.approx(loss_on(tested, model))
            assert (found.metrics["overlap_rows"], len(found.predictions)) == (80, 100)

    TABLE.to_csv(elsewhere.folder / "t.csv", index=False)
    metrics = json.loads(elsewhere.run("evaluate", "input=t.csv", "model=sent", "--json").stdout)["metrics"]
    assert metrics["test_log_loss"] == pytest.approx(first.metrics["test_log_loss"])
    assert deltasweep.compare(sent, first, TABLE).rows == 20

    more = patients(100, seed=1).assign(smoker="no", job="cook")
    with elsewhere.entered():
        second = train(more, QUICK | {"model.start": "sent"}, track=True)
        elsewhere.run("export", "output=second/")
        both = pd.concat([TABLE, more], ignore_index=True)
        third = train(both, QUICK | {"model.start": "second", "split.seed": 3})
    never_trained_on = [*tested.index, *(100 + more.index[second.predictions.split == "test"])]
    assert third.winners[0].test.rows.tolist() == never_trained_on and "cv_log_loss" not in third.metrics

    # Without its fingerprints, as from an earlier release, only its own store can tell.
    (sent / "training_rows.npy").write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        deltasweep.load(sent)
    (sent / "training_rows.npy").unlink()
    found = deltasweep.evaluate(sent, TABLE)
    assert not scored(found.metrics) and "does not say which rows" in found.verdict
    assert found.metrics["unverified_log_loss"] == pytest.approx(loss_on(TABLE, first.model))
    shutil.copy(elsewhere.folder / "t.csv", project.folder)
    metrics = json.loads(project.run("evaluate", "input=t.csv", f"model={sent}", "--json").stdout)["metrics"]
    assert metrics["test_log_loss"] == pytest.approx(first.metrics["test_log_loss"])


@pytest.mark.parametrize("refit", [None, "all"])
def test_a_blend_of_bags_knows_the_rows_of_all_its_parts(refit):
    settings = QUICK | {"train.bag": True, "evaluate.blend": True, "train.refit": refit}
    result = train(TABLE, settings, sweep={"seed": [0, 1], "split.seed": [0]})
    found = deltasweep.evaluate(result.model, TABLE)
    if refit:
        assert not scored(found.metrics) and found.metrics["overlap_rows"] == 100
        assert "there is no test score" in found.verdict and "test rows" not in found.verdict
    else:
        assert found.metrics["test_log_loss"] == pytest.approx(result.metrics["test_log_loss"])


def test_a_table_of_few_distinct_rows_is_told_from_a_new_one_by_their_numbers():
    cells = np.random.default_rng(0).integers(2, size=(1000, 6))
    table = pd.DataFrame(cells).add_prefix("x").rename(columns={"x5": "target"})
    model = train(table[:500], QUICK).model
    assert not scored(deltasweep.evaluate(model, table[:500].iloc[::-1]).metrics)
    new = deltasweep.evaluate(model, table[500:])
    assert "test_log_loss" in new.metrics and "On 500 rows" in new.verdict
