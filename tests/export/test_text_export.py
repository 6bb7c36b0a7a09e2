"""A model of text in each form that it leaves in."""

import onnx
import pandas as pd
import pytest
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from random_models import dataset_from, model_of, part_of, save
from support import reviews

from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.columns.text import words_of
from deltasweep.portable.model import Model

TABLE = reviews().assign(code=lambda table: [f"K{n % 23}.{n % 7}" for n in table.index], empty=None)
TABLE.loc[:3, "review"] = [f"awful says Zbigniew Przybyszewski {n}" for n in range(4)]
TABLE.loc[10:19, "review"] = "很好吃 बहुत अच्छा ΟΔΟΣ 👍 𠮷 pneumonoultramicroscopicsilicovolcano </script>"
ODD = [
    "",
    "N/A",
    "None",
    "...",
    "SUPERB!! superb, the superb",
    "unheard-of lovelyish",
    "a\tb\r\nawful",
    "x " * 3000 + "awful",
]
ROWS = pd.concat([TABLE[8:12], TABLE[20:40], TABLE[: len(ODD)].assign(review=ODD)], ignore_index=True).drop(
    columns="target"
)


@pytest.fixture(scope="module")
def model():
    dataset = dataset_from(TABLE, text=["review", "code", "empty"])
    parts = [part_of(dataset, flag_gaps=True), part_of(dataset, bins=3, seed=1), part_of(dataset, slice(150), seed=2)]
    return model_of(dataset, parts)


@pytest.fixture(scope="module")
def graph(model):
    return to_onnx(model)


def test_onnx_agrees_when_fed_as_its_metadata_says(model, graph):
    said = {each.key: each.value for each in onnx.load_from_string(graph).metadata_props}["input review"]
    recipe = {}
    exec(said.partition("\n")[2], recipe)
    gaps = said.rpartition(": ")[2].split(", ")

    def as_words(cells):
        return ["" if pd.isna(cell) or cell.lower() in gaps else recipe["words"](cell) for cell in cells]

    fed = ROWS.assign(**{name: as_words(ROWS[name]) for name in ("review", "code", "empty")})
    assert_same(onnx_predictions(graph, fed), model.predict(ROWS))
    with pytest.raises(Exception, match="capitals or punctuation"):
        onnx_predictions(graph, ROWS)


@pytest.mark.slow
def test_the_calculator_agrees(model, browser, tmp_path):
    (tmp_path / "a.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "a.html") as page:
        assert_page_predicts(page, ROWS, model.predict(ROWS))


def test_no_export_holds_a_word_of_fewer_rows_than_min_count(model, graph):
    everything = b"".join([graph, to_calculator(model, {}), *model.files().values()]).lower()
    assert b"superb" in everything
    assert b"zbig" not in everything and b"przy" not in everything
    dataset = dataset_from(TABLE, text=["review"])
    assert b"zbigniew" in to_onnx(model_of(dataset, [part_of(dataset, min_count=4)]))


def test_a_stored_model_holds_each_lexicon_once(model, tmp_path):
    loaded = Model.load(save(model, tmp_path))
    assert loaded.predict(ROWS).equals(model.predict(ROWS))
    assert [part.encoder for part in loaded.parts] == [part.encoder for part in model.parts]
    assert model.files()["weights.safetensors"].count(b".vectors") == 2 + 2 + 1


def test_onnx_takes_every_character_that_words_keeps(graph):
    kept = words_of(" ".join(map(chr, range(0x3000, 0x3100)))) + " " + words_of("๏ ๚ ၊ ។ ! ? $")
    rows = ROWS[:1].assign(review=kept, code="", empty="")
    assert "・" in kept and onnx_predictions(graph, rows).notna().all(axis=None)
