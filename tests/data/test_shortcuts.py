"""Each shortcut for the common case gives what the general way does."""

import csv
import io
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from, model_of, part_of, save

from deltasweep.api.model import TrainedModel
from deltasweep.data import leaks
from deltasweep.data.columns.date_spellings import looks_like_a_date
from deltasweep.data.columns.number import Number
from deltasweep.data.formats import escape_formula
from deltasweep.data.new_rows import read_ahead, read_new_table, settings_for
from deltasweep.data.writing import to_csv
from deltasweep.metrics.variations import varied_outputs
from deltasweep.portable.cells import in_sorted
from deltasweep.portable.columns.base import Column
from deltasweep.portable.networks import Networks, StoredEmbedding
from deltasweep.portable.pyfunc import ServedModel
from deltasweep.portable.regression import Band
from deltasweep.portable.times import DateSpelling
from deltasweep.portable.trees import Trees
from deltasweep.tracking.calls import RunFacts


def texts_of(random, signs, count):
    return ["".join(random.choice(list(signs), random.integers(1, 10))) for _ in range(count)]


def test_no_date_is_passed_over_as_a_number():
    cells = [*texts_of(np.random.default_rng(0), "0011229..-", 3000), "20240131", 20240131.0, "2024.01", "1.2.2024"]
    expected = [any(DateSpelling(order).moment(cell) for order in (None, "dmy", "mdy", "ymd")) for cell in cells]
    assert list(map(looks_like_a_date, cells)) == expected and sum(expected) > 10


def test_membership_and_order_are_those_of_numpy():
    random = np.random.default_rng(0)
    for size in range(8):
        values, few = (random.choice([-9, -0.0, 0, 1, 99, np.inf, np.nan], count) for count in (50, size))
        assert in_sorted(values, np.sort(few)).tolist() == np.isin(values, few).tolist()
    for largest in (3, 2**15 - 1, 2**15, 2**20):
        codes = random.choice([-1, 0, 1, largest], 100)
        assert leaks.stable_order(codes).tolist() == np.argsort(codes, kind="stable").tolist()


@pytest.mark.parametrize("seed", range(6))
def test_the_first_columns_find_the_repeats_that_all_do(seed, monkeypatch):
    random = np.random.default_rng(seed)
    values = random.choice([0.0, -0.0, np.nan, *range(1 + seed)], (40, 35))
    values[: seed % 3] = values[-1]
    features = pd.DataFrame(values).astype({0: "category"})
    groups, findings = leaks.group_repeats(features)
    monkeypatch.setattr(leaks, "_FIRST_COLUMNS", 100)
    by_all, their_findings = leaks.group_repeats(features)
    assert groups.tolist() == by_all.tolist() and findings == their_findings
    assert len(set(groups)) == 40 - seed % 3


def test_a_column_is_written_unchecked_only_if_no_cell_needs_care():
    random = np.random.default_rng(0)
    for sign in " ,\"\n'=+-@\t\xa0é":
        cells = texts_of(random, f"ab1._{sign}", 20)
        written = to_csv(pd.DataFrame({"a": cells, "b": texts_of(random, "ab1._", 20)})).decode()
        _, *rows = csv.reader(io.StringIO(written), skipinitialspace=True)
        assert [row[0] for row in rows] == list(map(escape_formula, cells))


@pytest.fixture(scope="module")
def table():
    random, rows = np.random.default_rng(0), 60
    columns = {
        "age": random.integers(20, 80, rows),
        "dose": np.where(random.random(rows) < 0.2, np.nan, random.random(rows)),
        "ward": random.choice(["north", "south", "east", None], rows),
        "seen": (np.datetime64("2020-01-01") + random.integers(0, 900, rows)).astype(str),
        "note": [" ".join(random.choice(["pain", "fever", "rash", "none", "mild"], 7)) for _ in range(rows)],
    }
    return pd.DataFrame(columns).assign(target=random.normal(size=rows))


