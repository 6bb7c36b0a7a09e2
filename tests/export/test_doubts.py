"""`predict`, the served model, ONNX and the calculator doubt the same rows, and read yes and no alike."""

import numpy as np
import pandas as pd
import pytest
from exported import assert_page_predicts, onnx_predictions, opened
from random_models import as_text, dataset_from, model_of, part_of, save

from deltasweep.data.new_rows import predict_table, read_new_table, settings_for
from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.pyfunc import ServedModel
from deltasweep.portable.regression import Band

ROWS = 120
DAYS = pd.Series(pd.date_range("2023-01-01", periods=ROWS))
TABLE = pd.DataFrame(
    {
        "weight": np.linspace(50, 110, ROWS).round(1),
        "stage": np.resize([1, 2, 3], ROWS),
        "insured": np.resize([0, 1, 1, 0, 1], ROWS),
        "smoker": np.resize(["yes", "no"], ROWS),
        "warning": np.resize(["None", "mild", "mild", "severe"], ROWS),
        "admitted": DAYS.astype(str),
        "discharged": (DAYS + pd.to_timedelta(np.resize([2, 3, 5, 7], ROWS), "D")).astype(str),
        "note": np.resize(["doing well", "sharp pain", "pain again"], ROWS),
    }
)
USUAL = TABLE.iloc[40].to_dict()
CASES = [
    ({}, ""),
    ({"smoker": "Y", "weight": 112, "note": "painful zzz"}, ""),
    ({"weight": -999}, "code read as missing: weight"),
    ({"stage": 2.5}, "not a whole number: stage"),
    ({"smoker": "maybe", "stage": 40}, "outside the training range: stage; unseen category: smoker"),
    ({"warning": ""}, "blank read as None: warning"),
    ({"admitted": "2043-01-01", "discharged": None}, "outside the training range: admitted"),
    ({"discharged": "2023-01-20"}, "outside the training range: days from admitted to discharged"),
    ({"note": "zzz qqq"}, "unknown words: note"),
    ({"note": ""}, ""),
    (dict.fromkeys(["stage", "insured", "smoker", "admitted", "discharged"]), "nearly empty row"),
]
NEW = pd.DataFrame([USUAL | change for change, _ in CASES])
MARKS = [mark for _, mark in CASES]


def model_for(target, rule=None):
    dataset = dataset_from(TABLE.assign(target=target), text=["note"], keep=["stage", "note"])
    return model_of(dataset, [part_of(dataset), part_of(dataset, slice(20, None), seed=1)], rule)


@pytest.fixture(scope="module")
def model():
    return model_for(np.resize(["a", "b", "b"], ROWS))


def assert_marked(model, rows, marks, folder):
    settings = settings_for(model, {})
    written, _ = predict_table(model, read_new_table(rows, model, settings), settings)
    assert written.warning.tolist() == marks
    served = ServedModel.load(save(model, folder))
    assert served.predict(rows.to_dict("records")).warning.tolist() == marks
    assert list(served.predict(rows[:0])) == list(model.output_types)
    dates = {name: (pd.to_datetime(rows[name]) - pd.Timestamp(0)).dt.total_seconds() for name in TABLE.columns[5:7]}
    assert onnx_predictions(to_onnx(model), rows.assign(**dates)).warning.tolist() == list(map(bool, marks))


def test_every_kind_of_column_has_its_doubts(model, tmp_path):
    assert_marked(model, NEW, MARKS, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("dates", [["admitted", "discharged"], ["discharged", "admitted"]])
def test_a_discharge_before_the_admission_is_doubted_in_either_order_of_the_columns(dates, browser, tmp_path):
    table = TABLE.assign(discharged=(DAYS + pd.to_timedelta(np.resize([0, 3, 9, 30], ROWS), "D")).astype(str))[dates]
    model = model_of(dataset_from(table.assign(target=np.resize(["a", "b", "b"], ROWS)), dates=dates))
    rows = pd.DataFrame({"admitted": "2023-02-10", "discharged": ["2023-02-10", "2023-02-09"]})[dates]
    assert_marked(model, rows, ["", "outside the training range: days from admitted to discharged"], tmp_path)
    (tmp_path / "a.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "a.html") as page:
        for n in (0, 1):
            assert_page_predicts(page, rows[n : n + 1], model.predict(rows[n : n + 1]))
            assert ("discharged: This is before admitted" in page.inner_text("#result")) == bool(n)


def test_a_column_that_is_empty_in_many_rows_and_a_gap_that_widens_the_interval(tmp_path):
    model = model_for(
        np.random.default_rng(0).uniform(0, 9.5, ROWS), Band(0.9, [0.0], [1.0], gap_factors={"smoker": 2.0})
    )
    assert_marked(model, TABLE[:5].assign(weight=np.nan), ["empty column: weight"] * 5, tmp_path)
    rows = TABLE[:4].assign(weight=np.nan, smoker=["yes", None, "no", "no"])
    assert_marked(model, rows, ["", "unusual gap: smoker", "", ""], tmp_path)


@pytest.mark.slow
def test_the_calculator_warns_of_those_rows_and_takes_yes_for_1(model, browser, tmp_path):
    (tmp_path / "a.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "a.html") as page:
        for n in (0, 2, 4, 6, 7, 8, 10):  # a list offers no blank, and the page refuses a fraction
            assert_page_predicts(page, as_text(NEW[n : n + 1]), model.predict(NEW[n : n + 1]))
            assert ("warning" in page.inner_text("#remark") or "says little" in page.inner_text("#result")) == (n > 0)
        rows = TABLE[:4].assign(insured=["no", "Y", "TRUE", "n"])
        assert_page_predicts(page, rows, model.predict(TABLE[:4]))
