"""Models with an embedding, norms and skips: stored, exported and trained further."""

import numpy as np
import pytest
from arrays import shapes_unchecked
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from random_models import save
from support import patients, train

from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.model import Model

pytestmark = [pytest.mark.studies, pytest.mark.filterwarnings("ignore::deltasweep.Notice")]

TABLE = patients().assign(smokes=lambda rows: rows.age % 2)[["weight", "ward", "smokes", "age", "target"]]
ROWS = TABLE.drop(columns="target")[:12].assign(weight=lambda rows: rows.weight.mask(rows.index == 3))
QUICK = {"split.folds": 2, "train.epochs": 5, "train.lr": 0.05}
NETWORK = {"model.hidden": [4, 6, 3], "model.frequency_scale": 1, "model.norm": "layer", "model.skip": True}


@pytest.fixture(scope="module")
def result():
    with shapes_unchecked():
        return train(TABLE, QUICK | NETWORK | {"model.ensemble": 2, "model.scales": True, "encode.bins": 3})


def test_the_stored_model_and_onnx_predict_what_training_scored(result, tmp_path):
    model = Model.load(save(result.model, tmp_path))
    columns = model.encoder.input_columns[model.parts[0].networks.embedding.numbers]
    assert [model.schema.columns[n].name for n in columns] == ["age", "weight"]
    trained_on = TABLE[result.predictions["split"] == "train"]
    scored = result.winners[0].candidate.outcome.outputs.in_sample[:, 1]
    np.testing.assert_allclose(model.predict(trained_on).probability_yes, scored, atol=1e-5)
    assert_same(onnx_predictions(to_onnx(model), ROWS), model.predict(ROWS))
    assert result.metrics["gradient_error"] < 1e-6


@pytest.mark.soak
def test_the_calculator_predicts_the_same(result, tmp_path, browser):
    (tmp_path / "page.html").write_bytes(to_calculator(result.model, {}))
    with opened(browser, tmp_path / "page.html") as page:
        assert_page_predicts(page, ROWS, result.model.predict(ROWS))


@shapes_unchecked()
def test_a_warm_start_takes_all_of_its_tensors(result, tmp_path):
    barely = QUICK | {"train.epochs": 1, "train.lr": 1e-12, "split.folds": 0}
    again = train(TABLE, barely | {"model.start": str(save(result.model, tmp_path))})
    np.testing.assert_allclose(again.model.predict(ROWS).probability_yes, result.model.predict(ROWS).probability_yes)
