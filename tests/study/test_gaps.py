"""A prediction interval allows for an empty column that matters, wherever the model runs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import assert_page_predicts, assert_same, onnx_predictions, opened

import deltasweep
from deltasweep.export.onnx_model import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


def customers(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.normal(size=rows), "idle": random.normal(size=rows)})
    table["smoker"] = random.choice(["no", "yes"], rows, p=[0.8, 0.2])
    return table.assign(target=3 * table.age + 12 * (table.smoker == "yes") + random.normal(size=rows))


@pytest.fixture(scope="module")
def model():
    settings = {"model.hidden": [], "train.epochs": 80, "split.folds": 3}
    return deltasweep.train(customers(800, 0), settings=settings, track=False).model


@pytest.mark.parametrize("empty", [["smoker"], ["age"], ["age", "smoker"], ["idle"]])
def test_the_interval_holds_as_promised(model, empty):
    new = customers(3000, 1).assign(**dict.fromkeys(empty, np.nan))
    said = model.predict(new)
    assert 0.85 < new.target.between(said.prediction_low, said.prediction_high).mean() < 0.97


def test_it_warns_of_the_columns_that_matter_and_an_older_model_of_all(model):
    rows = customers(3, 1).assign(smoker=["no", None, "yes"], idle=[None, 1, 1])
    with pytest.warns(deltasweep.Notice) as notices:
        model.predict(rows)
    assert [str(each.message) for each in notices] == [
        "'smoker' is empty in 1 row, and never was in training. The interval is wider there."
    ]
    with pytest.warns(deltasweep.Notice, match="may be far too narrow") as notices:
        replace(model, rule=replace(model.rule, gap_factors=None)).predict(rows)
    assert len(notices) == 2


def test_onnx_widens_as_predict_does(model):
    rows = with_gaps()
    assert_same(onnx_predictions(to_onnx(model), rows), model.predict(rows))


@pytest.mark.slow
def test_the_calculator_widens_as_predict_does_and_says_so(model, browser, project):
    for name, content in model.files().items():
        (project.folder / name).write_bytes(content)
    project.run("export", "model=.", "output=model.html")
    rows = with_gaps()
    with opened(browser, project.folder / "model.html") as page:
        assert_page_predicts(page, rows, model.predict(rows))
        assert "wider because of the empty fields" in page.locator("#result").inner_text()


def with_gaps():
    return pd.DataFrame({"age": [1, np.nan, 1, np.nan], "idle": 0.0, "smoker": ["no", "yes", None, None]})
