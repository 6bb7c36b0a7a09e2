"""A cell means the same in training, in `predict` and in serving, whatever type it arrives in."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_models import as_text, dataset_from, model_of, save
from support import notices_of, patients

from deltasweep.checks import sentences
from deltasweep.data.new_rows import labelled_table, predict_table, read_new_table, settings_for
from deltasweep.errors import UserError
from deltasweep.portable.cells import Distinct, Notation
from deltasweep.portable.levels import PANDAS_GAPS
from deltasweep.portable.pyfunc import ServedModel

TABLE = patients()


def with_column(cells, name="x"):
    return TABLE.assign(**{name: pd.Series(np.resize(np.array(cells, dtype=object), len(TABLE)))})


def read_as(dataset, cells, dtype=object):
    """What the dataset's schema makes of these cells in its column x."""
    rows = TABLE[: len(cells)].assign(x=pd.Series(cells, dtype=dtype))
    return dataset.schema.features(rows).x.tolist()


def served_as_csv(model, rows, folder):
    """MLflow's server gives the model what `read_csv` makes of the body."""
    return ServedModel.load(save(model, folder)).predict(pd.read_csv(io.StringIO(rows.to_csv(index=False))))


@given(st.integers(-(10**6), 10**6))
def test_a_percentage_is_what_a_workbook_stores(tenths):
    percent = Decimal(tenths) / 10
    assert Notation().number(f"{percent}%") == float(percent / 100)
    assert Notation(",").number(f"{percent} %".replace(".", ",")) == float(percent / 100)


@given(st.lists(st.floats(allow_nan=False) | st.integers(-(10**25), 10**25), min_size=1), st.sampled_from(".,"))
def test_plain_numbers_are_read_as_python_reads_them(values, mark):
    for dtype in ("str", "string[python]", object):
        cells = pd.Series([repr(value).replace(".", mark) for value in values], dtype=dtype)
        assert Distinct.of(cells, Notation(mark)).values().tolist() == [float(value) for value in values]


def test_percentages_beside_bare_numbers_get_a_notice():
    assert "'45%', read as 0.45, and '50'" in notices_of(dataset_from(with_column(["45%", "50", "61%"])))[0]


@pytest.mark.parametrize("codes", [["250.1", "250.10", "008.8", "8.8"], ["AA", "Aa", "aa"], ["7", "07", "+7"]])
def test_declared_categories_are_taken_as_written_and_other_merges_announced(codes):
    table = with_column(codes)
    assert dataset_from(table, categorical=["x"]).features.x.tolist() == table.x.tolist()
    labels = dataset_from(table, target="x", categorical=["x"])
    assert [labels.target.classes[n] for n in labels.labels] == table.x.tolist()
    assert dataset_from(table, "x", categorical=["x"]).groups.max() + 1 == len(codes)

    table = with_column([*codes, "b", "c", "d", "e", "f", "g"])
    for dataset in (dataset_from(table), dataset_from(table, target="x"), dataset_from(table, "x")):
        assert any("read as the same" in notice and "data.categorical=[x]" in notice for notice in notices_of(dataset))


def test_a_constant_that_is_written_in_several_ways_says_so():
    assert "data.categorical=[x]" in notices_of(dataset_from(with_column(["AA", "aa"])))[0]


def test_a_typed_number_finds_its_declared_level():
    dataset = dataset_from(with_column(["3", "008.8", "4.0"]), categorical=["x"])
    assert read_as(dataset, [3, 3.0, "3.0", " 3", 8.8, 4, "4"]) == ["3", "3", "3", "3", "008.8", "4.0", "4.0"]
    assert read_as(dataset, [8.8, 3], "float32") == ["008.8", "3"]
    assert read_as(dataset, ["8.8", "03"]) == ["8.8", "03"]


def test_a_declared_column_hashes_alike_in_any_type():
    versions = [with_column(cells) for cells in (["3", "4"], ["3.0", "4.0"], [3, 4])]
    assert len({dataset_from(table, categorical=["x"]).digest for table in versions}) == 1


def test_na_can_be_a_category():
    table = with_column(["EU", "NA", "AS"]).assign(weight=TABLE.weight.astype(str).mask(TABLE.index == 0, "NA"))
    assert "data.not_missing=[NA]" in notices_of(dataset_from(table))[0]
    for setting in (["NA"], {"x": "NA"}):
        dataset = dataset_from(table, not_missing=setting)
        assert dataset.features.isna().sum().to_dict() == {"age": 0, "weight": 1, "ward": 0, "x": 0}
        assert not notices_of(dataset)
    assert dataset_from(table, target="x", not_missing=["NA"]).target.classes == ["AS", "EU", "NA"]


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["None", "Mild", "Severe"], {}),
        (["None", "Mild", "?"], {}),
        (["NA", "EU"], {"not_missing": ["NA"]}),
        (["008.8", "250.10", "3", ""], {"categorical": ["x"]}),
        (["TRUE", "FALSE", ""], {"categorical": ["x"]}),
        (["45%", "5%", "12.5%"], {}),
        (["1266331974720585693", "1266331974720585694"], {"categorical": ["x"]}),
    ],
)
def test_serving_a_csv_agrees_with_training(tmp_path, cells, settings):
    table = with_column(cells)
    dataset = dataset_from(table, **settings)
    model = model_of(dataset)
    np.testing.assert_allclose(served_as_csv(model, table, tmp_path).iloc[:, 1:-1], model.outputs(dataset.features))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["250.1", "250.10"], "may have been '250.1' or '250.10'"),
        (["1266331974720585693", "5", ""], "may have been '1266331974720585693'"),
        (["None", "Mild", ""], "a missing value or the category 'None'"),
    ],
)
def test_serving_refuses_what_its_parser_has_blurred_and_names_a_way(tmp_path, cells, message):
    table = with_column(cells)
    dataset = dataset_from(table, categorical=["x"])
    model = model_of(dataset)
    with pytest.raises(UserError, match=message):
        served_as_csv(model, table, tmp_path)
    mended = served_as_csv(model, table.replace({"": "?", "None": " None"}), tmp_path) if "" in cells else None
    for predictions in (ServedModel.load(tmp_path).predict(table.to_dict("records")), mended):
        if predictions is not None:
            np.testing.assert_allclose(predictions.iloc[:, 1:-1], model.outputs(dataset.features))


