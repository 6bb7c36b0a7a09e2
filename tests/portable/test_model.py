"""A model's arithmetic, and its stored formats."""

import json
import tracemalloc
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from random_models import as_text, dataset_from, encoder_of, model_of, part_of, save
from scipy.special import expit, softmax
from sklearn.preprocessing import StandardScaler
from support import patients

from deltasweep.data.targets.regression import fit_target_coding
from deltasweep.errors import UserError
from deltasweep.portable.classification import Decision
from deltasweep.portable.model import Model
from deltasweep.portable.regression import Band
from deltasweep.settings import EncodeSettings

TESTS = Path(__file__).parents[1]
TABLE = patients()
CLASSES = dataset_from(TABLE)
NUMBERS = dataset_from(TABLE, target="weight")


def last_layer(part, features):
    """Shape (member, row)."""
    (W1, b1), (W2, b2) = part.networks.layers
    x = part.encoder.encode(features).astype(float)
    hidden = np.tanh(np.einsum("ri,mui->mru", x, W1) + b1[:, None])
    return np.einsum("mru,mu->mr", hidden, W2[:, 0]) + b2


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_stored_model_predicts_what_it_did(version, tmp_path):
    folder = TESTS / f"model_format_{version}"
    expected = pd.read_csv(folder / "expected.csv", dtype={"code": str})
    model = Model.load(folder)
    for loaded in (model, Model.load(save(model, tmp_path))):
        pd.testing.assert_frame_equal(loaded.predict(expected), expected.iloc[:, -3:], rtol=1e-12)


def test_format_1_keeps_its_percent_and_its_threshold():
    model = Model.load(TESTS / "model_format_1")
    row = {"weight": 70, "ward": "north", "smoker": "no"}
    features = model.schema.features(pd.DataFrame([row | {"age": "45%"}]))
    assert features.age[0] == 45
    by_hand = model.parts[0].networks.outputs(model.encoder.encode(features))
    assert by_hand.tolist() == model.outputs(features).tolist()
    assert model.rule.threshold == json.loads((TESTS / "model_format_1/model.json").read_text())["threshold"]


def test_parts_are_averaged_by_weight_and_then_calibrated(tmp_path):
    parts = [part_of(CLASSES, slice(60), 1), part_of(CLASSES, slice(60, None), 2, 1), part_of(CLASSES, slice(60), 5, 2)]
    p = np.average([expit(last_layer(part, CLASSES.features)).mean(0) for part in parts], 0, [1, 2, 5])
    expected = softmax(0.7 * np.log(np.column_stack([1 - p, p])) + np.array([0.2, -0.1]), axis=1)

    model = Model.load(save(model_of(CLASSES, parts, Decision(0.6, (0.7, np.array([0.2, -0.1])))), tmp_path))
    predictions = model.predict(TABLE)
    np.testing.assert_allclose(predictions[["probability_no", "probability_yes"]], expected)
    assert predictions.prediction.tolist() == np.where(expected[:, 1] > 0.6, "yes", "no").tolist()
    assert len(json.loads((tmp_path / "model.json").read_text())["encoders"]) == 2
    with pytest.raises(AttributeError, match="3 parts"):
        _ = model.encoder


def gappy_table(seed):
    """The kinds take turns, so that no coding's neighbour is of its own kind by default."""
    random = np.random.default_rng(seed)
    table = patients(seed=seed).assign(
        dose=random.exponential(size=120).round(1), smoker=random.choice(["no", "yes"], 120), visits=np.arange(120) % 7
    )
    table.loc[:2, "ward"] = ["annex", "ICU", "ICU"]
    return table.mask((random.random(table.shape) < 0.1) & (table.columns != "target"))


def differently_coded(dataset):
    encodings = [{}, {"bins": 4, "clip": 3, "flag_gaps": True}, {"scaling": "robust", "bins": 9, "min_count": 1}, {}]
    return [part_of(dataset, slice(20 * (n % 3), None), n + 1, n, **keys) for n, keys in enumerate(encodings)]


def inputs_by_formula(coding, value):
    flag = [pd.isna(value)] * coding.flag_gaps
    if hasattr(coding, "levels"):
        place = [*coding.levels, value].index(value)
        one_hot = coding.shares if pd.isna(value) or place == len(coding.shares) else np.eye(len(coding.shares))[place]
        return [*one_hot[len(one_hot) == 2 :], *flag]
    value = coding.fill if pd.isna(value) else value
    scaled = (value - coding.center) / coding.scale
    scaled /= np.hypot(1, scaled / coding.clip) if coding.clip else 1
    pieces = [np.interp(value, span, [0, 1]) for span in pairwise(coding.knots)]
    return [scaled, *np.subtract(pieces, coding.knot_means), *flag]


@pytest.mark.parametrize("seed", range(3))
def test_codings_that_are_encoded_together_give_each_part_its_own_inputs(seed):
    dataset = dataset_from(gappy_table(seed))
    parts, features = differently_coded(dataset), dataset.features
    outputs = []
    for part in parts:
        codings, rows = part.encoder.codings, features.to_dict("records")
        x = np.array([[n for each in codings for n in inputs_by_formula(each, row[each.column])] for row in rows])
        np.testing.assert_allclose(part.encoder.encode(features), x, atol=1e-6)
        outputs.append(part.outputs(x))
    expected = np.average(outputs, 0, [part.weight for part in parts])
    np.testing.assert_allclose(model_of(dataset, parts).outputs(features), expected, atol=1e-5)


