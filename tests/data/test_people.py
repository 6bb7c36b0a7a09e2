"""Columns that point to people, and rare categories, as the table is read and the model made."""

import numpy as np
import pytest
from random_models import dataset_from, model_of, part_of, save
from support import notices_of, patients

from deltasweep.checks import as_json, sentence
from deltasweep.data.columns import without_rare_values
from deltasweep.data.new_rows import labelled_table
from deltasweep.findings import warning
from deltasweep.portable.doubts import find_doubts
from deltasweep.portable.model import Model
from deltasweep.settings import DataSettings

LETTERS = "abcdefghijkl"


def table_with(name, values):
    return patients().assign(**{name: np.resize(np.array(values, object), 120)})


@pytest.mark.parametrize(
    ("name", "values", "held"),
    [
        ("x", ["a@example.invalid", "B.c+d@mail.example.invalid", "unknown"], "e-mail addresses"),
        ("x", ["Ann Lee <a@example.invalid>", "+1 202 555 0143"], "e-mail addresses"),
        ("x", ["(202) 555-0143", "(202) 555-0144 x12"], "telephone numbers"),
        ("x", ["202-555-0143", "202.555.0144"], "telephone numbers"),
        ("x", ["+442079460958", "+442079460959"], "telephone numbers"),
        ("x", ["020 7946 0958", "06 39 98 12 34", "0171/3920012"], "telephone numbers"),
        ("HomePhone", [2025550143, 2025550144], "telephone numbers"),
        ("tel_no", ["555-0143", "555-0144"], "telephone numbers"),
        ("x", ["Ann Qoll", "Priya Vrex", "Zorn Blick"], "people's names"),
        ("x", ["QOLL, JOHN A.", "o'vrex, maria"], "people's names"),
        ("seen_by", ["Dr. Qoll", "Dr Vrex"], "people's names"),
        ("PatientName", ["zorn blick", "Ülf van Vrex-Qoll"], "people's names"),
        ("surname", ["Qoll", "Vrex"], "people's names"),
        ("氏名", ["山田太郎", "山田 花子"], "people's names"),
        ("surgeon", [f"Zorn Bl{letter}ck" for letter in LETTERS], "people's names"),
    ],
)
def test_people_are_left_out_however_often_they_repeat(name, values, held):
    for keys in ({}, {"text": "auto", "dates": "auto"}, {"categorical": [name]}):
        dataset = dataset_from(table_with(name, values), **keys)
        assert list(dataset.features) == ["age", "weight", "ward"]
        assert any(f"{name!r}: it is an identifier, since it holds {held}." in each for each in notices_of(dataset))
    for key in ("keep", "text"):
        assert name in dataset_from(table_with(name, values), **{key: [name]}).features


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", ["New York", "San Jose", "Santa Clara", "Alice Springs", "Fort Wayne"]),
        ("school_name", ["Thomas Jefferson", "George Washington"]),
        ("product_name", [f"Blue Widget {letter.upper()}" for letter in LETTERS]),
        ("customer", ["Small Business", "Large Enterprise", "Home Office"]),
        ("x", ["House Sparrow", "Purple Martin", "Blue Jay"]),
        ("x", ["Mark as read and keep", "Frank blood in the stool"]),
        ("x", ["02139-4307", "98102-2920", "K1A 0B1"]),
        ("x", ["0002-1433-80", "0002-1434-80"]),
        ("x", ["012345678905", "012345678912"]),
        ("x", ["1 234 567 890", "2 345 678 901"]),
        ("x", ["+0.123456789012", "+1.23456789012"]),
        ("x", ["172.16.0.101", "10.20.30.102"]),
        ("x", ["3 @ 4.50", "2 @ 1.25"]),
        ("mobile_bytes", [2025550143, 3025550144]),
        ("has_phone", ["yes", "no"]),
        ("last_contact", ["2024-01-15", "2024-02-17", "03/04/2024"]),
    ],
)
def test_things_are_not_taken_for_people(name, values):
    assert not any("since it holds" in notice for notice in notices_of(dataset_from(table_with(name, values))))


@pytest.mark.parametrize("rare", [["7.0", "Zq"], ["250.10", "Zq"]])
def test_a_rare_category_is_unseen_to_the_model_and_its_row_is_still_known(tmp_path, rare):
    table = table_with("code", ["250.1", "3.0"])
    table.loc[:1, "code"] = rare
    dataset = dataset_from(table, categorical=["code"])
    model = Model.load(save(without_rare_values(model_of(dataset, [part_of(dataset)])), tmp_path))
    assert list(model.schema.columns[-1].spellings) == ["250.1", "3.0"]

    rows = table[:2].assign(code=rare[1])
    assert model.predict(rows).equals(model.predict(rows.assign(code="never seen")))
    marked = find_doubts(model, table, model.schema.features(table))
    assert np.flatnonzero(np.any([doubt.rows for doubt in marked], 0)).tolist() == [0, 1]
    again = labelled_table(model, dataset.table, DataSettings())
    assert (again.fingerprints() == dataset.fingerprints()).all()


def test_stored_sentences_lose_their_cells_and_nothing_else():
    found = warning("numbers_with_text", "a (such as 'b')", cells=["Ann Lee"])
    words = """Read "a (such as 'b')" as categories: it mixes numbers with text"""
    assert (sentence(found), sentence(found, cells=True)) == (f"{words}.", f"{words} (such as 'Ann Lee').")
    assert "Ann" not in str(as_json([found]))
