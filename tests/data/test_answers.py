"""Cells that hold several answers, and cells of emoji, in training and in each form that a model leaves in."""

from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from random_models import dataset_from, model_of, part_of, save
from support import train

from deltasweep.data.columns import without_rare_values
from deltasweep.drift.measuring import NewRows
from deltasweep.explain.importance import word_effects
from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.columns.text import words_of
from deltasweep.portable.model import Model
from deltasweep.portable.pyfunc import ServedModel

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
WORTH = {"Email": 2, "SMS": -3, "Web (new)": 1, "Straße": 0, "Web": -1, "Chat": 0}
FAMILY, WALES = "👨\u200d👩\u200d👧", "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
MOODS = {"👍": 1, "👍🏽": 1, "❤️": 2, "😢": -2, "🇩🇪": 1, "🇪🇩": -1, FAMILY: 2, "👨": -1, "1️⃣": 0, WALES: 0}


def survey(seed=0, separator=";", worth=WORTH, rows=300):
    random = np.random.default_rng(seed)
    given = [random.permutation(list(worth))[: random.integers(1, 5)] for _ in range(rows)]
    target = [sum(map(worth.get, each)) for each in given] + random.normal(0, 0.3, rows)
    return pd.DataFrame({"cells": list(map(separator.join, given)), "x": random.normal(size=rows), "target": target})


def kind_of_cells(cells, **data):
    columns = dataset_from(survey(rows=len(cells)).assign(cells=cells), **data).schema.columns
    return {column.name: column.kind for column in columns}.get("cells")


@pytest.mark.parametrize("separator", [";", "; ", "|", " | ", ",", ", "])
def test_each_answer_has_an_input(separator):
    table = survey(separator=separator)
    dataset = dataset_from(table)
    inputs = part_of(dataset).encoder.encode(dataset.features)[:, :-1]
    np.testing.assert_array_equal(inputs, table.cells.str.lower().str.get_dummies(separator))
    assert kind_of_cells(table.cells, categorical=["cells"]) == "category"


@pytest.mark.parametrize("seed", range(3))
def test_sets_are_told_from_other_cells_with_commas(seed):
    random = np.random.default_rng(seed)

    def cells(*places, separator=", "):
        return [separator.join(filter(None, (random.choice(place) for place in places))) for _ in range(100)]

    ticks = [[answer, "", ""] for answer in WORTH]  # in the form's order
    for sets in (cells(*ticks), cells(*ticks[:3]), cells(*([str(n), ""] for n in range(6)), separator=";")):
        assert kind_of_cells(sets) == "answers"
    words = ["the", "box", "came", "late", "and", "blue", "so", "we", "use", "it"]
    clauses = [" ".join(random.choice(words, 4)) for _ in range(2000)]
    for others in (
        cells(["Paris, France", "Lyon, France", "France", "Rome, Italy", "Milan, Italy", "Paris, Texas, USA"]),
        cells(["Austin", "Dallas", "Houston", ""], ["Texas"], ["USA", ""]),
        cells(["Smith", "James", "Jones", "Lee"], ["John", "James", "Ann", "Mary"]),
        cells(["Yes, often", "Yes, seldom", "No, never", "No", "Yes"]),
        cells(["red", "blue"], ["small", "large"], ["wool", "silk"]),
        cells(["well", "yes", "no", ""], clauses, clauses),
        cells(list("123456789"), ["123", "456", "789"], ["", "123", "456", "789"], separator=","),
    ):
        assert kind_of_cells(others) != "answers", others[:5]


@pytest.fixture(scope="module")
def result():
    table = survey()
    table.loc[:2, "cells"] += ";Zbigniew"
    table.loc[3:14, ["cells", "target"]] = None, 0
    return train(table, {"train.optimizer": "adam", "train.lr": 0.05, "train.epochs": 100, "split.folds": 0})