@pytest.mark.parametrize("saved", [lambda table: table, as_text])
def test_a_row_alone_is_predicted_as_among_others(saved):
    dataset = dataset_from(gappy_table(0))
    model, rows = model_of(dataset, differently_coded(dataset)), gappy_table(1)[:30]
    rows.loc[3:6, "ward"] = ["never seen", " NORTH ", "N/A", "icu"]
    alone = pd.concat([model.predict(saved(rows)[n : n + 1]) for n in range(30)])
    pd.testing.assert_frame_equal(alone, model.predict(rows))


def test_a_stored_sine_needs_no_table(tmp_path):
    part = part_of(CLASSES)
    (W1, b1), (W2, b2) = part.networks.layers
    hidden = np.sin(np.einsum("ri,mui->mru", part.encoder.encode(CLASSES.features).astype(float), W1) + b1[:, None])
    model = model_of(CLASSES, [replace(part, predictor=replace(part.networks, activation="sin"))])
    predicted = Model.load(save(model, tmp_path)).predict(TABLE).probability_yes
    np.testing.assert_allclose(predicted, expit(np.einsum("mru,mu->mr", hidden, W2[:, 0]) + b2).mean(0))


def test_a_number_comes_back_in_its_units_with_a_band(tmp_path):
    part = part_of(NUMBERS, transform="log")
    logs = np.log(TABLE.weight.to_numpy())
    expected = np.exp(last_layer(part, NUMBERS.features).mean(0) * logs.std() + logs.mean())
    low, high = np.quantile(expected, [0.2, 0.8])
    half = 1 + 2 * ((expected - low) / (high - low)).clip(0, 1)

    model = Model.load(save(model_of(NUMBERS, [part], Band(0.9, [low, high], [1, 3], low - 1)), tmp_path))
    columns = {
        "prediction": expected,
        "prediction_low": np.maximum(expected - half, low - 1),
        "prediction_high": np.maximum(expected + half, low - 1),
    }
    pd.testing.assert_frame_equal(model.predict(TABLE), pd.DataFrame(columns))
    assert replace(model, rule=Band(0.9, [], [])).predict(TABLE).isna().all().tolist() == [False, True, True]


@pytest.mark.parametrize("unit", [1e-300, 1e-6, 1, 1e9, 1e300])
def test_the_unit_of_a_column_or_target_makes_no_difference(unit):
    standard = StandardScaler().fit_transform(TABLE[["weight"]])[:, 0]
    values = TABLE.weight.to_numpy() * unit
    coding = fit_target_coding(values)
    np.testing.assert_allclose(coding.encode(values), standard, atol=1e-9)
    np.testing.assert_allclose(coding.decode(standard), values)

    features = dataset_from(TABLE.assign(weight=values).astype(str)).features[["weight"]]
    np.testing.assert_allclose(encoder_of(features, EncodeSettings()).encode(features)[:, 0], standard, atol=1e-6)

    constant = fit_target_coding(np.full(7, 0.1 * unit))
    np.testing.assert_allclose(constant.decode(np.array([0.3])), 0.1 * unit)
    assert abs(constant.encode(np.array([0.1 * unit]))) < 0.01


def test_each_input_knows_its_column():
    encoder = part_of(CLASSES, bins=2).encoder
    assert encoder.input_columns.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_many_categories_are_predicted_in_pieces():
    table = pd.DataFrame({"postcode": [f"p{n % 2000}" for n in range(10_000)], "target": np.arange(10_000) % 3 > 0})
    dataset = dataset_from(table, categorical=["postcode"])
    model, done = model_of(dataset, [part_of(dataset, min_count=1)]), []
    tracemalloc.start()
    outputs = model.outputs(dataset.features, lambda rows, total: done.append(rows))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30e6  # all rows at once would take 160 MB
    assert done[-1] == 10_000
    np.testing.assert_allclose(outputs[-50:, 1], expit(last_layer(model.parts[0], dataset.features[-50:])).mean(0))


def test_a_model_remembers_its_training_columns(tmp_path):
    table = TABLE.assign(ward=TABLE.ward.str.title())
    dataset = dataset_from(table)
    model = replace(model_of(dataset), schema=dataset.schema_of(np.arange(30)))
    age, _, ward = Model.load(save(model, tmp_path)).schema.columns
    assert [age.minimum, age.median, age.maximum] == table.age[:30].quantile([0, 0.5, 1]).tolist()
    assert ward.spellings[ward.commonest] == table.ward[:30].mode()[0]


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 9}, "format 9.*Upgrade"), ({"encoders": []}, "damaged")]
)
def test_a_newer_or_damaged_model_gets_a_message(tmp_path, change, message):
    path = save(model_of(CLASSES), tmp_path) / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        Model.load(tmp_path)