def test_the_words_that_pandas_takes_for_gaps():
    assert PANDAS_GAPS == pd._libs.parsers.STR_NA_VALUES


BOOLEANS = [[True, False], ["TRUE", "false"], [1, 0], ["1.0", "0.0"], ["True", "0", "1", "False"]]
BOOLEANS += [["yes", "no"], ["Y", "N"], ["Yes", "n", "1", "FALSE", "y", "0"]]


@pytest.mark.parametrize("trained", BOOLEANS)
def test_booleans_agree_in_every_spelling(trained):
    def table(cells):
        return with_column(cells).assign(target=lambda rows: rows.x)

    dataset = dataset_from(table(trained), keep=["x"])
    model = model_of(dataset)
    settings = settings_for(model, {})
    for cells in BOOLEANS:
        new = labelled_table(model, read_new_table(table(cells), model, settings), settings)
        assert new.labels.tolist() == [1, 0] * 60
        assert new.fingerprints().tolist() == dataset.fingerprints().tolist()


def test_a_letter_among_other_categories_is_no_answer():
    assert read_as(dataset_from(with_column(["Y", "N", "X", "1"])), ["yes", "1", "0", "y"]) == ["yes", "1", "0", "y"]
    assert read_as(dataset_from(with_column(["Y", "N", "X"]), categorical=["x"]), ["y", "no"]) == ["y", "no"]
    assert read_as(dataset_from(with_column(["Y", "N"]), categorical=["x"]), ["y", "no", True]) == ["Y", "N", "Y"]
    with pytest.raises(UserError, match="holds numbers"):
        read_as(dataset_from(with_column([0, 0.5, 1])), ["yes"])


def test_long_integers_and_bytes_keep_what_they_say():
    codes = [-1266331974720585693, -1266331974720585694]
    dataset = dataset_from(with_column([*codes, "red"]), categorical=["x"])
    rows = [{"age": 50, "weight": 70, "ward": "east", "x": x} for x in [*codes, None]]
    model = model_of(dataset)
    pd.testing.assert_frame_equal(model.predict(rows), model.predict(as_text(pd.DataFrame(rows, dtype=object))))
    assert model.predict(rows).probability_yes.nunique() == 3
    assert read_as(dataset, [b"red"]) == ["red"]


def test_gaps_among_groups_get_a_notice_or_an_error():
    dataset = dataset_from(with_column(["A", "A", "B", ""]), "x")
    assert dataset.group_names[:4].tolist() == ["A", "A", "B", None]
    assert "'x' is empty in 30 rows" in notices_of(dataset)[1]
    with pytest.raises(UserError, match="merged cells"):
        dataset_from(TABLE.assign(x=["" if n % 3 else f"U{n}" for n in TABLE.index]), "x")


def predicted(model, rows, **keys):
    settings = settings_for(model, keys)
    output, findings = predict_table(model, read_new_table(rows, model, settings), settings)
    return output, sentences(findings, cells=True)


def test_doubtful_rows_are_marked(write):
    model = model_of(dataset_from(with_column(["None", "Mild"])))
    lines = ["50,70,east,Mild", "250,70,west,Mild", "50,0.7,east,None", ",,,?", ",,east,?", "50,70,east,"]
    output, warnings = predicted(model, write("\n".join(["age,weight,ward,x", *lines])))
    assert output.columns[-1] == "warning"
    assert output.warning.tolist() == [
        "",
        "outside the training range: age; unseen category: ward",
        "outside the training range: weight",
        "empty row",
        "nearly empty row",
        "blank read as None: x",
    ]
    assert len(warnings) == 6


def test_ordinary_new_rows_are_seldom_marked():
    def table(rows, seed):
        random = np.random.default_rng(seed)
        return patients(rows, seed).assign(cost=random.lognormal(size=rows), share=random.uniform(size=rows))

    model = model_of(dataset_from(table(200, 0)))
    output, _ = predicted(model, table(3000, 1))
    assert (output.get("warning", pd.Series("", output.index)) != "").mean() < 0.01
    output, warnings = predicted(model, table(200, 0).assign(prediction=1))
    assert list(output)[-4:] == ["input_prediction", "prediction", "probability_no", "probability_yes"]
    assert warnings == ["The input's column 'prediction' is kept as 'input_prediction'."]
