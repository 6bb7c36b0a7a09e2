"""What a table says is used with no key but the target: blanks, dates, words, codes and counts."""

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from
from support import reviews, train

ROWS = 200
QUICK = {"split.folds": 0, "split.test_size": 0.4, "train.epochs": 150}
pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


def table_with(target=None, **columns):
    random = np.random.default_rng(1)
    target = random.integers(0, 2, ROWS) if target is None else target
    return pd.DataFrame({"noise": random.normal(size=ROWS).round(3), **columns, "target": target})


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
