"""What a table says is used with no key but the target: blanks, dates, words, codes and counts."""

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from, model_of, save
from simulations.cells import RULES, acted_on
from support import notices_of, reviews, train

from deltasweep.data.loading import labelled_rows
from deltasweep.data.new_rows import read_rows, settings_for
from deltasweep.data.reading.table import table_of
from deltasweep.portable.pyfunc import ServedModel
from deltasweep.settings import DataSettings

ROWS = 200
QUICK = {"split.folds": 0, "split.test_size": 0.4, "train.epochs": 150}
pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


def table_with(target=None, **columns):
    random = np.random.default_rng(1)
    target = random.integers(0, 2, ROWS) if target is None else target
    return pd.DataFrame({"noise": random.normal(size=ROWS), **columns, "target": target})


def kinds_in(table, **data):
    return {column.name: column.kind for column in dataset_from(table, **data).schema.columns}


def test_dates_and_text_are_found_unless_turned_off():
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 700, ROWS), "D")
    table = table_with(day=days.strftime("%Y-%m-%d"), review=reviews(ROWS).review)
    assert kinds_in(table) == {"noise": "number", "day": "date", "review": "text"}
    assert kinds_in(table, dates=(), text=()) == {"noise": "number"}


@pytest.mark.parametrize("filled", ["yes", "x", 1, np.random.default_rng(2).normal(size=ROWS)])
def test_whether_a_cell_is_blank_is_learnt(filled):
    random = np.random.default_rng(0)
    is_filled = random.random(ROWS) < 0.5
    table = table_with(is_filled ^ (random.random(ROWS) < 0.1), box=pd.Series(filled, range(ROWS)).where(is_filled))
    assert train(table, QUICK).metrics["test_roc_auc"] > 0.8  # the rule's own is 0.9


def test_a_tick_box_may_be_answered_with_no_or_be_absent():
    ticked = np.arange(ROWS) % 2 == 0
    model = train(table_with(ticked ^ (np.arange(ROWS) < 30), box=np.where(ticked, "yes", None)), QUICK).model
    said = model.predict(pd.DataFrame({"noise": 0.0, "box": ["yes", None, "No", "0"]})).probability_True
    assert said[0] > 0.6 > said[1] == said[2] == said[3]
    with pytest.warns(UserWarning, match="no column 'box'"):
        assert model.predict(pd.DataFrame({"noise": [0.0]})).probability_True[0] == pytest.approx(said[1])
    assert "box" not in kinds_in(table_with(box=["yes"] * (ROWS - 2) + [None] * 2))


SHUFFLED = np.random.default_rng(3).permutation(ROWS)


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("reading", SHUFFLED + 100, True),
        ("reading", SHUFFLED + 1, True),
        ("Temperature", np.arange(ROWS) + 100, True),
        ("amount_paid", SHUFFLED * 37, True),
        ("position", np.arange(ROWS) + 100, False),
        ("position", -np.arange(ROWS), False),
        ("patient", SHUFFLED + 1001, False),
        ("Sample No.", SHUFFLED * 37, False),
        ("#", SHUFFLED + 1, False),
    ],
)
def test_distinct_whole_numbers_are_left_out_only_if_they_number_the_rows(name, values, is_feature):
    columns = {column.name: column for column in dataset_from(table_with(**{name: values})).schema.columns}
    assert (name in columns) == is_feature
    assert not is_feature or columns[name].optional


def test_a_first_column_that_counts_from_1_numbers_the_rows_in_any_order():
    assert "place" not in kinds_in(table_with(place=SHUFFLED + 1)[["place", "noise", "target"]])


PRESSURES = np.random.default_rng(4).normal(130, 12, ROWS).round()
FIRST_20 = np.arange(ROWS) < 20


def acted_in(dataset):
    return [finding.code for finding in dataset.findings if finding.severity == "acted"]


@pytest.mark.parametrize("code", [-999, -9, 999, 999.9, 8888, 99999])
def test_a_far_code_is_a_missing_value_unless_it_is_called_real(code):
    table = table_with(pressure=np.where(FIRST_20, code, PRESSURES))
    dataset = dataset_from(table)
    assert dataset.digest == dataset_from(table_with(pressure=np.where(FIRST_20, np.nan, PRESSURES))).digest
    (finding,) = dataset.findings
    assert f"Read {code} in 'pressure' as missing, in 20 rows" in notices_of(dataset)[0]
    kept = dataset_from(table, not_missing=finding.undo["data.not_missing"])
    assert kept.features.pressure.tolist() == table.pressure.tolist()


@pytest.mark.parametrize(
    "values",
    [
        np.r_[999, 999, 999, np.random.default_rng(0).lognormal(3.5, 1, ROWS - 3).round(2)],
        np.resize([199, 249, 299, 999], ROWS),
        np.resize([*range(18, 80), 99], ROWS),
        np.r_[-99, np.random.default_rng(0).normal(0, 60, ROWS - 1).round()],
    ],
    ids=["amounts", "prices", "ages", "balances"],
)
def test_a_value_that_only_looks_like_a_code_stays(values):
    assert dataset_from(table_with(x=values)).features.x.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("labels", "data"),
    [
        (PRESSURES, {}),
        (PRESSURES, {"transform": "log"}),
        (PRESSURES, {"event": "died"}),
        (SHUFFLED % 2, {}),
        (np.resize(np.array(["yes", "no"], object), ROWS), {}),
    ],
)
def test_a_code_in_the_target_is_no_label_in_training_or_later(labels, data):
    clean = table_with(labels, died=np.arange(ROWS) % 3 > 0)
    coded = clean.assign(target=np.where(FIRST_20, -999, labels))
    assert dataset_from(coded, **data).labels.tolist() == dataset_from(clean[20:], **data).labels.tolist()
    if labels.dtype != object:
        trained, settings = dataset_from(clean, **data), DataSettings(**data)
        later = labelled_rows(table_of(coded, settings), trained.schema, trained.target, settings, None)
        assert later.labels.tolist() == trained.labels[20:].tolist()