def test_a_model_learns_and_explains_each_answer_and_stores_no_rare_one(result):
    model = result.model
    assert result.metrics["test_rmse"] < 0.6
    features = model.schema.features(survey(1))
    effects = word_effects(model, features, ["cells"]).set_index("word").effect
    assert effects.to_dict() == pytest.approx(WORTH, abs=0.4)
    assert b"zbig" not in b"".join([*model.files().values(), to_onnx(model), to_calculator(model, {})]).lower()


def test_drift_names_the_answer_that_spread(result):
    blank = pd.DataFrame({"cells": np.arange(300) < 12, "x": False, "target": False})  # as in training

    def drifted(table):
        model = result.model
        rows = NewRows(model, model.schema.features(table), model.predict(table), [])
        return {each.aspect.name for each, _ in rows.changes.get("cells", [])}, rows

    assert not any(drifted(survey(seed).mask(blank))[0] for seed in range(1, 11))
    table = survey(1)
    table.loc[::2, "cells"] += ";SMS"
    names, rows = drifted(table)
    assert names - {"cells: rarest answer"} == {"cells: SMS"}
    assert rows.effect_of(["cells"]).by_output["prediction"] == pytest.approx(-3 * 0.5 * 7 / 12, abs=0.35)


ODD = ["SMS;Email", " email ;; sms;SMS", "", "None", ";", "Fax", "Web;Fax", "Web (new)", "Straße", "Post;Chat"]


@pytest.fixture(scope="module", params=[True, False], ids=["whole emoji", "format 3"])
def exported(request):
    """A model, rows for it, and its predictions."""
    table = survey().assign(mood=survey(1, "", MOODS).cells, more=survey(2, ", ").cells)
    table.loc[:6, "cells"] += ";Post"
    table.loc[10:20, "cells"] = None
    dataset = dataset_from(table)
    assert [column.kind for column in dataset.schema.columns] == ["answers", "number", "text", "answers"]
    columns = tuple(replace(column, whole_emoji=request.param) for column in dataset.schema.columns)
    schema = replace(dataset.schema, columns=columns)
    dataset = replace(dataset, schema=schema, features=schema.features(table))
    parts = [part_of(dataset, flag_gaps=True), part_of(dataset, slice(4, 200), seed=1)]
    model = without_rare_values(model_of(dataset, parts))
    rows = table[:30].drop(columns="target")
    rows.loc[: len(ODD) - 1, "cells"] = ODD
    rows.loc[0, "mood"] = "so1️⃣good❤️very 🇩🇪🇪"
    return model, rows, model.predict(rows)


def test_a_served_model_ignores_order_and_marks_unseen_answers(exported, tmp_path):
    model, rows, expected = exported
    assert Model.load(save(model, tmp_path)).predict(rows).equals(expected)
    served = ServedModel.load(tmp_path).predict(rows.iloc[[1] * len(ODD)].assign(cells=ODD))
    assert served.prediction.iloc[0] == pytest.approx(served.prediction.iloc[1])
    assert served.warning.str.contains("unseen answer").tolist() == ["Fax" in cell for cell in ODD]


def test_onnx_agrees(exported):
    model, rows, expected = exported
    graph, recipe = to_onnx(model), {}
    said = {each.key: each.value for each in onnx.load_from_string(graph).metadata_props}["input mood"]
    exec(said.partition("\n")[2], recipe)
    assert_same(onnx_predictions(graph, rows.assign(mood=rows.mood.map(recipe["words"]))), expected)


@pytest.mark.slow
def test_the_calculator_agrees(exported, browser, tmp_path):
    model, rows, expected = exported
    (tmp_path / "a.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "a.html") as page:
        assert_page_predicts(page, rows, expected)


def test_an_emoji_is_one_word_whatever_its_tone():
    assert words_of(f"ok👍🏽❤️x🇩🇪🇫🇷{FAMILY}{WALES}").split() == ["ok", "👍", "❤", "x", "🇩🇪", "🇫🇷", FAMILY, WALES]
    assert words_of(f"👍🏽🇩🇪{FAMILY}", whole_emoji=False).split() == list("👍🏽🇩🇪👨👩👧")
