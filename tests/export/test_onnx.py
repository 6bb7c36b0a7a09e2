"""onnxruntime against the model's own `predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import assert_same, onnx_predictions, onnx_session
from random_models import as_text, dataset_from, model_of, part_of
from support import ROOT

from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.classification import Decision
from deltasweep.portable.model import Model
from deltasweep.portable.regression import Band

ROWS = 90


def table(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "ward": random.choice(["North", "South", "East", "", "unknown"], ROWS),
            "v0": random.normal(50, 10, ROWS).round(1),
            "smoker": random.choice(["yes", "no"], ROWS),
            "Größe (m) </b>": random.choice([1.5, 1.6, 1.75, 1.9, -9, np.nan], ROWS),
        }
    )
    frame.loc[0, "ward"] = "Ms Rare"
    return frame


def new_rows():
    rows = table(seed=1)
    rows.loc[1, ["ward", "smoker"]] = "never seen"
    rows.loc[2, ["v0", "smoker"]] = [np.nan, ""]
    rows.loc[3, "v0"] = 1e300
    rows.loc[4, "v0"] = -400
    return rows


def blend(labels, rule, output=None, transform=None):
    dataset = dataset_from(as_text(table().assign(target=np.resize(labels, ROWS))), missing=["-9", "unknown"])
    encodings = [{}, {"bins": 4, "clip": 3, "flag_gaps": True}, {"scaling": "robust", "min_count": 12}, {}]
    parts = []
    for n, activation in enumerate(["tanh", "sigmoid", "relu", "sin"]):
        part = part_of(dataset, slice(15 * n, None), weight=n + 1, seed=n, transform=transform, **encodings[n])
        networks = replace(part.networks, activation=activation, output=output or part.networks.output)
        parts.append(replace(part, predictor=networks))
    return model_of(dataset, parts, rule)


PRICES = np.linspace(1e5, 9e5, ROWS).round(2)
MODELS = {
    "threshold": lambda: blend(["no", "yes"], Decision(0.35), "sigmoid"),
    "booleans": lambda: blend([True, False], Decision(0.5, (0.7, [0, 0.3]))),
    "sigmoids": lambda: blend([1, 2, 3], Decision(0.5), "sigmoid"),
    "calibrated softmax": lambda: blend([0.5, 1.5, 2.5], Decision(0.5, (1.3, [0, -0.4, 0.2]))),
    "band": lambda: blend(PRICES, Band(0.9, [2e5, 4e5, 7e5], [3e5, 1e5, 2e5], floor=0)),
    "log": lambda: blend(PRICES, Band(0.9, [4e5], [1e5]), transform="log"),
    "no band": lambda: blend(PRICES, Band(0.9, [], [], floor=0)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_blend_predicts_the_same(name):
    model, rows = MODELS[name](), new_rows()
    content = to_onnx(model)
    found, expected = onnx_predictions(content, rows), model.predict(rows)
    assert_same(found, expected)
    assert found.dtypes.tolist() == [*expected.dtypes, bool]
    assert [wanted.name for wanted in onnx_session(content).get_inputs()] == list(rows)
    assert b"rare" not in content.lower()


@pytest.mark.parametrize("version", [1, 2])
def test_stored_formats_predict_as_they_did(version):
    folder = ROOT / f"tests/model_format_{version}"
    model = Model.load(folder)
    names = [column.name for column in model.schema.columns]
    codes = {column.name: str for column in model.schema.columns if column.kind == "category"}
    expected = pd.read_csv(folder / "expected.csv", dtype=codes)
    rows = expected[names]
    numbers = model.schema.features(rows).select_dtypes("number")  # the file has cells such as 80%
    assert_same(onnx_predictions(to_onnx(model), rows.assign(**numbers)), expected.drop(columns=names))


def one_column(cells, name="x", **data):
    frame = pd.DataFrame({name: np.repeat(cells, 6)})
    return model_of(dataset_from(frame.assign(target=np.resize(["a", "b"], len(frame))), keep=[name], **data))


def with_gaps_flagged(model):
    """So that a gap and an unseen category predict differently."""
    if model.encoder.codings[0].flag_gaps:
        return model
    encoder = replace(model.encoder, codings=(replace(model.encoder.codings[0], flag_gaps=True),))
    (W, b), last = model.parts[0].networks.layers
    wider = np.concatenate([W, np.ones_like(W[:, :, :1])], axis=2)
    networks = replace(model.parts[0].networks, layers=[(wider, b), last])
    return replace(model, parts=(replace(model.parts[0], encoder=encoder, predictor=networks),))


GAPS = ["", " ", "?", "NA", "na", "n/A", "NULL", "NaN", "None", "none", "new"]


@pytest.mark.parametrize(
    ("levels", "spellings", "data"),
    [
        (["New York", "Straße", "Élan", "a.c", "(x|"], ["new  YORK ", "STRASSE", "e\u0301lan", "éLAN", "abc"], {}),
        (["1", "2.5", "-3", "0", "more"], ["01", "+1.00", "2.50", "-03.0", "3", "0.0", "10", "25", "1.01"], {}),
        (["1", "2,5", "2500", "more"], ["1,0", "1.0", "2,50", "2.5", "2.50"], {"decimal": ","}),
        (["a-1", "Ｂ２", "12", "ガス"], ["Ａ－１", "Ａ-1\u3000", "b2", "１２", "０１２.0", "ｶﾞｽ", "ＮＡ"], {}),  # noqa: RUF001
        (["Ａa", "aa"], ["Aa", "ａａ", "ＡＡ"], {"categorical": ["x"]}),  # noqa: RUF001
        (["True", "False"], ["TRUE", "false", "1", "0", "1.0", "2"], {}),
        (["Yes", "No"], ["y", "N", "TRUE", "false", "1", "0.0", "2"], {}),
        (["Y", "N"], ["y", "No", "TRUE", "false", "1", "0.0", "2"], {"categorical": ["x"]}),
        (["Y", "N", "X"], ["y", "no", "TRUE", "1"], {}),
        (["AA", "aa", "250.1", "250.10", "3", "008"], [" AA", "Aa", "250.100", "3.0", "8"], {"categorical": ["x"]}),
        (["None", "mild", "severe"], ["NONE", " None"], {}),
        (["NA", "EU", "Asia"], ["eu"], {"not_missing": ["NA"]}),
        (["a", "b", "c", "-9", "Not asked"], ["-9.0", "NOT ASKED", "9"], {"missing": ["-9", "not asked"]}),
    ],
)
def test_categories_are_matched_as_predict_matches_them(levels, spellings, data):
    model = with_gaps_flagged(one_column(levels, **data))
    rows = pd.DataFrame({"x": [*levels, *spellings, *GAPS]})
    assert_same(onnx_predictions(to_onnx(model), rows), model.predict(rows))


def test_many_categories_are_told_apart():
    levels = [f"{n} {'and so on ' * 8}upon Sea" for n in range(300)]  # too long for one pattern
    model = one_column(levels)
    rows = pd.DataFrame({"x": [level.upper() for level in levels]})
    assert_same(onnx_predictions(to_onnx(model), rows), model.predict(rows))


@pytest.mark.parametrize("name", ["prediction", "warning"])
def test_a_column_may_have_the_name_of_an_output(name):
    model = one_column([1.5, 2.5, 4.0], name=name)
    content, rows = to_onnx(model), pd.DataFrame({name: [2.0, np.nan]})
    assert onnx_session(content).get_inputs()[0].name == f"input_{name}"
    assert_same(onnx_predictions(content, rows), model.predict(rows).assign(warning=[False, True]))


def test_infinity_is_refused_unless_it_marks_a_gap():
    rows = pd.DataFrame({"x": [2.0, np.inf]})
    with pytest.raises(Exception, match="A number is infinite"):
        onnx_predictions(to_onnx(one_column([1.5, 2.5, 4.0])), rows)
    marked = one_column([1.5, 2.5, 4.0], missing=["inf"])
    assert_same(onnx_predictions(to_onnx(marked), rows), marked.predict(rows))


@pytest.mark.parametrize("rows", [0, 1])
def test_any_number_of_rows(rows):
    model = MODELS["sigmoids"]()
    assert_same(onnx_predictions(to_onnx(model), new_rows()[:rows]), model.predict(new_rows())[:rows])