@pytest.fixture(scope="module")
def model(table):
    dataset = dataset_from(table)
    assert {column.kind for column in dataset.schema.columns} == {"number", "category", "date", "text"}
    parts = [part_of(dataset, slice(40)), part_of(dataset, slice(20, 60), seed=1, bins=3)]
    band = replace(Band(0.9, [0.0], [1.0]), gap_factors={"age": 2.0, "ward": 1.5}, unseen_factors={"ward": 3.0})
    return model_of(dataset, parts, band)


def test_one_row_is_predicted_as_it_is_among_others(table, model, tmp_path):
    rows = table[:12].set_axis(list("abcdefghijkl"))
    rows.loc["b", "ward"], rows.loc["c", "age"], rows.loc["d", "ward"] = "west", -999, " North"
    for each in (model, ServedModel.load(save(model, tmp_path)), TrainedModel.of(model, None, RunFacts({}, {}))):
        with warnings.catch_warnings(action="ignore"):
            one_by_one = pd.concat([each.predict(rows[n : n + 1]) for n in range(len(rows))])
            pd.testing.assert_frame_equal(one_by_one, each.predict(rows), rtol=1e-10)


@pytest.mark.parametrize(("title", "keys"), [("", {}), ("Visits\n", {}), ("a,b\n", {"skip_rows": 1, "sheet": None})])
def test_a_file_that_is_read_ahead_gives_the_same_table(table, model, tmp_path, title, keys):
    path, settings = tmp_path / "new.csv", settings_for(model, keys)
    path.write_text(title + table.to_csv(index=False))
    grid = read_ahead(path, keys)
    ahead, later = read_new_table(path, model, settings, grid), read_new_table(path, model, settings)
    assert (grid is None) == (title == "Visits\n") and ahead.findings == later.findings
    pd.testing.assert_frame_equal(ahead.cells, later.cells)


def test_a_median_is_that_of_numpy():
    random = np.random.default_rng(0)
    for rows in [*range(1, 12), 500, 501]:
        values = random.normal(size=rows).round(1)
        assert Number(Column("a", "number")).profiled(pd.Series(values)).median == np.median(values)


def deep_part(part, random):
    """With an embedding of three inputs, norms and skips."""

    def drawn(*shape):
        return random.normal(0, 0.3, (2, *shape)).astype("f4")

    embedding = StoredEmbedding(1.0, np.array([1, 0, part.encoder.width - 1]), drawn(3, 4), drawn(3, 4), drawn(3, 2, 4))
    layers = [(drawn(units, inputs), drawn(units)) for units, inputs in [(5, 6 + part.encoder.width), (4, 5), (1, 4)]]
    norms = [(drawn(units), drawn(units)) for units in (5, 4)]
    return replace(part, weight=2.0, predictor=Networks(layers, "relu", "linear", None, embedding, norms, skip=True))


def stumps_part(part, random):
    """A tree of one split for each input."""
    count = part.encoder.width
    inputs, children = np.arange(count, dtype=np.int32)[:, None], np.tile(np.uint8([1, 2]), (count, 1, 1))
    borders, values = random.random((count, 1), "f4"), random.random((count, 2, 1), "f4")
    return replace(part, predictor=Trees(inputs, borders, children, values, np.zeros(1, "f4"), "linear"))


@pytest.mark.parametrize("are_the_same", [True, False])
def test_varied_outputs_are_the_predictions_for_the_varied_rows(table, model, are_the_same):
    random, (first, second) = np.random.default_rng(0), model.parts
    model = replace(model, parts=(first, deep_part(second, random), stumps_part(first, random), second))
    features = model.schema.features(table.assign(dose=0.5))  # so that one column changes in no row
    own = features[:20]
    others = own if are_the_same else features[40:]
    rows, donors = random.integers(20, size=(2, 50))
    taken = own.iloc[rows]
    varied = [taken.assign(**{name: others[name].array.take(donors)}) for name in features]
    outputs = varied_outputs(model.parts, range(len(varied)), own, rows, others, donors)
    np.testing.assert_allclose(outputs, [model.outputs(each) for each in [taken, *varied]], rtol=1e-6)