def test_a_code_in_the_event_column_is_no_label_and_a_named_class_is_no_code():
    died = np.where(FIRST_20, 99, SHUFFLED % 2)
    assert len(dataset_from(table_with(PRESSURES, died=died), event="died").labels) == ROWS - 20
    assert dataset_from(table_with(died), positive=["99"]).labels.sum() == 20
    assert dataset_from(table_with(died), categorical=["target"]).target.classes == ["0", "1", "99"]


def test_a_code_in_new_rows_is_missing_wherever_the_model_runs(tmp_path):
    dataset = dataset_from(table_with(pressure=PRESSURES))
    model = ServedModel.load(save(model_of(dataset), tmp_path))
    rows = pd.DataFrame({"noise": 0.5, "pressure": [np.nan, -999, 9999, 99]})
    said = model.predict(rows)
    assert said.probability_1[:3].nunique() == 1 and said.probability_1[3] != said.probability_1[0]
    assert said.warning.tolist() == ["", *["code read as missing: pressure"] * 2, ""]
    assert model.predict(rows.astype(str)).equals(said)

    settings = settings_for(model, {"not_missing": {"pressure": 9999}})
    features, _ = read_rows(model, table_of(rows, settings), settings)
    assert features.pressure.isna().tolist() == [True, True, False, False]


@pytest.mark.parametrize("slip", [13000, 1300])
def test_one_mistyped_value_does_not_flatten_its_column(slip):
    table = table_with(PRESSURES + SHUFFLED % 13 > 136, pressure=np.r_[slip, PRESSURES[1:]])
    assert acted_in(dataset_from(table)) == ["mistyped_value"]
    assert train(table, QUICK).metrics["test_roc_auc"] > 0.9
    assert dataset_from(table, not_missing=[f"pressure={slip}"]).features.pressure.max() == slip


@pytest.mark.parametrize("name", ["zip", "PostalCode", "home_postcode", "PLZ", "store code"])
def test_postal_codes_are_categories(name):
    table = table_with(**{name: np.resize([98115, 10001, 60601, 30303], ROWS)})
    assert kinds_in(table)[name] == "category" and acted_in(dataset_from(table)) == ["postal_codes"]
    assert kinds_in(table, keep=[name])[name] == "number"


def test_codes_are_known_by_their_zeros_and_very_many_are_text():
    assert kinds_in(table_with(area=np.resize(["02139", "10001", "60601"], ROWS)))["area"] == "category"
    assert kinds_in(table_with(zip=10000 + SHUFFLED % 150 * 37))["zip"] == "text"
    assert kinds_in(table_with(lines_of_code=100 + SHUFFLED % 150))["lines_of_code"] == "number"


@pytest.mark.parametrize(
    ("name", "sizes", "first", "kind"),
    [
        ("y", [20] * 9, 4, "regression"),
        ("y", [25, 50, 55, 35, 20, 10, 5], 0, "regression"),
        ("n_children", [80, 60, 40, 20], 0, "regression"),
        ("y", [100, 40, 25, 25, 10], 0, "classification"),
        ("y", [20] * 10, 0, "classification"),
        ("y", [70, 50, 30, 20, 15, 10, 5], 1, "classification"),
        ("quality", [5, 15, 60, 80, 25, 10, 5], 3, "classification"),
    ],
)
def test_a_count_is_a_number_and_class_codes_stay_classes(name, sizes, first, kind):
    labels = np.resize(first + np.arange(len(sizes)).repeat(sizes), ROWS)
    table = table_with(labels).rename(columns={"target": name})
    assert dataset_from(table, target=name).target.kind == kind
    assert dataset_from(table, target=name, task="classification").target.kind == "classification"


@pytest.mark.parametrize(
    ("rare", "common", "share", "positive"),
    [
        ("fraud", "legit", 0.1, "fraud"),
        ("bad", "good", 0.3, "bad"),
        ("worn", "intact", 0.3, "worn"),
        ("cat", "dog", 0.45, "dog"),
        ("dog", "cat", 0.45, "dog"),
        ("no", "yes", 0.1, "yes"),
        ("alive", "dead", 0.1, "dead"),
        ("1", "2", 0.1, "2"),
    ],
)
def test_the_positive_class_is_the_customary_one_or_else_the_clearly_rarer(rare, common, share, positive):
    table = table_with(np.where(share * ROWS > SHUFFLED, rare, common))
    dataset = dataset_from(table)
    assert dataset.target.classes[1] == positive and dataset.labels.tolist() == (table.target == positive).tolist()
    assert dataset_from(table, positive=[common]).target.classes[1] == common


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_acts_on_most_columns_with_its_trait_and_on_few_others(rule):
    found, false_alarms = acted_on(rule, rows=300, repeats=20)
    assert found >= 0.85 and false_alarms <= 0.1
