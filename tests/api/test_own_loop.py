"""A `Network` from the user's own loop, as a model: scored on the test rows alone, logged and exported."""

import numpy as np
import pandas as pd
import pytest
import torch
from arrays import shapes_unchecked
from exported import assert_same, onnx_predictions
from sklearn.metrics import log_loss
from support import patients, train

import deltasweep
from deltasweep import Network, UserError

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")

TABLE = patients()[["weight", "ward", "age", "target"]]  # not in the order in which training takes them
QUICK = {"split.folds": 2, "train.epochs": 3}


@pytest.fixture(scope="module")
def result():
    with shapes_unchecked():
        return train(TABLE, QUICK)


def trained(network, x, labels):
    optimizer = torch.optim.Adam(network.parameters(), lr=0.05)
    for _ in range(15):
        optimizer.zero_grad()
        network.cost(x, labels).backward()
        optimizer.step()
    return network


@shapes_unchecked()
def test_the_model_is_the_network_and_only_the_test_rows_are_scored(result):
    x, labels = result.training_tensors()
    is_test = (result.predictions["split"] == "test").to_numpy()
    assert labels.tolist() == (TABLE.target[~is_test] == "yes").tolist()
    network = trained(Network(x.shape[1], [5, 4], activation="gelu", norm="layer", skip=True, seed=0), x, labels)
    mine = result.with_network(network)

    predicted = mine.model.predict(TABLE).probability_yes
    np.testing.assert_allclose(predicted[~is_test], network.probabilities(x)[:, 1].detach(), atol=1e-5)
    assert (mine.predictions["split"] == "test").tolist() == is_test.tolist()
    assert mine.metrics["test_log_loss"] == pytest.approx(log_loss(TABLE.target[is_test], predicted[is_test]))
    assert not [name for name in mine.metrics if "cv_" in name]
    torch.testing.assert_close(Network.from_model(mine.model)(x), network(x), atol=1e-4, rtol=0)


@shapes_unchecked()
def test_rows_that_its_start_has_learnt_from_are_not_scored(result):
    on_all_rows = train(TABLE, QUICK | {"split.test_size": 0, "split.folds": 0}).model
    mine = result.with_network(Network.from_model(on_all_rows))
    assert not [name for name in mine.metrics if name.startswith(("test_", "cv_"))]


@shapes_unchecked()
def test_a_number_comes_back_in_its_units_and_a_split_by_time_refits_nothing():
    table = TABLE.assign(target=np.exp(TABLE.age / 20 + TABLE.weight / 50), day=np.arange(120))
    first = train(table, QUICK | {"data.transform": "log", "split.time": "day", "train.bag": True})
    x, labels = first.training_tensors()
    network = trained(Network(x.shape[1], [], output="linear", seed=0), x, labels)
    logs = np.log(table.target[:96])
    expected = np.exp(network(x)[:, 0].detach().numpy() * logs.std(ddof=0) + logs.mean())
    mine = first.with_network(network)
    np.testing.assert_allclose(mine.model.predict(table[:96]).prediction, expected, rtol=1e-4)
    assert mine.predictions.index[mine.predictions["split"] == "test"].tolist() == [*range(96, 120)]


def test_a_network_of_another_shape_is_told_the_right_one(result):
    inputs = result.training_tensors()[0].shape[1]
    for wrong in (Network(inputs + 1), Network(inputs, classes=3), Network(inputs, output="linear")):
        with pytest.raises(UserError, match=rf"need a Network\(inputs={inputs}, classes=2\)"):
            result.with_network(wrong)


def test_the_tables_have_the_cost_curves(result):
    curves = result.tables["cost_curves"]
    assert curves.columns.tolist() == ["configuration", "epoch", "train_cost", "val_cost"]
    assert curves.epoch.tolist() == [0, 1, 2, 3]
    assert curves.val_cost.iloc[-1] == pytest.approx(result.metrics["cv_log_loss"], rel=1e-5)


@pytest.mark.soak
def test_it_is_logged_and_exported(project):
    with project.entered():
        first = train(TABLE, QUICK, track=True)
        x, labels = first.training_tensors()
        mine = first.with_network(trained(Network(x.shape[1]), x, labels), {"tracking.register": "mine@best"})
        stored = deltasweep.load("models:/mine@best")
    rows = TABLE.drop(columns="target")
    assert mine.run_id not in (None, first.run_id)
    assert "figures/cost_curves.png" in first.report.keys() - mine.report.keys()
    assert b"Run the Python program" in mine.report["report.html"]
    assert "Run that program again" in project.refuses("rerun", f"run={mine.run_id}")
    pd.testing.assert_frame_equal(stored.predict(rows), mine.model.predict(rows))
    project.run("export", "model=models:/mine@best", "output=mine.onnx")
    assert_same(onnx_predictions((project.folder / "mine.onnx").read_bytes(), rows), stored.predict(rows))
